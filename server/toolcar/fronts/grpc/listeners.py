"""Binds addresses, and refuses one that is in use: grpcio would silently share or take it."""

import socket

import grpc

from toolcar.core.failure import SetupError

OPTIONS = [("grpc.so_reuseport", 0)]


def bind(server: grpc.aio.Server, address: str, credentials: grpc.ServerCredentials | None) -> str:
    """Return the address as a client would dial it, with the real port in place of 0."""
    host, _, port = address.rpartition(":")
    is_unix = address.startswith("unix:")
    if is_unix:
        _refuse_if_served(address)
    elif not host or not port.isdigit() or int(port) > 65535:
        raise SetupError(f"cannot listen on `{address}`: write HOST:PORT or unix:PATH")
    try:
        if credentials is None or is_unix:
            bound = server.add_insecure_port(address)
        else:
            bound = server.add_secure_port(address, credentials)
    except RuntimeError:
        cause = (
            "its folder must exist and be writable, and the path be under 108 bytes"
            if is_unix
            else "it is in use, or is not an address of this machine"
        )
        raise SetupError(f"cannot listen on {address}: {cause}. Choose another address.") from None
    return address if is_unix else f"{host}:{bound}"


def _refuse_if_served(address: str) -> None:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(address.removeprefix("unix:").removeprefix("//"))
        except OSError:
            return
    raise SetupError(f"cannot listen on {address}: it is in use. Choose another address.")
