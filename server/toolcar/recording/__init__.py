"""Records calls, replays them and reports on them."""
