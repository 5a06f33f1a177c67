import os
import subprocess
import sys

import pytest

from toolcar.core.failure import SetupError
from toolcar.telemetry.environment import destinations


@pytest.fixture
def given(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    return lambda **variables: [monkeypatch.setenv(f"OTEL_{k}", v) for k, v in variables.items()]


@pytest.mark.parametrize(
    ("variables", "traces", "metrics"),
    [
        ({}, [], []),
        ({"SERVICE_NAME": "a", "EXPORTER_OTLP_ENDPOINT": " "}, [], []),
        ({"EXPORTER_OTLP_ENDPOINT": "http://c:4318"}, ["http"], ["http"]),
        ({"EXPORTER_OTLP_ENDPOINT": "http://c:4317/"}, ["grpc"], ["grpc"]),
        ({"EXPORTER_OTLP_TRACES_ENDPOINT": "c:1"}, ["grpc"], []),
        ({"EXPORTER_OTLP_ENDPOINT": "c:1", "METRICS_EXPORTER": "None"}, ["grpc"], []),
        ({"EXPORTER_OTLP_ENDPOINT": "c:1", "SDK_DISABLED": "TRUE"}, [], []),
        ({"TRACES_EXPORTER": "otlp", "EXPORTER_OTLP_TRACES_PROTOCOL": "GRPC\r"}, ["grpc"], []),
        ({"METRICS_EXPORTER": "console"}, [], ["console"]),
    ],
)
def test_what_the_variables_switch_on(given, variables, traces, metrics):
    given(**variables)
    assert (destinations("TRACES"), destinations("METRICS")) == (traces, metrics)


def test_an_unknown_protocol_is_named(given):
    given(TRACES_EXPORTER="otlp", EXPORTER_OTLP_PROTOCOL="http/json")
    with pytest.raises(SetupError, match="OTEL_EXPORTER_OTLP_PROTOCOL"):
        destinations("TRACES")


def test_what_is_off_is_not_imported(given):
    script = """if True:
        import asyncio, sys
        import toolcar.app.serving
        from toolcar.telemetry.opening import TelemetrySettings, open_telemetry

        async def main():
            async with open_telemetry(TelemetrySettings(), None, serving=True) as steps:
                print(len(steps), {"opentelemetry", "prometheus_client", "mcp"} & set(sys.modules))

        asyncio.run(main())
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 set()\n"
