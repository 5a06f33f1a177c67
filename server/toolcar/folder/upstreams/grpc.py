"""`kind = "grpc"`: the listed services of a gRPC server, by the folder's contracts or its own."""

import asyncio
import re
from pathlib import Path
from typing import Annotated

import grpc
from msgspec import Meta, Struct

from toolcar.contracts.proto.descriptors import Descriptors
from toolcar.contracts.proto.rpcs import Rpc, find_rpcs
from toolcar.core import log
from toolcar.core.failure import SetupError
from toolcar.core.tool import Tool
from toolcar.executors.grpc.comparison import Comparison
from toolcar.executors.grpc.executor import GrpcExecutor
from toolcar.executors.grpc.reflection import reflect
from toolcar.executors.grpc.server import Server
from toolcar.folder.config import did_you_mean
from toolcar.folder.upstreams.upstream import Flaw, Upstream

_METADATA = re.compile(r"(?!grpc-)[a-z0-9_.-]+(?<!-bin)\n[ -~]*")
_PAUSE = 1.0

# What each server said last, so that a reload while it is down does not lose its tools.
_last_reflected: dict[tuple[Path, str, frozenset[str]], bytes] = {}


class Settings(Struct, forbid_unknown_fields=True):
    address: Annotated[str, Meta(min_length=1)]
    # Each is `package.Service`, or `package.Service/Method`.
    services: Annotated[list[str], Meta(min_length=1)]
    metadata: dict[str, str] = {}
    tls: bool = False
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""


async def load(upstream: Upstream) -> list[Tool]:
    settings = upstream.settings(Settings)
    server = _server(upstream, settings)
    upstream.resources.push_async_callback(server.close)

    in_folder = {_service(rpc.path) for rpc in upstream.rpcs}
    local = [entry for entry in settings.services if _service(entry) in in_folder]
    remote = [entry for entry in settings.services if entry not in local]
    try:
        paths = _select(local, [rpc.path for rpc in upstream.rpcs])
        rpcs = [rpc for rpc in upstream.rpcs if rpc.path in paths]
        if remote and (serialized := await _contracts(upstream, settings.address, server, remote)):
            rpcs += await asyncio.to_thread(_reflected_rpcs, serialized, remote)
    except SetupError as error:
        raise SetupError(f"{upstream.place('services')}: {error}") from None

    comparison = Comparison(upstream.name, server, [rpc for rpc in rpcs if rpc.path in paths])
    limit = upstream.limits.max_result_bytes
    tools = [
        upstream.declare(rpc.settings["name"], rpc.place, rpc.settings).tool(
            rpc.contract,
            GrpcExecutor(
                server, rpc, comparison if rpc.path in paths else None, upstream.offload, limit
            ),
            rpc=rpc.path,
            reasons=rpc.reasons,
        )
        for rpc in rpcs
    ]
    if paths:
        upstream.resources.callback(asyncio.create_task(comparison.watch()).cancel)
        upstream.flaws = asyncio.create_task(_flaws(comparison, tools))
        upstream.resources.callback(upstream.flaws.cancel)
    return tools


async def _flaws(comparison: Comparison, tools: list[Tool]) -> list[Flaw]:
    misfits = await comparison.misfits()
    return [Flaw(tool.name, each) for tool in tools for each in misfits.get(tool.rpc, ())]


def _server(upstream: Upstream, settings: Settings) -> Server:
    if re.match(r"(https?|grpcs?)://", settings.address, re.IGNORECASE):
        raise SetupError(f"{upstream.place('address')}: write HOST:PORT, and `tls = true` for TLS.")
    metadata = [(key.lower(), value) for key, value in settings.metadata.items()]
    for key, value in metadata:
        if not _METADATA.fullmatch(f"{key}\n{value}"):
            place = upstream.place("metadata")
            raise SetupError(f"{place}: `{key}` needs a plain name and one line of ASCII text.")
    if bool(settings.cert_file) != bool(settings.key_file):
        raise SetupError(f"{upstream.place()}: set both `cert_file` and `key_file`, or neither.")
    files = [
        upstream.read_file(path, setting) if (path := getattr(settings, setting)) else None
        for setting in ("ca_file", "key_file", "cert_file")
    ]
    credentials = grpc.ssl_channel_credentials(*files) if settings.tls or any(files) else None
    return Server(settings.address, credentials, metadata, upstream.limits.max_result_bytes)


async def _contracts(
    upstream: Upstream, address: str, server: Server, entries: list[str]
) -> bytes | None:
    services = frozenset(map(_service, entries))
    key = upstream.root, address, services
    if fresh := await reflect(server, services):
        _last_reflected[key] = fresh
    elif key not in _last_reflected:
        upstream.incomplete = True
        log.warning("upstream is not there yet; its tools follow it", upstream=upstream.name)
    known = _last_reflected.get(key)
    watcher = asyncio.create_task(_watch(upstream, server, services, known, current=bool(fresh)))
    upstream.resources.callback(watcher.cancel)
    return known


async def _watch(
    upstream: Upstream,
    server: Server,
    services: frozenset[str],
    known: bytes | None,
    *,
    current: bool,
) -> None:
    """Have the folder loaded again when the server arrives, or returns with another contract."""
    while True:
        if current:
            await server.disconnection()
        await server.channel.channel_ready()
        try:
            fresh = await reflect(server, services)
        except SetupError as error:
            log.error("upstream gives no contract", upstream=upstream.name, reason=str(error))
            current = True
        else:
            if (current := fresh is not None) and fresh != known:
                upstream.request_reload()
        if not current:
            await asyncio.sleep(_PAUSE)


def _reflected_rpcs(serialized: bytes, entries: list[str]) -> list[Rpc]:
    try:
        descriptors = Descriptors(serialized)
    except (ValueError, LookupError, TypeError) as error:
        raise SetupError(
            f"the server's reflection is not valid ({error})."
            " Put the service's .proto file in the tool folder."
        ) from None
    methods = {
        f"{service.type_name}/{method.name}": method
        for file in descriptors.files
        for service in file.services
        for method in service.methods
        if method.method_kind == "unary"
    }
    chosen = [methods[path] for path in _select(entries, list(methods))]
    return find_rpcs(descriptors, chosen, invents_no_zero=False)


def _select(entries: list[str], paths: list[str]) -> list[str]:
    for entry in entries:
        if not any(entry in (path, _service(path)) for path in paths):
            raise SetupError(f"`{entry}` names no unary rpc. {did_you_mean(entry, paths)}")
    return [path for path in paths if path in entries or _service(path) in entries]


def _service(path: str) -> str:
    return path.partition("/")[0]
