"""One live recording of a small folder, which several tests replay and report on."""

import json

import pytest

from harness import PROTO_HEADER, Sidecar, eventually, toolcar, write_folder

PROTO = (
    PROTO_HEADER
    + """
service Shop {
  // Finds <script>document.title = 'run'</script> & [bold]orders.
  rpc Find(FindRequest) returns (Found) {
    option idempotency_level = NO_SIDE_EFFECTS;
    option (toolcar.v1.tool) = {timeout: {seconds: 30}, name: "<img/src=x>"};
  }
  rpc Pay(PayRequest) returns (Found) { option (toolcar.v1.tool).timeout = {seconds: 30}; }
}
message FindRequest {
  // The <b>query</b>.
  string query = 1 [(buf.validate.field).string.max_len = 20];
  int32 limit = 2 [(buf.validate.field).int32.lte = 100, (toolcar.v1.field).safe_to_record = true];
  string user = 3 [
    (buf.validate.field).string.pattern = "^u_[0-9]+$",
    (toolcar.v1.field).from_context = "context.user"
  ];
}
message PayRequest { int64 cents = 1 [(buf.validate.field).int64.gte = 1]; }
message Found { string text = 1; }
"""
)
HANDLERS = """
from pathlib import Path
from toolcar import tool

@tool
def find(query, limit, user):
    return "found"

@tool
def pay(cents):
    with Path("paid").open("a") as ledger:
        ledger.write("x")
    return "paid"
"""


class Shop:
    def __init__(self, root):
        self.root, self.live = root, root / "live.jsonl"
        with Sidecar(self.folder("live"), "--record", self.live) as sidecar:
            for n in range(1, 23):
                arguments = {"query": "q" * n, "limit": 4 * n}
                sidecar.call("<img/src=x>", arguments, context={"user": "u_4711"})
            sidecar.call("pay", '{"cents": 250,}')
            sidecar.call("pay", '{"cents": 25')
            eventually(lambda: self.live.read_bytes().count(b'"type":"call"') == 24, 60)
            assert sidecar.stop() == 0
        self.before = self.replay("before")

    def folder(self, name, edits=()):
        files = {"shop.proto": PROTO, "handlers.py": HANDLERS}
        for old, new in edits:
            files = {path: text.replace(old, new) for path, text in files.items()}
        return write_folder(self.root / name, files)

    def replay(self, name, *flags, edits=()):
        out = self.root / f"{name}.jsonl"
        done = toolcar("replay", self.live, self.folder(name, edits), "--out", out, *flags)
        assert done.returncode == 0, done.stderr
        return out


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def calls_in():
    def read(path):
        lines = map(json.loads, path.read_bytes().split(b"\n")[:-1])
        return [line for line in lines if line["type"] == "call"]

    return read
