"""Runs a tool as one HTTP request to an API that an OpenAPI spec describes."""
