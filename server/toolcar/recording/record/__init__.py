"""Writes the calls of a running sidecar to a file. Start at `recorder.py`."""
