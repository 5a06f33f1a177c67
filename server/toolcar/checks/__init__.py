"""What `toolcar check` reports: a provider's objections, token costs and breaking changes."""

from toolcar.checks.changes import breaking_changes
from toolcar.checks.finding import Finding
from toolcar.checks.linting import lint, token_costs
from toolcar.checks.snapshots import SnapshotError, snapshot

__all__ = ["Finding", "SnapshotError", "breaking_changes", "lint", "snapshot", "token_costs"]
