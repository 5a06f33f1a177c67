import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_reflection.v1alpha import reflection

from certificates import Authority
from harness import PROTO_HEADER, Sidecar, eventually, toolcar, typed_rpc, write_folder
from toolcar.contracts.proto.compiler import compile_protos

CONTRACT = (
    PROTO_HEADER
    + """
service Shop {
  rpc Look(Request) returns (Reply) {
    option idempotency_level = NO_SIDE_EFFECTS;
    option (toolcar.v1.tool).timeout = {seconds: 20};
  }
  rpc Pay(Request) returns (Reply) { option (toolcar.v1.tool).timeout = {seconds: 20}; }
}
message Request { string text = 1 [(buf.validate.field).string.min_len = 1]; int64 times = 2; }
message Reply { string text = 1; int64 zero = 2; SECRET }
enum Reason {
  REASON_UNSPECIFIED = 0;
  // The shop is shut.
  SHUT = 1;
}
"""
)
SERVED = CONTRACT.replace("SECRET", "string secret = 3;")
SERVED += "service Admin { rpc Wipe(Request) returns (Reply); }"


class Shop:
    def __init__(self, address, credentials=None, *, reflects=True):
        pool = descriptor_pool.DescriptorPool()
        files = compile_protos({"shop.proto": SERVED.encode()})[0]
        for file in descriptor_pb2.FileDescriptorSet.FromString(files).file:
            pool.Add(file)
        request, self._reply = (
            message_factory.GetMessageClass(pool.FindMessageTypeByName(f"test.v1.{name}"))
            for name in ("Request", "Reply")
        )
        handler = grpc.unary_unary_rpc_method_handler(
            self._answer, request.FromString, self._reply.SerializeToString
        )
        shop = grpc.method_handlers_generic_handler(
            "test.v1.Shop", {"Look": handler, "Pay": handler}
        )
        self.server = grpc.server(ThreadPoolExecutor(4), [shop])
        if reflects:
            services = ["test.v1.Shop", "test.v1.Admin"]
            reflection.enable_server_reflection(services, self.server, pool)
        if credentials:
            address = f"127.0.0.1:{self.server.add_secure_port(address, credentials)}"
        else:
            self.server.add_insecure_port(address)
        self.server.start()
        self.address, self.stopped = address, threading.Event()

    def _answer(self, request, context):
        self.metadata, self.remaining = (
            dict(context.invocation_metadata()),
            context.time_remaining(),
        )
        if request.text in grpc.StatusCode.__members__:
            context.abort(grpc.StatusCode[request.text], "SHUT" if request.times else "hush")
        if request.text == "hang" and context.add_callback(self.stopped.set):
            self.stopped.wait(30)
        return self._reply(text=request.text * max(request.times, 1), secret="hush")


def config(address, services='"test.v1.Shop"'):
    table = f'[upstreams.shop]\nkind = "grpc"\naddress = "{address}"\nservices = [{services}]\n'
    return table + 'metadata = {Authorization = "Bearer t"}\n'


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(f"unix:{tmp_path_factory.mktemp('s')}/s")
    yield shop
    shop.server.stop(0)


@pytest.fixture(scope="module")
def sidecar(shop, tmp_path_factory):
    files = {"shop.proto": CONTRACT.replace("SECRET", ""), "toolcar.toml": config(shop.address)}
    folder = write_folder(tmp_path_factory.mktemp("grpc"), files)
    with Sidecar(folder, "--max-result-bytes", 100_000) as sidecar:
        yield sidecar


def test_the_folder_s_contract_validates_and_allowlists(sidecar, shop):
    assert sidecar.call("look", {"text": "名", "times": 2}).value == {"text": "名名", "zero": 0}
    assert shop.metadata["authorization"] == "Bearer t"
    assert sidecar.call("look", {"text": "", "times": 1}).error.code.name == "INVALID_ARGUMENTS"
    assert typed_rpc(sidecar, "test.v1.Shop/Look", {"text": "a"}) == {"text": "a"}


def test_long_replies(sidecar):
    reply = typed_rpc(sidecar, "test.v1.Shop/Look", {"text": "a" * 40_000, "times": 2})
    assert len(reply["text"]) == 80_000
    assert sidecar.call("look", {"text": "a", "times": 200_000}).error.code.name == "INVALID_OUTPUT"


@pytest.mark.parametrize(
    ("status", "code", "execution"),
    [
        ("UNAVAILABLE", "UPSTREAM_UNAVAILABLE", "UNKNOWN"),
        ("INTERNAL", "EXECUTION_FAILED", "UNKNOWN"),
        ("NOT_FOUND", "RESOURCE_NOT_FOUND", "FINISHED"),
        ("INVALID_ARGUMENT", "INVALID_ARGUMENTS", "FINISHED"),
        ("RESOURCE_EXHAUSTED", "RATE_LIMITED", "UNKNOWN"),
    ],
)
def test_statuses_lose_their_text(sidecar, status, code, execution):
    outcome = sidecar.call("pay", {"text": status, "times": 0})
    assert outcome.error.code.name == code
    assert outcome.error.execution.name == f"EXECUTION_{execution}"
    assert "hush" not in outcome.content + str(sidecar.logged(outcome.error))


def test_a_status_may_name_a_reason_of_the_contract(sidecar):
    error = sidecar.call("pay", {"text": "FAILED_PRECONDITION", "times": 1}).error
    assert (error.code.name, error.reason, error.message) == (
        "REJECTED",
        "SHUT",
        "The shop is shut.",
    )


def test_the_deadline_is_passed_on(sidecar, shop):
    error = sidecar.call("pay", {"text": "hang", "times": 0}, timeout=1).error
    assert (error.code.name, error.execution.name) == ("DEADLINE_EXCEEDED", "EXECUTION_UNKNOWN")
    assert shop.stopped.wait(10)
    assert shop.remaining < 1.1


def test_cancellation_is_passed_on(sidecar, shop):
    shop.stopped.clear()
    shop.remaining = None
    with grpc.insecure_channel(sidecar.address) as channel:
        pending = channel.unary_unary("/test.v1.Shop/Look").future(b"\n\x04hang")
        eventually(lambda: shop.remaining)
        pending.cancel()
        assert shop.stopped.wait(10)  # well before the tool's deadline


def test_a_late_server_is_picked_up_and_kept_through_an_outage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("l")
    address = f"unix:{folder}/s"
    write_folder(folder, {"toolcar.toml": config(address) + "[tools.pay]\ntimeout = 30"})
    with Sidecar(folder) as sidecar:
        assert sidecar.call("pay", {"text": "a"}).error.code.name == "TOOL_NOT_FOUND"
        shop = Shop(address)
        eventually(lambda: sidecar.call("pay", {"text": "a"}).ok)
        assert sidecar.call("wipe", {"text": "a"}).error.code.name == "TOOL_NOT_FOUND"
        assert sidecar.call("pay", {"text": ""}).error.code.name == "INVALID_ARGUMENTS"

        shop.server.stop(0).wait()
        reloads = len(eventually(lambda: sidecar.events("reloaded")))
        sidecar.process.send_signal(signal.SIGHUP)
        eventually(lambda: len(sidecar.events("reloaded")) > reloads)
        error = sidecar.call("pay", {"text": "a"}).error
        assert error.code.name == "UPSTREAM_UNAVAILABLE"
        assert error.execution.name == "EXECUTION_NOT_STARTED"
        shop = Shop(address)
        eventually(lambda: sidecar.call("look", {"text": "a"}).ok)
        shop.server.stop(0)


def test_mutual_tls_one_method_and_the_trace_context(tmp_path):
    authority = Authority(tmp_path)
    own, _ = authority.issue("server"), authority.issue("client")
    pairs = [(own.key.read_bytes(), own.cert.read_bytes())]
    shop = Shop(
        "127.0.0.1:0", grpc.ssl_server_credentials(pairs, authority.cert.read_bytes(), True)
    )
    files = 'ca_file = "test-ca.pem"\ncert_file = "client.crt"\nkey_file = "client.key"'
    write_folder(tmp_path, {"toolcar.toml": config(shop.address, '"test.v1.Shop/Look"') + files})
    with Sidecar(tmp_path) as sidecar:
        eventually(lambda: sidecar.call("look", {"text": "a"}).ok)
        assert sidecar.call("pay", {"text": "a"}).error.code.name == "TOOL_NOT_FOUND"
        trace = [("traceparent", f"00-{'a' * 32}-{'b' * 16}-01")]
        typed_rpc(sidecar, "test.v1.Shop/Look", {"text": "a"}, trace)
        assert "a" * 32 in shop.metadata["traceparent"]
    shop.server.stop(0)


def test_a_server_that_never_speaks_gets_no_request(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        table = config(f"127.0.0.1:{mute.getsockname()[1]}")
        files = {"shop.proto": CONTRACT.replace("SECRET", ""), "toolcar.toml": table}
        with Sidecar(write_folder(tmp_path, files)) as sidecar:
            error = sidecar.call("pay", {"text": "a", "times": 1}, timeout=1).error
    assert error.code.name == "UPSTREAM_UNAVAILABLE"
    assert error.execution.name == "EXECUTION_NOT_STARTED"


def test_a_server_without_reflection_needs_the_contract(tmp_path_factory, mistakes_in):
    shop = Shop(f"unix:{tmp_path_factory.mktemp('n')}/s", reflects=False)
    report = mistakes_in({"toolcar.toml": config(shop.address)})
    shop.server.stop(0)
    assert "toolcar.toml:4: the server has no reflection" in report


def test_a_misspelt_service_stops_start_up(shop, mistakes_in):
    report = mistakes_in({"toolcar.toml": config(shop.address, '"test.v1.Shops"')})
    assert "toolcar.toml:4: the server has no service `test.v1.Shops`" in report


def test_a_tool_that_does_not_fit_never_runs_and_fails_the_check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    address = f"unix:{folder}/s"
    contract = CONTRACT.replace("SECRET", "").replace("int64 times", "double times")
    write_folder(folder, {"shop.proto": contract, "toolcar.toml": config(address)})
    assert toolcar("check", folder).returncode == 0

    def pay():
        return sidecar.call("pay", {"text": "a", "times": 2})

    with Sidecar(folder) as sidecar:
        shop = Shop(address)
        error = eventually(lambda: (e := pay().error).code.name == "EXECUTION_FAILED" and e)
        assert error.execution.name == "EXECUTION_NOT_STARTED"
        assert not hasattr(shop, "metadata")
        report = "has `double times = 2`, but the upstream has `int64 times = 2`"
        assert report in str(sidecar.logged(error))
        done = toolcar("check", folder)
        assert done.returncode == 1 and report in done.stdout

        # Each connection is judged anew, and without reflection there is nothing to compare.
        shop.server.stop(0).wait()
        shop = Shop(address, reflects=False)
        eventually(lambda: pay().ok, 30)
        shop.server.stop(0)


def test_an_rpc_that_services_leaves_out_names_that_remedy(mistakes_in):
    table = config("unix:absent", '"test.v1.Shop/Look"')
    report = mistakes_in({"shop.proto": CONTRACT.replace("SECRET", ""), "toolcar.toml": table})
    assert 'add "test.v1.Shop/Pay" to its `services`' in report
