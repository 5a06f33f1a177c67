import json
import subprocess

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from grpc_reflection.v1alpha import reflection_pb2
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import PROTO_HEADER, ROOT, Sidecar, eventually, program, write_folder
from toolcar.contracts.proto.compiler import compile_protos
from toolcar.fronts.grpc.reflected_files import imports_of
from toolcar.fronts.grpc.reflected_view import visible_files

# Whatever only the guarded tools use has "secret" in its name or comment.
FILES = {
    "shop.proto": "// Has a secret tool."
    + PROTO_HEADER
    + """
        import "hub.proto";
        // One of these is secret.
        service Shop {
          // Does the secret thing.
          rpc SecretThing(SecretRequest) returns (SecretAnswer) {
            option (toolcar.v1.tool) = {scopes: "secret"};
          }

          // Those above are secret.

          // Looks an item up.
          rpc Look(LookRequest) returns (Holder.Item);
        }
        enum SecretReason { SECRET_UNSPECIFIED = 0; SECRET_SPENT = 1; }
        // A secret request.
        message SecretRequest { Money money = 1; Holder holder = 2; }
        // Holds a secret.
        message Holder {
          message SecretPart {}
          // One item.
          message Item { string name = 1; }
          oneof secret_choice { SecretPart secret_part = 1; }
          map<string, string> secret_labels = 2;
        }
        message LookRequest {
          // What to look for.
          string name = 1 [(buf.validate.field).string.min_len = 1];
          map<string, Money> budgets = 2;
        }
    """,
    "hub.proto": 'syntax = "proto3"; import public "money.proto"; import public "secret.proto";',
    "money.proto": PROTO_HEADER
    + "message SecretCoin {}\n// A sum.\nmessage Money { int32 n = 1; }",
    "secret.proto": PROTO_HEADER
    + """
        service SecretService {
          rpc SecretOther(SecretAnswer) returns (SecretAnswer) {
            option (toolcar.v1.tool) = {scopes: "secret"};
          }
        }
        message SecretAnswer { string text = 1; }
    """,
    "tools.py": """
        from toolcar import tool
        @tool
        def look(name, budgets) -> str: return name
        @tool
        def secret_thing(money, holder) -> str: ...
        @tool
        def secret_other(text) -> str: return text
    """,
    "callers": """
        callers.a = {tokens = ["plain"]}
        callers.b = {tokens = ["all"], scopes = ["secret"]}
    """,
}
GUARDED = [
    {"file_by_filename": "secret.proto"},
    {"all_extension_numbers_of_type": "test.v1.SecretRequest"},
    *(
        {"file_containing_symbol": f"test.v1.{name}"}
        for name in [
            *("Shop.SecretThing", "SecretService", "SecretRequest", "SecretRequest.money"),
            *("Holder.SecretPart", "Holder.secret_labels", "SecretCoin", "SECRET_SPENT"),
        ]
    ),
]


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    folder = write_folder(tmp_path_factory.mktemp("tools"), FILES)
    with Sidecar(folder, "--tokens-file", folder / "callers") as running:
        yield running


def reflect(sidecar, token, *questions, version="v1"):
    with grpc.insecure_channel(sidecar.address) as channel:
        ask = channel.stream_stream(
            f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
            reflection_pb2.ServerReflectionRequest.SerializeToString,
            reflection_pb2.ServerReflectionResponse.FromString,
        )
        requests = (reflection_pb2.ServerReflectionRequest(**each) for each in questions)
        return list(ask(requests, metadata=[("authorization", f"Bearer {token}")]))


def grpcurl(sidecar, token, *words, data="{}"):
    flags = ["-plaintext", "-H", f"authorization: Bearer {token}", "-d", data]
    command = [program("grpcurl"), *flags, sidecar.address, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def pool_of(files, name):
    """Protobuf's own judgement that a file and its imports are whole."""
    pool = descriptor_pool.DescriptorPool()

    def add(each):
        for dependency in files[each].dependency:
            add(dependency)
        pool.Add(files[each])

    add(name)
    return pool


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_every_own_service_is_listed(sidecar, version):
    (answer,) = reflect(sidecar, "plain", {"list_services": ""}, version=version)
    lines = [
        line for path in ROOT.glob("protos/toolcar/v1/*") for line in path.read_text().split("\n")
    ]
    assert {service.name for service in answer.list_services_response.service} == {
        *(f"toolcar.v1.{line.split()[1]}" for line in lines if line.startswith("service ")),
        "grpc.health.v1.Health",
        "grpc.reflection.v1.ServerReflection",
        "grpc.reflection.v1alpha.ServerReflection",
        "test.v1.Shop",
    }


def test_a_guarded_name_is_answered_like_one_that_does_not_exist(sidecar):
    assert not any(
        answer.HasField("error_response") for answer in reflect(sidecar, "all", *GUARDED)
    )
    *refusals, unknown = reflect(sidecar, "plain", *GUARDED, {"file_by_filename": "absent.proto"})
    assert unknown.error_response.error_code == grpc.StatusCode.NOT_FOUND.value[0]
    assert all(answer.error_response == unknown.error_response for answer in refusals)


def test_no_byte_of_a_shared_file_tells_of_a_guarded_tool(sidecar):
    questions = [{"file_by_filename": name} for name in FILES if name.endswith(".proto")]
    sent = [
        file
        for answer in reflect(sidecar, "plain", *questions)
        for file in answer.file_descriptor_response.file_descriptor_proto
        if b"test.v1" in file
    ]
    assert sent
    assert b"secret" not in b"".join(sent).lower()


def test_grpcurl_describes_with_comments_and_calls(sidecar):
    assert "service ServerReflection" in grpcurl(sidecar, "plain", "describe")
    for symbol, comment in {
        "Shop.Look": "Looks an item up.",
        "LookRequest": "What to look for.",
        "Holder.Item": "One item.",
        "Money": "A sum.",
    }.items():
        for token in ("plain", "all"):
            assert comment in grpcurl(sidecar, token, "describe", f"test.v1.{symbol}")
    assert "One of these is secret." in grpcurl(sidecar, "all", "describe", "test.v1.Shop")
    request = '{"name": "a", "budgets": {"b": {"n": 1}}}'
    assert json.loads(grpcurl(sidecar, "plain", "test.v1.Shop/Look", data=request)) == {"name": "a"}


def test_of_a_real_upstream_only_the_served_rpcs_are_shown(sidecar, tmp_path):
    config = f"""
        [upstreams.shop]
        kind = "grpc"
        address = "{sidecar.address}"
        services = ["test.v1.Shop/Look"]
        metadata = {{authorization = "Bearer all"}}
    """
    with Sidecar(write_folder(tmp_path, {"toolcar.toml": config})) as front:
        eventually(lambda: front.client.list_tools().tools)
        described = grpcurl(front, "", "describe")
        assert "Looks an item up." in described
        assert "secret" not in described.lower()
        answer = grpcurl(front, "", "test.v1.Shop/Look", data='{"name": "a"}')
        assert json.loads(answer) == {"name": "a"}


def as_an_upstream_sends(text):
    """Without comments, and with the imports last."""
    files = descriptor_pb2.FileDescriptorSet.FromString(compile_protos({"api.proto": text})[0])
    for file in files.file:
        file.ClearField("source_code_info")
    return descriptor_pb2.FileDescriptorSet(file=files.file[::-1]).SerializeToString()


def test_upstreams_may_share_names_and_have_rpcs_that_are_no_tools():
    sets = [
        as_an_upstream_sends(
            f"""syntax = "proto2"; import "google/protobuf/empty.proto";
            service {name} {{
              rpc Get(Request) returns (google.protobuf.Empty);
              rpc Watch(Request) returns (stream Event);
            }}
            message Event {{}}
            message Request {{ optional string of_{name} = 1; extensions 9; }}
            extend Request {{ optional int32 extra = 9; }}""".encode()
        )
        for name in "AB"
    ]
    files = visible_files(sets, ["A/Get", "B/Get"])
    for name in "AB":
        (home,) = [f.name for f in files.values() if name in [each.name for each in f.service]]
        pool = pool_of(files, home)
        (method,) = pool.FindServiceByName(name).methods
        assert [field.name for field in method.input_type.fields] == [f"of_{name}"]
        assert pool.FindExtensionByName("extra").number == 9
        assert b"Event" not in files[home].SerializeToString()


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    links=st.lists(st.sets(st.integers(0, 5), max_size=2), min_size=6, max_size=6),
    allowed=st.sets(st.integers(0, 5), min_size=1),
)
def test_exactly_what_the_allowed_rpcs_lead_to_is_shown_with_its_own_comment(links, allowed):
    text = 'syntax = "proto3"; service S {'
    text += "".join(f"rpc R{n}(M{n}) returns (M{n});" for n in range(6)) + "}\n"
    for n, targets in enumerate(links):
        text += f"//M{n}\nmessage M{n} {{ {''.join(f'M{t} f{t} = {t + 1};' for t in targets)} }}\n"
    reached = set(allowed)
    for _ in links:
        reached |= {target for n in reached for target in links[n]}

    files = visible_files(
        [compile_protos({"a.proto": text.encode()})[0]], {f"S/R{n}" for n in allowed}
    )
    assert imports_of(files, "a.proto") == ["a.proto"]
    assert len(pool_of(files, "a.proto").FindServiceByName("S").methods) == len(allowed)
    shown = files["a.proto"]
    comments = {
        shown.message_type[at.path[1]].name: at.leading_comments.strip()
        for at in shown.source_code_info.location
        if at.leading_comments
    }
    assert comments == {f"M{n}": f"M{n}" for n in reached}
    assert len(shown.message_type) == len(reached)
