"""What runs inside a worker: the only place where user code is imported or called."""
