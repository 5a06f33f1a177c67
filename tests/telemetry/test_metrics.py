import json
import re
import subprocess
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import ROOT, Sidecar, eventually, program, toolcar

ALERTS = ROOT / "deploy" / "alerts.yaml"
DURATION = "gen_ai_execute_tool_duration_seconds"


@pytest.fixture(scope="module")
def sidecar(collector, tools):
    """After a known mix of calls."""
    flags = "--metrics-listen", "127.0.0.1:0", "--breaker-failures", 1, "--breaker-pause", 600
    with Sidecar(tools, *flags, env=collector.env("grpc")) as sidecar:
        for _ in range(3):
            assert sidecar.call("add", {"a": 1, "b": 2}).ok
        assert sidecar.call("add", '{"a": 1, "b": 2,}').repairs
        assert not sidecar.call("add", {"a": "marker"}).ok
        for number in range(40):
            assert not sidecar.call(f"marker_{number}").ok
        # On a busy machine, a worker may not be ready in time at first.
        eventually(lambda: sidecar.call("hang").error.code.name == "DEADLINE_EXCEEDED")
        eventually(lambda: sidecar.call("crash").error.code.name == "CIRCUIT_OPEN")
        yield sidecar


def page(sidecar):
    address = sidecar.events("serving metrics")[0]["listen"]
    with urllib.request.urlopen(f"http://{address}/metrics") as response:
        return response.read().decode()


def samples(sidecar):
    return [s for family in text_string_to_metric_families(page(sidecar)) for s in family.samples]


def total(sidecar, name, **labels):
    found = [s for s in samples(sidecar) if s.name == name and labels.items() <= s.labels.items()]
    assert found, (name, labels)
    return sum(sample.value for sample in found)


def promtool(*arguments, **options):
    command = [program("promtool"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_page_counts_what_happened(sidecar):
    add = {"gen_ai_tool_name": "add"}
    assert total(sidecar, f"{DURATION}_count", **add, error_type="") == 4
    assert total(sidecar, f"{DURATION}_count", **add, error_type="INVALID_ARGUMENTS") == 1
    assert total(sidecar, "toolcar_queue_wait_seconds_count", **add) == 4
    assert total(sidecar, "toolcar_repairs_total", **add) == 1
    assert total(sidecar, "toolcar_faults_total", **add, toolcar_fault="FAULT_MODEL") == 1
    assert total(sidecar, "toolcar_faults_total", **add, toolcar_fault="FAULT_SYSTEM") == 0
    late = {"gen_ai_tool_name": "hang", "error_type": "DEADLINE_EXCEEDED"}
    assert total(sidecar, f"{DURATION}_bucket", **late, le="0.32") == 0
    assert total(sidecar, f"{DURATION}_sum", **late) >= 0.49
    assert total(sidecar, "toolcar_breaker_state", gen_ai_tool_name="crash", state="closed") == 0
    assert total(sidecar, "toolcar_worker_deaths_total", cause="stopped") >= 1
    assert total(sidecar, "toolcar_worker_deaths_total", cause="crash") >= 1
    eventually(lambda: total(sidecar, "toolcar_workers", state="idle"))


def test_invented_names_share_one_label(sidecar, collector):
    assert total(sidecar, f"{DURATION}_count", gen_ai_tool_name="_OTHER") == 40
    assert "marker" not in page(sidecar) + str(collector.received)


def test_otlp_has_what_the_page_has(sidecar, collector):
    def exported():
        points = collector.metrics("gen_ai.execute_tool.duration")[-1].histogram.data_points
        return {tuple(collector.attributes(p).values()): sum(p.bucket_counts) for p in points}

    counts = {
        tuple(filter(None, (s.labels["gen_ai_tool_name"], s.labels["error_type"]))): s.value
        for s in samples(sidecar)
        if s.name == f"{DURATION}_count"
    }
    eventually(lambda: collector.metrics("gen_ai.execute_tool.duration") and exported() == counts)
    resource = collector.received["metrics"][-1].resource_metrics[0].resource
    assert collector.attributes(resource)["service.name"] == "toolcar"


def test_the_documented_metrics_are_the_real_ones(sidecar, collector):
    manual = (ROOT / "docs" / "observability.md").read_text().partition("## Metrics")[2]
    documented = dict(re.findall(r"^\| `(\S+)` \| `(\S+)` \|", manual, re.M))
    served = set(re.findall(r"^# TYPE (?!process_)(\S+)", page(sidecar), re.M))
    assert set(documented.values()) == served
    eventually(lambda: all(map(collector.metrics, documented)))


def test_deltas_add_up_to_the_count(collector, tools):
    env = collector.env(OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="Delta")

    def deltas():
        exports = [m.histogram for m in collector.metrics("toolcar.queue.wait")]
        return [each.data_points[0].count for each in exports if each.aggregation_temporality == 1]

    with Sidecar(tools, env=env) as sidecar:
        for calls in (1, 2):
            assert sidecar.call("add", {"a": 1, "b": 2}).ok
            eventually(lambda calls=calls: sum(deltas()) == calls and deltas()[-1] == 0)


def test_promtool_accepts_the_page_and_the_rules(sidecar):
    promtool("check", "metrics", input=page(sidecar))
    promtool("check", "rules", ALERTS)


def test_every_metric_and_label_in_the_rules_exists(sidecar):
    rules = "".join(re.findall(r"expr:(.*?)\n +(?:for|labels):", ALERTS.read_text(), re.S))
    words = set(re.findall(r"\b(?:toolcar|gen_ai|error)_\w+", rules))
    assert len(words) > 6
    assert words <= {word for s in samples(sidecar) for word in (s.name, *s.labels)}


@pytest.mark.parametrize("troubled", [True, False])
def test_the_rules_fire_on_trouble_only(tmp_path, troubled):
    bad, good = ("0+60x70", "0x70") if troubled else ("0x70", "0+60x70")
    series = {
        f'{DURATION}_count{{gen_ai_tool_name="a",error_type="INVALID_JSON"}}': bad,
        f'{DURATION}_count{{gen_ai_tool_name="a"}}': "0+60x70",
        'toolcar_faults_total{gen_ai_tool_name="a",toolcar_fault="FAULT_SYSTEM"}': bad,
        'toolcar_breaker_state{gen_ai_tool_name="a",state="open"}': f"{int(troubled)}x70",
        'toolcar_worker_deaths_total{cause="crash"}': bad,
        'toolcar_queue_wait_seconds_bucket{le="0.1"}': good,
        'toolcar_queue_wait_seconds_bucket{le="1"}': "0+60x70",
        'toolcar_queue_wait_seconds_bucket{le="+Inf"}': "0+60x70",
    }
    firing = {
        "expr": 'count(ALERTS{alertstate="firing"}) or vector(0)',
        "eval_time": "65m",
        "exp_samples": [{"labels": "{}", "value": troubled * ALERTS.read_text().count("- alert:")}],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yaml")


def test_an_address_that_cannot_be_served_stops_start_up(sidecar, tools):
    taken = sidecar.events("serving metrics")[0]["listen"]
    for address, remedy in [(taken, "Choose another"), ("9464", "write HOST:PORT")]:
        result = toolcar("serve", tools, "--listen", "127.0.0.1:0", "--metrics-listen", address)
        assert result.returncode != 0
        assert remedy in result.stderr
