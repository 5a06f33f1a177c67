"""Keeps what a model reads small."""
