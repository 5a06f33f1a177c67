"""What the sidecar tells its operators. None of it holds a value from a call."""
