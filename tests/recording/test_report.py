import subprocess
import tomllib
from pathlib import Path

import pytest

from harness import program, toolcar
from toolcar.core.failure import SetupError
from toolcar.recording.format import CallRecord, ToolInfo, encode_lines
from toolcar.recording.headers import make_header
from toolcar.recording.report.building import Criteria, build_report

VERSION_1 = Path(__file__).with_name("version-1.jsonl")
CRITERIA = Criteria(5.0, {}, 0.5, 0.2)


def written(path, calls, kind="live"):
    """Each call is its code, milliseconds and tokens."""
    header = make_header(kind, "id", [], {})
    header.tools["a.b"] = ToolInfo(hash="", timeout=1.0, side_effects=False)
    records = [CallRecord("a.b", code, 0, ms * 1000, ms * 1000, n, n) for code, ms, n in calls]
    path.write_bytes(encode_lines([header, *records]))
    return path


@pytest.mark.parametrize(
    ("calls", "options", "settings", "words"),
    [
        ([("OK", 195, 0)] * 99, {}, None, "Too few calls"),
        ([("OK", 195, 0)] * 200, {}, {"timeout": 0.39}, "p99 is 0.19"),
        ([("OK", 9, 0)] * 190 + [("DEADLINE_EXCEEDED", 990, 0)] * 10, {}, {"timeout": 2}, "least"),
        ([("OK", 900, 0)] * 200, {"target": 0.5}, {"timeout": 0.5}, "100.0% of calls will time"),
        (
            [("OK", 195, 0)] * 200,
            {"quotas": {"a.b": 20}},
            {"timeout": 0.39, "rate_limit": 20, "max_concurrency": 8},
            "over the quota",
        ),
    ],
)
def test_timeout_advice_is_toml(tmp_path, calls, options, settings, words):
    report = build_report([written(tmp_path / "r", calls)], CRITERIA._replace(**options))
    assert tomllib.loads(report.summary.advice_toml).get("tools", {}).get("a.b") == settings
    assert words in report.summary.advice_toml


@pytest.mark.parametrize(
    ("after", "regressions"),
    [
        ([("OK", 25, 110)] * 10, 0),
        ([("OK", 60, 100)] * 10, 1),
        ([("OK", 10, 130)] * 10, 1),
        ([("OK", 10, 100)] * 9, 1),
    ],
)
def test_slower_longer_or_missing_results_are_regressions(tmp_path, after, regressions):
    before = written(tmp_path / "a", [("OK", 10, 100)] * 10, "replay")
    report = build_report([before, written(tmp_path / "b", after, "replay")], CRITERIA)
    assert len(report.comparison.regressions) == regressions


def test_the_page_opens_offline_and_keeps_text_as_text(shop, tmp_path):
    page = tmp_path / "report.html"
    assert "<img/src=x>" in toolcar("report", shop.live, "--html", page).stdout
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr", "--dump-dom"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    command = [program("chromium"), *flags, page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=100, check=True)
    assert "CONSOLE" not in shown.stderr
    for text in ("<title>toolcar report", "&lt;img/src=x&gt;", "The &lt;b&gt;query", "<rect"):
        assert text in shown.stdout
    assert not any(tag in shown.stdout for tag in ("<img", "<b>", "</script></p>", "http:"))


RAN, HELD_BACK = {"run_us": 1}, {"not_run": "side_effects"}
CRASHED = {**RAN, "code": "EXECUTION_FAILED", "fault": "FAULT_SYSTEM"}
REFUSED, LOST = {"code": "INVALID_ARGUMENTS"}, {"verdict_lost": True}


@pytest.mark.parametrize(
    ("before", "after", "regressions"),
    [
        (HELD_BACK, CRASHED, 0),
        (HELD_BACK, REFUSED, 1),
        (RAN | LOST, CRASHED | LOST, 1),
        (RAN | LOST, REFUSED | LOST, 0),
        (RAN | {"tokens_after": 20}, RAN | {"tokens_after": 27}, 0),
    ],
)
def test_a_regression_is_neither_missed_nor_invented(tmp_path, before, after, regressions):
    for name, fields in ("a", before), ("b", after):
        call = CallRecord(**{"tool": "t", "code": "OK", "at_ms": 0, "total_us": 1} | fields)
        (tmp_path / name).write_bytes(encode_lines([make_header("replay", "", [], {}), call]))
    report = build_report([tmp_path / "a", tmp_path / "b"], CRITERIA)
    assert len(report.comparison.regressions) == regressions


def test_a_removed_tool_is_one_difference(tmp_path):
    (after := tmp_path / "b").write_bytes(encode_lines([make_header("replay", "id", [], {})]))
    report = build_report([written(tmp_path / "a", [], "replay"), after], CRITERIA)
    assert [each.what for each in report.comparison.environment] == ["tools.a.b"]


def test_the_page_overwrites_no_recording(tmp_path):
    content = (other := written(tmp_path / "other", [])).read_bytes()
    assert "is not a page" in toolcar("report", "--html", other, VERSION_1).stderr
    assert other.read_bytes() == content


def test_an_unknown_key_is_called_so_and_too_few_calls_is_said_once():
    shown = toolcar("report", VERSION_1).stdout
    assert "(unknown key)" in shown and "[*]" not in shown
    assert shown.count("Too few calls") == 1


def test_a_live_recording_is_not_counted_twice():
    with pytest.raises(SetupError, match="given twice"):
        build_report([VERSION_1, VERSION_1], CRITERIA)
