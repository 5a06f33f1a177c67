"""Plays conformance/cases through each client. conformance/README.md describes the steps."""

import contextlib
import itertools
import json
import random
import re
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
import yaml

from certificates import Authority
from harness import ROOT, Sidecar, eventually
from toolcar.core.codes import MEANINGS, ErrorCode

TOOLS = ROOT / "conformance" / "tools"
FILES = sorted((ROOT / "conformance" / "cases").glob("*.yaml"))
CASES = [case for path in FILES for case in yaml.safe_load(path.read_bytes())]
PLAYS = [
    pytest.param(language, case, id=f"{language}: {case['name']}")
    for language in ["python", "go", "typescript"]
    for case in CASES
    if case.get("only", language) == language
]
OPS = {"call", "batch", "list", "turn", "trim", "store", "typed", "token", "close"}
TOKEN = "a-token-for-the-conformance-suite"

# The first case of a language builds its runner.
pytestmark = pytest.mark.timeout(900)


class Runner:
    def __init__(self, process):
        self._process = process
        self._ids, self._answers = itertools.count(1), {}
        threading.Thread(target=self._read, daemon=True).start()

    def start(self, op, fields):
        order = {"id": next(self._ids), "op": op, **fields}
        self._process.stdin.write(json.dumps(order).encode() + b"\n")
        self._process.stdin.flush()
        return order["id"]

    def finish(self, id):
        eventually(lambda: id in self._answers or self._process.poll() is not None, 80)
        return self._answers.pop(id)

    def _read(self):
        for line in map(json.loads, self._process.stdout):
            self._answers[line["id"]] = line["answer"]


class Play:
    """One case in progress. Each `step_*` method is a step that the driver takes itself."""

    def __init__(self, runner, sidecar, folder, variables, cleanup):
        self._runner, self._sidecar, self._folder = runner, sidecar, folder
        self._variables = {**variables, "FOLDER": str(folder), "ADDRESS": sidecar.address}
        self._cleanup, self._started = cleanup, {}

    def run(self, case):
        defaults = {"address": "$ADDRESS", "connectTimeoutMs": 70_000}
        connect = self._expand(defaults | case.get("connect", {}))
        assert self._runner.finish(self._runner.start("connect", connect)) == {}
        self._cleanup.callback(lambda: self._runner.finish(self._runner.start("close", {})))
        for step in case["steps"]:
            for round in range(step.get("repeat", 1)):
                self._take(step, range(round, round + step.get("together", 1)))

    def _take(self, step, indexes):
        (kind,) = step.keys() - {"expect", "start", "repeat", "together"}
        if kind not in {*OPS, "finish"}:
            return getattr(self, f"step_{kind}")(self._expand(step[kind]))
        if kind == "finish":
            ids = [self._started.pop(step[kind])]
        else:
            ids = [self._runner.start(kind, self._expand(step[kind], index)) for index in indexes]
        if "start" in step:
            (self._started[step["start"]],) = ids
            return None
        for id, index in zip(ids, indexes, strict=True):
            answer = self._runner.finish(id)
            assert matches(answer, self._expand(step.get("expect", {}), index)), f"{answer}"[:2000]
            for each in [answer, *answer.get("outcomes", [])]:
                check_error(each)
        return None

    def step_cancel(self, name):
        self._runner.start("cancel", {"target": self._started[name]})

    def step_touch(self, name):
        (self._folder / name).touch()

    def step_lines(self, counts):
        ((name, count),) = counts.items()
        path = self._folder / name
        eventually(lambda: path.exists() and path.read_text().count("\n") == count, 60)

    def step_logged(self, fields):
        eventually(lambda: self._sidecar.events(**fields))

    def step_signal(self, name):
        self._sidecar.process.send_signal(signal.Signals[name])

    def step_refusing(self, _):
        def refuses():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", int(self._sidecar.address.split(":")[1])))

        eventually(refuses, 60)

    def step_restart(self, _):
        self._sidecar.process.wait(60)
        self._sidecar = self._cleanup.enter_context(Sidecar(TOOLS, listen=self._sidecar.address))

    def _expand(self, value, index=0):
        if isinstance(value, dict):
            return {key: self._expand(each, index) for key, each in value.items()}
        if isinstance(value, list):
            return [self._expand(each, index) for each in value]
        if not isinstance(value, str):
            return value
        variables = {**self._variables, "INDEX": str(index)}
        value = re.sub(r"\$([A-Z_]+)", lambda found: variables[found[1]], value)
        return re.sub(r"\$\((.+?) \* (\d+)\)", lambda found: found[1] * int(found[2]), value)


def matches(actual, expected):
    match expected:
        case {"$matches": pattern}:
            return isinstance(actual, str) and re.search(pattern, actual, re.DOTALL) is not None
        case {"$any": choices}:
            return any(matches(actual, choice) for choice in choices)
        case {"$last": last}:
            return isinstance(actual, list) and matches(actual[-1], last)
        case dict():
            return isinstance(actual, dict) and all(
                key in actual and matches(actual[key], each) for key, each in expected.items()
            )
        case list():
            same_length = isinstance(actual, list) and len(actual) == len(expected)
            return same_length and all(map(matches, actual, expected))
    return actual == expected


def check_error(answer):
    """What holds for every error, whether the sidecar or the client wrote it."""
    if error := answer.get("error") or answer.get("raised"):
        meaning = MEANINGS[ErrorCode[error["code"]]]
        assert error["fault"] == meaning.fault.name
        assert error["nextAction"] == meaning.next_action.name
        assert error["message"]
        if "content" in answer:
            assert json.loads(answer["content"])["error"]["code"] == error["code"]
            assert answer["ok"] is False and answer.get("value") is None


def lasting_address():
    """A free port below the ephemeral range, so that nothing takes it during a restart."""
    while True:
        with contextlib.suppress(OSError):
            port = random.SystemRandom().randrange(20_000, 30_000)
            socket.create_server(("127.0.0.1", port)).close()
            return f"127.0.0.1:{port}"


@pytest.fixture(scope="module")
def runner(request):
    command = request.getfixturevalue(f"{request.param}_runner")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Runner(process)
        process.stdin.close()
        process.wait(60)


@pytest.fixture(scope="module")
def shared(runner):
    """One for each language, since the cases use up quotas and open circuits."""
    with tempfile.TemporaryDirectory() as short_path:
        address = f"unix:{Path(short_path, 'socket')}"
        with Sidecar(TOOLS, "--listen", address, "--breaker-pause", 600) as sidecar:
            yield sidecar, {"SOCKET": address}


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    ours, other = (Authority(tmp_path_factory.mktemp("ca"), name) for name in ["ours", "other"])
    variables = {"CA": ours.cert.read_text(), "OTHER_CA": other.cert.read_text(), "TOKEN": TOKEN}
    with Sidecar(TOOLS, *ours.server_flags(), "--token", TOKEN) as sidecar:
        yield sidecar, variables


@pytest.fixture
def own():
    with Sidecar(TOOLS, listen=lasting_address()) as sidecar:
        yield sidecar, {}


@pytest.mark.parametrize(("runner", "case"), PLAYS, indirect=["runner"], scope="module")
def test_case(runner, shared, case, request, tmp_path):
    sidecar, variables = request.getfixturevalue(case.get("sidecar", "shared"))
    with contextlib.ExitStack() as cleanup:
        cleanup.callback((tmp_path / "go").touch)  # A failed case leaves no tool waiting.
        Play(runner, sidecar, tmp_path, variables, cleanup).run(case)


def test_the_cases_expect_every_error_code():
    assert set(re.findall(r'"code": "(\w+)"', json.dumps(CASES))) == set(ErrorCode.__members__)
