"""Records calls, replays them and reports on them. `format.py` is what the three share."""
