"""The values that every part shares. This package imports no other part."""
