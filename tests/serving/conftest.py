import pytest

from harness import PROTO_HEADER, QUICKSTART, Sidecar, write_folder

CONTRACT = (
    PROTO_HEADER
    + """
service Leaky {
  rpc Fail(FailRequest) returns (Reply) {
    option (toolcar.v1.tool) = {timeout: {seconds: 1} fallback_json: '{"text": "none"}'};
  }
  rpc FailAsync(FailRequest) returns (Reply);
}
message FailRequest {
  string how = 1;
  string secret = 2 [(buf.validate.field).string.max_len = 40];
  map<string, int32> labels = 3 [(buf.validate.field).map.values.int32.gt = 0];
  repeated string many = 4 [(buf.validate.field).repeated.items.string.min_len = 1];
}
message Reply { string text = 1 [(buf.validate.field).string.max_len = 5]; }
"""
)
HANDLERS = """
    import asyncio, threading, time, warnings
    from toolcar import ErrorCode, ToolError, tool

    def explode(secret):
        try:
            {}[secret]
        except KeyError as error:
            raise RuntimeError(f"password={secret}") from error

    @tool
    def fail(how, secret, **_):
        if how == "raise":
            explode(secret)
        if how == "thread":
            thread = threading.Thread(target=explode, args=[secret])
            thread.start()
            thread.join()
        if how == "hang":
            time.sleep(60)
        if how == "decline":
            raise ToolError(ErrorCode.RATE_LIMITED, "Slow down.", retry_after=2)
        if how == "refuse":
            raise ToolError("Sold out.")
        if how == "warn":
            warnings.warn(secret)
        return {"type": {"text": [secret]}, "rule": {"text": secret}}.get(how, "ok")

    @tool
    async def fail_async(how, secret, **_):
        async def stray():
            explode(secret)
        asyncio.create_task(stray())
        asyncio.get_running_loop().call_soon(explode, secret)
        await asyncio.sleep(0.01)
        explode(secret)
"""


@pytest.fixture(scope="session")
def leaky_folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("leaky"), {"a.proto": CONTRACT, "h.py": HANDLERS})


@pytest.fixture(scope="module")
def leaky(leaky_folder):
    with Sidecar(leaky_folder) as sidecar:
        yield sidecar


@pytest.fixture(scope="session")
def quickstart():
    with Sidecar(QUICKSTART) as sidecar:
        yield sidecar
