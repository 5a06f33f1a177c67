"""Every setting of `toolcar serve`. Each field is a flag and a TOOLCAR_* variable."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from toolcar.access.settings import AccessSettings
from toolcar.context.settings import ContextSettings
from toolcar.core.failure import SetupError
from toolcar.core.settings import Limits
from toolcar.executors.python.settings import WorkerSettings
from toolcar.fronts.mcp.settings import McpSettings
from toolcar.guards.settings import GuardSettings
from toolcar.recording.settings import RecordSettings
from toolcar.state.settings import StateSettings
from toolcar.telemetry.settings import TelemetrySettings

_LIST = Parameter(show_default=False, env_var_split=lambda _, text: text.replace(",", " ").split())


def _group(name: str) -> Parameter:
    return Parameter(name="*", group=name)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings:
    listen: Annotated[tuple[str, ...], _LIST] = ()
    """HOST:PORT or unix:PATH. Repeat it for several. Default: 127.0.0.1:50051."""
    health_listen: str | None = None
    """An address that serves health checks and nothing else, for probes."""
    reload: bool = False
    """Load the folder again when a file in it changes. SIGHUP always does."""
    repair: Annotated[bool, Parameter(negative="--no-repair")] = True
    """Mend calls that have exactly one reading."""
    strict: Annotated[bool, Parameter(negative="--no-strict")] = True
    """List tools in a provider's strict mode, which needs repairs, where they fit it."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text on a terminal and JSON lines anywhere else."""
    log_level: Literal["info", "warning", "error"] = "info"
    """`warning` leaves out the model's mistakes and what tools print."""
    show_values: bool = False
    """Log the text of exceptions, which may hold secrets. For debugging only."""

    limits: Annotated[Limits, _group("Limits")] = Limits()
    workers: Annotated[WorkerSettings, _group("Workers")] = WorkerSettings()
    guards: Annotated[GuardSettings, _group("Guards")] = GuardSettings()
    storage: Annotated[StateSettings, _group("State")] = StateSettings()
    access: Annotated[AccessSettings, _group("Access")] = AccessSettings()
    context: Annotated[ContextSettings, _group("Context")] = ContextSettings()
    telemetry: Annotated[TelemetrySettings, _group("Telemetry")] = TelemetrySettings()
    mcp: Annotated[McpSettings, _group("MCP")] = McpSettings()
    recording: Annotated[RecordSettings, _group("Recording")] = RecordSettings()

    def __post_init__(self) -> None:
        for name, value in (asdict(self.limits) | asdict(self.workers)).items():
            if value is not None and not value > 0:
                raise SetupError(f"--{name.replace('_', '-')} must be above zero")

    @property
    def grpc_addresses(self) -> tuple[str, ...]:
        # An assistant may start several sidecars over stdio, and they cannot share a port.
        return self.listen or (() if self.mcp.mcp_listen == "stdio" else ("127.0.0.1:50051",))
