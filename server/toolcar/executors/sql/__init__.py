"""Runs a tool as one statement in a database."""
