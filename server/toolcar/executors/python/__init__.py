"""Runs Python handlers in supervised worker processes."""
