"""The protocols that callers speak. Each hands calls to the one pipeline."""
