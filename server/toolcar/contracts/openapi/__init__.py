"""Reads the operations of an OpenAPI 3.0 or 3.1 spec as contracts."""
