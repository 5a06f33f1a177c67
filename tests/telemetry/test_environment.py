import os
import subprocess
import sys

import pytest

from toolcar.core.failure import SetupError
from toolcar.telemetry.environment import check_exports, destinations, sampling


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


@pytest.mark.parametrize(
    ("name", "argument", "expected"),
    [
        ("", "0.5", (True, 1)),
        ("always_off", "", (False, 0)),
        ("traceidratio", "", (False, 1)),
        ("ParentBased_TraceIdRatio", " 0.1", (True, 0.1)),
    ],
)
def test_the_standard_samplers(given, name, argument, expected):
    given(TRACES_SAMPLER=name, TRACES_SAMPLER_ARG=argument)
    assert sampling() == expected


@pytest.mark.parametrize("argument", ["10%", "10", "nan"])
def test_a_bad_ratio_is_refused_rather_than_read_as_all(given, argument):
    given(TRACES_SAMPLER="traceidratio", TRACES_SAMPLER_ARG=argument)
    with pytest.raises(SetupError, match="from 0 to 1"):
        sampling()


def test_an_unknown_protocol_is_named(given):
    given(TRACES_EXPORTER="otlp", EXPORTER_OTLP_PROTOCOL="http/json")
    with pytest.raises(SetupError, match="OTEL_EXPORTER_OTLP_PROTOCOL"):
        destinations("TRACES")


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("HEADERS", "a=1, Authorization=Bearer secret==,", "Authorization: Bearer secret=="),
        ("COMPRESSION", "GZIP", "zstd"),
        ("CERTIFICATE", __file__, "/absent.pem"),
        ("PROTOCOL", "grpc", "http/protobuf"),
    ],
)
def test_a_setting_that_would_fail_every_export_is_refused(given, name, good, bad):
    given(EXPORTER_OTLP_ENDPOINT="c:1", **{f"EXPORTER_OTLP_{name}": good})
    check_exports()
    given(**{f"EXPORTER_OTLP_{name}": bad})
    with pytest.raises(SetupError, match=f"(?i){name}") as error:
        check_exports()
    assert "secret" not in str(error.value)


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
