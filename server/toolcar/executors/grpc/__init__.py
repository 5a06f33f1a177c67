"""Runs a tool on a gRPC server that implements its contract."""
