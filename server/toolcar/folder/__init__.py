"""Loads a tool folder: its contracts, its handlers and its toolcar.toml."""
