"""Sums up recordings, compares replays, and shows either. Start at `building.py`."""
