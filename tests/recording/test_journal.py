import asyncio
import resource
import signal

import grpc
import pytest

from harness import QUICKSTART, Sidecar, eventually, toolcar, write_folder
from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.core.call import Call
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.core.tool import ReadOptions
from toolcar.recording.files import open_recording
from toolcar.recording.format import CallRecord, encode_lines
from toolcar.recording.headers import make_header
from toolcar.recording.record.journal import Journal
from toolcar.recording.record.notes import Subject, write_lines
from toolcar.recording.record.recorder import LiveRecorder

HEADER = encode_lines([make_header("live", "id", [], {})])


def lines(numbers):
    return encode_lines([CallRecord("tool", "OK", n, 1) for n in numbers])


def read(path):
    with open_recording(path) as recording:
        return [call.at_ms for call in recording.calls()], recording.dropped, recording.damaged


def test_rotation_keeps_the_newest_calls_in_files_that_each_open(tmp_path):
    limit = len(HEADER) + 2000
    journal = Journal(tmp_path / "r", limit, keep=2)
    journal.begin(HEADER)
    journal.write(lines(range(500)))
    journal.close()
    files = sorted(tmp_path.iterdir(), reverse=True)
    kept = [n for file in files for n in read(file)[0]]
    assert [file.name for file in files] == ["r.2", "r.1", "r"]
    assert kept == list(range(kept[0], 500))
    assert all(file.stat().st_size <= limit for file in files)


def test_calls_that_a_full_disk_refuses_are_counted_in_the_file(tmp_path):
    journal = Journal(tmp_path / "r", 10**9, keep=1)
    journal.begin(HEADER)
    journal.write(lines([1]))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    journal._failing = True  # Its warning would go to pytest's own file, under the same limit.
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "r").stat().st_size + 9, limits[1]))
    try:
        shed = encode_lines([CallRecord("tool", "OVERLOADED", 3, 1, count=4)])
        journal.write(lines([2]) + shed, dropped=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read(tmp_path / "r") == ([1], 7, 0)
    journal.write(lines([4]))
    journal.close()
    assert read(tmp_path / "r") == ([1, 4], 7, 0)


def test_a_file_cut_off_in_mid_line_opens_and_is_continued(tmp_path):
    (path := tmp_path / "r").write_bytes(HEADER + lines([1, 2])[:-9])
    assert read(path) == ([1], 0, 1)
    journal = Journal(path, 10**9, keep=1)
    with pytest.raises(SetupError, match="Another sidecar"):
        Journal(path, 10**9, keep=1)
    journal.begin(HEADER)
    journal.write(lines([3]))
    journal.close()
    assert read(path) == ([1, 3], 0, 1)


def test_another_file_is_left_alone(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    with pytest.raises(SetupError, match="not a live recording"):
        Journal(path, 10**9, keep=1)
    assert path.read_text() == "mine"


def test_a_file_that_takes_the_recordings_place_is_left_alone_too(tmp_path):
    journal = Journal(path := tmp_path / "r", 10**9, keep=1)
    journal.begin(HEADER)
    path.rename(tmp_path / "moved")
    path.write_text("mine")
    journal.write(lines([1, 2]))
    assert path.read_text() == "mine"
    path.unlink()
    journal.write(lines([3]))
    journal.close()
    assert read(path) == ([3], 2, 0)


def test_a_side_process_asks_for_a_contract_only_once():
    subject = Subject("tool", -1)
    note = [subject, "{}", None, True, (), None, 0.0, 0.0, 0.0, b"1", None]
    introduction = JsonSchemaContract({}, {}), ReadOptions(), b"key"
    assert write_lines(note, 0, {}) is None
    assert b'"OK"' in write_lines(note, 0, {-1: introduction}) == write_lines(note, 0, {})


@pytest.mark.parametrize(("crashes", "counts", "dropped"), [(False, [128, 1], 0), (True, [], 129)])
def test_each_call_of_a_shed_frame_is_accounted_for(tmp_path, crashes, counts, dropped):
    async def offload(call, function, *arguments):
        if crashes:
            raise Failure(ErrorCode.WORKER_CRASHED)
        return function(*arguments)

    async def refuse(call):
        raise Failure(ErrorCode.OVERLOADED)

    async def record():
        recorder = LiveRecorder(Journal(tmp_path / "r", 10**9, keep=1), {}, offload)
        recorder.use([])
        for count in 128, 1:
            with pytest.raises(Failure):
                await recorder.observers[0](Call("tool", "", count=count), refuse)
        await recorder.close()

    asyncio.run(record())
    with open_recording(tmp_path / "r") as recording:
        assert ([call.count for call in recording.calls()], recording.dropped) == (counts, dropped)


def test_a_typed_call_outlives_a_kill_and_is_replayed_as_typed(tmp_path, calls_in):
    live, out = tmp_path / "live", tmp_path / "out"
    with Sidecar(QUICKSTART, "--record", live) as sidecar:
        with grpc.insecure_channel(sidecar.address) as channel, pytest.raises(grpc.RpcError):
            channel.unary_unary("/example.v1.Resources/QueryResourceSummary")(b"")
        eventually(lambda: calls_in(live), 60)
        sidecar.stop(signal.SIGKILL)
    assert toolcar("replay", live, QUICKSTART, "--out", out).returncode == 0
    # As JSON, the same arguments would break the rule `required`.
    for (call,) in calls_in(live), calls_in(out):
        assert call["violations"] == [{"field": "resource_key", "rule": "string.min_len"}]


def test_a_stop_writes_the_last_calls_and_a_reload_a_new_header(tmp_path, calls_in):
    source = "from toolcar import tool\n@tool\ndef echo(text: {}) -> str:\n    return 'a'\n"
    folder, live = write_folder(tmp_path / "tools", {"a.py": source.format("str")}), tmp_path / "r"
    with Sidecar(folder, "--record", live) as sidecar:
        sidecar.call("echo", {"text": "a" * 1_000_000})
        eventually(lambda: calls_in(live), 60)
        write_folder(folder, {"a.py": source.format("int")})
        sidecar.process.send_signal(signal.SIGHUP)
        eventually(lambda: sidecar.events("reloaded"), 60)
        sidecar.call("echo", {"text": 1})
        assert sidecar.stop() == 0
    with open_recording(live) as recording:
        hashes = [recording.tools["echo"].hash for _ in recording.calls()]
    assert len(set(hashes)) == 2
    assert len(calls_in(live)[0]["arguments"]["text"]) == 1_000_000
