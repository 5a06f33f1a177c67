"""Replaces a call's values with stand-ins that get the same verdict. Start at `redactor.py`."""
