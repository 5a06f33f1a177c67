"""Protobuf contracts: compiled in process, described as JSON Schema, checked by protovalidate."""
