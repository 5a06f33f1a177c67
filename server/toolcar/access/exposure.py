"""Who can reach a listener."""

import ipaddress
from pathlib import Path


def is_loopback(host: str) -> bool:
    """Any name but `localhost` counts as remote: what it resolves to may change."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_exposed(address: str) -> bool:
    """Whether other machines may reach it. One without a port is the listener's to refuse."""
    host, colon, _ = address.rpartition(":")
    return bool(colon) and not address.startswith("unix:") and not is_loopback(host)


def socket_path(address: str) -> Path | None:
    if not address.startswith("unix:"):
        return None
    return Path(address.removeprefix("unix:").removeprefix("//"))
