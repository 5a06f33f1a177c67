"""The samples are of a released format. They must open for ever, so add one, and never edit one."""

import json
import re
from pathlib import Path

import pytest

from harness import QUICKSTART, toolcar
from toolcar.core.failure import SetupError
from toolcar.recording import format
from toolcar.recording.files import open_recording
from toolcar.recording.report.building import Criteria, build_report

LIVE = Path(__file__).with_name("version-1.jsonl")
REPLAY = Path(__file__).with_name("version-1-replay.jsonl")
OVERLOAD = Path(__file__).with_name("version-1-overload.jsonl")
SAMPLES = sorted(LIVE.parent.glob("version-1*.jsonl"))
CRITERIA = Criteria(5.0, {}, 0.5, 0.2)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_every_field_of_version_1_is_still_read(sample, calls_in):
    with open_recording(sample) as recording:
        written = format.encode_lines(list(recording.calls()))
    assert list(map(json.loads, written.splitlines())) == calls_in(sample)
    assert recording.tools and not recording.damaged


def test_the_samples_have_every_field():
    keys = {key for sample in SAMPLES for key in re.findall(r'"(\w+)":', sample.read_text())}
    parts = format.Breach, format.Mend, format.Unread, format.ToolInfo
    for struct in (format.Header, format.Dropped, format.CallRecord, *parts):
        assert set(struct.__struct_fields__) <= keys


def test_version_1_is_reported_on_and_replayed(tmp_path, calls_in):
    summary = build_report([LIVE], CRITERIA).summary
    assert (summary.calls, summary.failed, summary.repaired) == (9, 7, 2)
    assert "Length of the window in days." in [each.description for each in summary.fields]
    assert build_report([REPLAY, REPLAY], CRITERIA).comparison.changes == []
    assert toolcar("replay", LIVE, QUICKSTART, "--out", tmp_path / "out").returncode == 0
    # The last two calls are to tools that the example lacks.
    codes = [[call["code"] for call in calls_in(file)[:-2]] for file in (REPLAY, tmp_path / "out")]
    assert codes[0] == codes[1]


def test_a_line_that_stands_for_many_calls_counts_as_many(tmp_path):
    assert toolcar("replay", OVERLOAD, QUICKSTART, "--out", tmp_path / "out").returncode == 0
    for file, not_run in (OVERLOAD, 0), (tmp_path / "out", 896):
        summary = build_report([file], CRITERIA).summary
        assert (summary.calls, summary.not_run) == (897, not_run)
        assert (summary.failures[0].code, summary.failures[0].calls) == ("OVERLOADED", 896)
        assert summary.tools["query_resource_summary"].failed == summary.failed


def test_it_opens_however_it_was_saved_and_a_later_version_is_refused(tmp_path):
    content = LIVE.read_bytes().replace(b'"type":"call"', b'"type":"call","added_later":1')
    (path := tmp_path / "r").write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n\r\n"))
    report = build_report([path], CRITERIA)
    assert (report.summary.calls, report.damaged_lines) == (9, 0)
    path.write_bytes(content.replace(b'"version":1', b'"version":2'))
    with pytest.raises(SetupError, match="format version 2"):
        build_report([path], CRITERIA)
