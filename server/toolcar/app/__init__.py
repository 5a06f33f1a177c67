"""Puts the parts together. Only the command line imports this."""
