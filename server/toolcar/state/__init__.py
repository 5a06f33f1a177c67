"""What the sidecar remembers between calls."""
