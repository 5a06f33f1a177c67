"""The lines of a recording. docs/recording.md describes them for other programs.

Within a version, a field may be added if it has a default. None may be changed or removed.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct

VERSION = 1
PROTOCOL = "toolcar.v1"
OK = "OK"
NO_ARGUMENTS = Raw()

Count = Annotated[int, Meta(ge=0, lt=2**53)]
Positive = Annotated[float, Meta(gt=0, le=1e15)]


class ToolInfo(Struct, kw_only=True):
    # Of the contract: its schemas, rules, comments and hidden fields.
    hash: str
    description: str = ""
    # In seconds.
    timeout: Positive
    side_effects: bool
    rate_limit: Positive | None = None
    max_concurrency: int | None = None
    max_result_tokens: int | None = None
    # The description of each field that has one, by path.
    fields: dict[str, str] = {}
    # The paths of the fields whose real values are recorded.
    safe: list[str] = []
    # In a replay: the JSON Schema of the arguments, hidden ones included.
    schema: dict[str, Any] = {}


class Header(Struct, tag="header", kw_only=True):
    """Opens each file, and comes again when the sidecar restarts or reloads."""

    version: int
    protocol: str
    kind: Literal["live", "replay"]
    # Stand-ins are equal only within one id. A replay has the id of its recording.
    id: str
    created: str
    versions: dict[str, str]
    machine: dict[str, Any]
    limits: dict[str, Any]
    tools: dict[str, ToolInfo]


class Dropped(Struct, tag="dropped"):
    calls: Count


class Breach(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """A violation, less its message. List indexes and keys that are data are `[*]`."""

    field: str
    rule: str
    # In a replay: the value that broke the rule was not the real one.
    stand_in: bool = False


class Mend(Struct, frozen=True, omit_defaults=True, gc=False):
    """A repair. Its field is written as a Breach's is, and is empty for the text as a whole."""

    kind: str
    field: str = ""


class Unread(Struct, gc=False):
    """All that is kept of arguments that could not be read."""

    kind: str
    length: int


class CallRecord(Struct, tag="call", omit_defaults=True, gc=False):
    # Empty if the name matched no tool.
    tool: str
    code: str
    # When it ended, in milliseconds since 1970.
    at_ms: Count
    total_us: Count
    # None if the tool was never started.
    run_us: Count | None = None
    tokens_before: Count = 0
    tokens_after: Count = 0
    arguments: Raw = NO_ARGUMENTS
    # By source, such as "claims.sub".
    hidden: dict[str, Any] | None = None
    typed: bool = False
    repairs: tuple[Mend, ...] = ()
    unread: Unread | None = None
    verdict_lost: bool = False
    fault: str = ""
    reason: str = ""
    violations: tuple[Breach, ...] = ()
    # The existing names that are close to an unknown tool or key.
    near: tuple[str, ...] = ()
    # In a replay: the code is the recording's, or else says only that the call is valid.
    not_run: Literal["", "unread", "side_effects"] = ""
    # In a replay: the tool's `safe` paths as they were when the call was recorded.
    safe: tuple[str, ...] = ()
    # How many calls the line stands for. Under overload, many are refused unread with one answer.
    count: Annotated[int, Meta(ge=1, lt=2**53)] = 1


Line = Header | Dropped | CallRecord
encode_lines = msgspec.json.Encoder().encode_lines
