"""Runs a recording's calls against a tool folder."""
