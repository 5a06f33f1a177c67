"""Describes the tools and the environment that calls ran in."""

import hashlib
import platform
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any, Literal

import jiter

from toolcar.core.machine import Machine
from toolcar.core.schema import SAFE_TO_RECORD
from toolcar.core.settings import MIB
from toolcar.core.tool import Tool
from toolcar.recording import paths
from toolcar.recording.format import PROTOCOL, VERSION, Header, ToolInfo


def make_header(
    kind: Literal["live", "replay"], id: str, tools: Iterable[Tool], limits: Mapping[str, Any]
) -> Header:
    return Header(
        version=VERSION,
        protocol=PROTOCOL,
        kind=kind,
        id=id,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=_versions(),
        machine=_machine(),
        limits=dict(limits),
        tools={tool.name: _describe(tool, kind) for tool in tools},
    )


def _describe(tool: Tool, kind: str) -> ToolInfo:
    schema, settings = tool.contract.whole_schema, tool.settings
    fields = list(paths.declared(schema))
    return ToolInfo(
        hash=hashlib.sha256(jiter.to_json([schema, tool.contract.output_schema])).hexdigest()[:16],
        description=tool.description,
        timeout=settings.timeout,
        side_effects=not tool.side_effect_free,
        rate_limit=settings.rate_limit,
        max_concurrency=settings.max_concurrency,
        max_result_tokens=settings.max_result_tokens,
        # A field's own description comes before that of its type.
        fields={at: node["description"] for at, node in reversed(fields) if "description" in node},
        safe=sorted({at for at, node in fields if node.get(SAFE_TO_RECORD)}),
        schema=schema if kind == "replay" else {},
    )


@cache
def _versions() -> dict[str, str]:
    """Of all that is installed, since handlers have dependencies too."""
    found = {"python": platform.python_version()}
    for package in metadata.distributions():
        # Parsing each package's whole description would take ten times as long.
        text = package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
        name, version = (re.search(rf"^{key}: (\S+)", text, re.M) for key in ("Name", "Version"))
        if name and version:
            found.setdefault(name[1].lower(), version[1])
    return dict(sorted(found.items()))


def _machine() -> dict[str, Any]:
    """In a container, its share of it."""
    machine = Machine()
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpus": machine.cpus,
        "memory_mb": machine.memory_bytes // MIB,
    }
