"""What a new version of the tools breaks for those who rely on an earlier one."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from toolcar.checks.comparison import Comparison
from toolcar.checks.finding import Finding
from toolcar.checks.snapshots import Promise, promise, read_snapshot
from toolcar.core.failure import field_path
from toolcar.core.tool import Tool
from toolcar.providers.schemas.exact import exact

_WEAKEST_FIRST = ("IDEMPOTENCY_UNKNOWN", "IDEMPOTENT", "NO_SIDE_EFFECTS")


def breaking_changes(snapshot_text: str, tools: Sequence[Tool]) -> list[Finding]:
    """Errors for what breaks, and warnings for what may. Raises SnapshotError."""
    current = {tool.name: promise(tool) for tool in tools}
    findings = []
    for old in read_snapshot(snapshot_text):
        if (new := current.get(old.name)) is None:
            findings.append(Finding(old.name, "", "error", "The tool was removed."))
            continue
        if new == old:
            continue
        if old.is_from_export:  # What an export leaves out must not look new.
            new = replace(new, input_schema=exact(new.input_schema))
        findings += [Finding(old.name, "", "error", message) for message in _of_settings(old, new)]
        for side, comparison in (
            ("input", Comparison(old.input_schema, new.input_schema, is_input=True)),
            ("output", Comparison(old.output_schema, new.output_schema, is_input=False)),
        ):
            for path, severity, message in comparison.changes():
                findings.append(Finding(old.name, field_path((side, *path)), severity, message))
    return findings


def _of_settings(old: Promise, new: Promise) -> Iterator[str]:
    was, now = old.idempotency_level, new.idempotency_level
    if _WEAKEST_FIRST.index(now) < _WEAKEST_FIRST.index(was):
        yield f"It was {was} and is now {now}, so repeating a call is less safe."
    if old.rpc and old.rpc != new.rpc:
        fate = f"is now {new.rpc}" if new.rpc else "is gone"
        yield f"Its rpc {old.rpc} {fate}, which breaks typed callers."
    if old.scopes is not None and (scopes := set(new.scopes or ()) - set(old.scopes)):
        yield f"Callers now need more scopes: {', '.join(sorted(scopes))}."
    if old.hidden is not None and (keys := {*(new.hidden or {}).values()} - {*old.hidden.values()}):
        yield f"Callers must now supply {', '.join(sorted(keys))}."
