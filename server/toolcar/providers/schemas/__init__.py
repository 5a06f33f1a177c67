"""Rewrites of JSON Schema that several formats share. None of them changes its input."""
