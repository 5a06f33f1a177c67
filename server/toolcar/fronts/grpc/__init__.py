"""The gRPC front: the generic rpcs, each contract rpc as itself, reflection and health."""
