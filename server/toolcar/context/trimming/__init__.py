"""Fits a conversation into a token budget. All of it is pure, and runs in a side process."""
