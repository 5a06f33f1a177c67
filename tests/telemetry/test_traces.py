import asyncio
import os
import re
import socket

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from harness import ROOT, Sidecar, eventually, toolcar, write_folder
from toolcar.v1.service_pb2 import CallToolRequest, CallToolResponse
from toolcar_client import AsyncClient

MARKER = "marker-7f3a9"
ERROR = 2


@pytest.fixture(scope="module", params=["grpc", "http/protobuf"])
def sidecar(request, collector, tools):
    env = collector.env(request.param, OTEL_EXPORTER_OTLP_HEADERS="api-key=secret")
    with Sidecar(tools, env=env) as sidecar:
        yield sidecar


@pytest.fixture(scope="module")
def tracer(collector):
    """The application's own."""
    provider = TracerProvider(shutdown_on_exit=False)
    exporter = OTLPSpanExporter(f"{collector.endpoint()}/v1/traces", headers={"api-key": "app"})
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider.get_tracer("application")


def traced(tracer, sidecar, *arguments, **options):
    with tracer.start_as_current_span("agent") as span:
        return f"{span.context.trace_id:032x}", sidecar.call(*arguments, **options)


def call_with(sidecar, name, arguments, **fields):
    with grpc.insecure_channel(sidecar.address) as channel:
        rpc = channel.unary_unary("/toolcar.v1.ToolService/CallTool")
        request = CallToolRequest(name=name, arguments_json=arguments, **fields)
        return CallToolResponse.FromString(rpc(request.SerializeToString()))


def test_one_trace_spans_client_sidecar_and_handler(sidecar, collector, tracer):
    trace_id, outcome = traced(tracer, sidecar, "echo", {"text": MARKER}, run_id="run-1")
    assert outcome.value == MARKER
    spans = collector.trace(trace_id, 3)
    agent, call, inside = spans["agent"], spans["execute_tool echo"], spans["inside"]
    assert (call.parent_span_id, inside.parent_span_id) == (agent.span_id, call.span_id)
    assert agent.start_time_unix_nano < call.start_time_unix_nano < inside.start_time_unix_nano
    attributes = collector.attributes(call)
    assert attributes.pop("toolcar.queue.wait") >= 0
    assert attributes == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "echo",
        "gen_ai.tool.type": "function",
        "toolcar.run.id": "run-1",
    }
    assert MARKER not in str(collector.received)


def test_calls_on_one_stream_keep_their_own_traces(sidecar, collector, tracer):
    async def one(client):
        with tracer.start_as_current_span("agent") as span:
            assert (await client.call("echo_async", {"text": "a"})).ok
            return f"{span.context.trace_id:032x}"

    async def many():
        async with AsyncClient(sidecar.address) as client:
            return await asyncio.gather(*(one(client) for _ in range(8)))

    for trace_id in asyncio.run(many()):
        spans = collector.trace(trace_id, 3)
        assert spans["inside"].parent_span_id == spans["execute_tool echo_async"].span_id


def test_an_exception_leaves_its_type_and_no_text(sidecar, collector, tracer):
    trace_id, outcome = traced(tracer, sidecar, "fail", {"text": MARKER})
    spans = collector.trace(trace_id, 3)
    call, inside = spans["execute_tool fail"], spans["inside"]
    assert call.status.code == inside.status.code == ERROR
    assert collector.attributes(inside.events[0])["exception.type"] == "ValueError"
    assert collector.attributes(call)["error.type"] == "EXECUTION_FAILED"
    assert collector.attributes(call)["toolcar.error.id"] == outcome.error.error_id
    assert sidecar.logged(outcome.error)["trace_id"] == trace_id
    assert MARKER not in str(collector.received) + sidecar.log


def test_a_call_whose_worker_died_has_its_span(sidecar, collector, tracer):
    trace_id, _ = traced(tracer, sidecar, "crash")
    span = collector.trace(trace_id, 2)["execute_tool crash"]
    assert collector.attributes(span)["error.type"] == "WORKER_CRASHED"


def test_the_models_own_text_is_in_no_span(sidecar, collector):
    fields = {"run_id": MARKER * 20, "context": {MARKER: MARKER}, "idempotency_key": MARKER}
    for name, arguments, call_id in [
        (MARKER, "{}", f"functions.{MARKER}:0"),
        ("add", f'{{"{MARKER}": "{MARKER}"}}', f"{MARKER} @"),
    ]:
        error = call_with(sidecar, name, arguments, call_id=call_id, **fields).error
        [span] = collector.trace(sidecar.logged(error)["trace_id"], 1).values()
        assert span.name == f"execute_tool {'add' if name == 'add' else '_OTHER'}"
    assert MARKER not in str(collector.received) + sidecar.log


@pytest.mark.parametrize("traceparent", ["nonsense", f"00-{'0' * 32}-{'1' * 16}-00", "é" * 9000])
def test_a_malformed_traceparent_begins_a_new_trace(sidecar, collector, traceparent):
    error = call_with(sidecar, "add", "{}", traceparent=traceparent).error
    [span] = collector.trace(sidecar.logged(error)["trace_id"], 1).values()
    assert not span.parent_span_id


def test_the_callers_sampling_and_state_are_followed(sidecar, collector):
    dropped, kept = os.urandom(16).hex(), os.urandom(16).hex()
    for trace_id, flags in [(dropped, "00"), (kept, "01")]:
        traceparent = f"00-{trace_id}-{'1' * 16}-{flags}"
        call_with(sidecar, "echo", '{"text": "a"}', traceparent=traceparent, tracestate="v=1")
    assert {span.trace_state for span in collector.trace(kept, 2).values()} == {"v=1"}
    assert not collector.spans(dropped)


def test_credentials_reach_the_collector_and_no_tool(sidecar, collector, tracer):
    collector.trace(traced(tracer, sidecar, "echo", {"text": "a"})[0], 3)
    assert {headers.get("api-key") for headers in collector.headers} >= {"secret"}
    assert all("api-key" in headers for headers in collector.headers)
    for name in ("traced_variables", "plain_variables"):
        variables = sidecar.call(name).value
        assert "OTEL_EXPORTER_OTLP_ENDPOINT" in variables
        assert "OTEL_EXPORTER_OTLP_HEADERS" not in variables


def test_a_module_without_spans_loads_no_opentelemetry(sidecar, tracer):
    assert traced(tracer, sidecar, "has_opentelemetry")[1].value is False


def test_shutdown_flushes_the_sidecar_and_both_kinds_of_handler(tmp_path, collector, tracer):
    documented = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/observability.md").read_text(), re.S
    )
    own_sdk = """
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from toolcar import tool

        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)

        @tool
        def own(text: str) -> int:
            with trace.get_tracer("own").start_as_current_span("split"):
                return 2
    """
    write_folder(tmp_path, {"documented.py": documented[1], "own_sdk.py": own_sdk})
    env = collector.env(OTEL_BSP_SCHEDULE_DELAY="600000", OTEL_EXPORTER_OTLP_HEADERS="api-key=b")
    with Sidecar(tmp_path, env=env) as sidecar:
        calls = {n: traced(tracer, sidecar, n, {"text": "a b"}) for n in ("count_words", "own")}
        assert sidecar.stop() == 0
    for name, (trace_id, outcome) in calls.items():
        spans = collector.trace(trace_id, 3)
        assert outcome.value == 2
        assert spans["split"].parent_span_id == spans[f"execute_tool {name}"].span_id


def test_a_ratio_samples_whole_traces(collector, tools):
    env = collector.env(
        OTEL_TRACES_SAMPLER="traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.5",
        OTEL_EXPORTER_OTLP_HEADERS="api-key=c",
    )
    # The sampler keeps a trace if the lower half of its id is small.
    dropped, kept = os.urandom(8).hex() + "f" * 16, os.urandom(8).hex() + "1" * 16
    with Sidecar(tools, env=env) as sidecar:
        for trace_id in (dropped, kept):
            call_with(sidecar, "echo", '{"text": "a"}', traceparent=f"00-{trace_id}-{'1' * 16}-01")
        collector.trace(kept, 2)
        assert not collector.spans(dropped)


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_collector_that_never_answers_holds_up_nothing(tools, protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "600",
            "OTEL_BSP_SCHEDULE_DELAY": "1",
            "OTEL_BSP_MAX_QUEUE_SIZE": "8",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "4",
        }
        with Sidecar(tools, env=env) as sidecar:
            assert all(sidecar.call("echo", {"text": "a"}).ok for _ in range(50))
            sidecar.process.terminate()
            assert sidecar.process.wait(20) == 0


def test_a_failing_export_is_logged_once(tools):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "0.1",
            "OTEL_METRIC_EXPORT_INTERVAL": "10",
        }
        with Sidecar(tools, env=env) as sidecar:
            eventually(lambda: sidecar.events("telemetry export is failing"))
            assert sidecar.stop() == 0
            assert [line["signal"] for line in sidecar.events(level="warning")] == ["metrics"]


def test_a_bad_variable_stops_start_up(tools):
    env = os.environ | {"OTEL_TRACES_EXPORTER": "zipkin"}
    result = toolcar("serve", tools, "--listen", "127.0.0.1:0", env=env)
    assert result.returncode != 0
    assert "OTEL_TRACES_EXPORTER must be" in result.stderr
