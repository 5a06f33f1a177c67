import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Sidecar, eventually, write_folder
from toolcar.core import wire
from toolcar.warden.output import Output

chunks = st.lists(st.binary(min_size=1) | st.sampled_from([b"\n", b"line\n" * 400, b"x" * 5000]))


@settings(derandomize=True, deadline=None)
@given(chunks)
def test_what_is_printed_is_bounded_and_any_loss_is_reported(chunks):
    output, lines, dropped = Output(), [], 0
    for chunk in [*chunks, b""]:
        more, lost = output.feed(chunk)
        lines, dropped = lines + more, dropped + lost
    assert len(lines) < 600
    assert all(len(line) <= 4096 for line in lines)
    printed = b"".join(chunks)
    if printed.isascii() and not dropped:
        assert "".join(lines) == printed.decode().replace("\n", "")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text(), st.integers(), st.binary())), st.integers(1, 50))
def test_messages_arrive_whole_however_they_are_split(messages, size):
    data, decoder = b"".join(wire.encode(*message) for message in messages), wire.Decoder()
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    assert [message for piece in pieces for message in decoder.feed(piece)] == messages


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_each_line_is_logged_under_the_tool_that_printed_it(tmp_path, kind):
    source = f"""
        import sys
        from toolcar import tool

        @tool
        {kind} first() -> None:
            print("a\\na", end="")

        @tool
        {kind} b() -> None:
            print("b", end="", file=sys.stderr)
    """
    files = {"h.py": source, "toolcar.toml": "[tools.first]\nname = 'a'"}
    with Sidecar(write_folder(tmp_path, files), "--max-workers", 1) as sidecar:
        assert all(sidecar.call(name).ok for name in "ab" * 20)
        eventually(lambda: len(sidecar.events("tool output")) == 60)
        assert all(line["tool"] == line["text"] for line in sidecar.events("tool output"))


def test_a_tool_may_capture_or_rewrap_its_streams(tmp_path):
    source = """
        import io, os, sys, tempfile
        from toolcar import tool

        MODES = sys.stdout.mode + sys.stderr.mode
        sys.stdout = io.TextIOWrapper(sys.stdout.buffer, "utf-8")
        sys.stderr = io.TextIOWrapper(sys.stderr.buffer, "utf-8")

        @tool
        def capture() -> str:
            with tempfile.TemporaryFile("w+") as file:
                log = os.dup(1)
                os.dup2(file.fileno(), 1)
                print(MODES, flush=True)
                os.dup2(log, 1)
                print("after", file=sys.stderr)
                file.seek(0)
                return file.read()
    """
    with Sidecar(write_folder(tmp_path, {"h.py": source})) as sidecar:
        assert sidecar.call("capture").value == "ww\n"
        eventually(lambda: sidecar.events("tool output", tool="capture", text="after"))
