"""The examples of docs/access.md and some harder contracts, behind a real sidecar."""

import json

import grpc
import pytest

from harness import PROTO_HEADER, Sidecar, toolcar, write_folder
from toolcar_client import Call, Client, ToolError

TOKEN = "bot-token"
USER = {"user": "7"}
FORMATS = ["openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp", "json-schema"]
HARDER = {
    "harder.proto": PROTO_HEADER
    + """
        service Harder { rpc RenamedOrder(Renamed) returns (Found); }
        message Renamed {
          string order_key = 1;
          optional string tenant_id = 2 [
            json_name = "org", (toolcar.v1.field).from_context = "claims.tenant"];
          int64 user_id = 3 [
            (buf.validate.field).int64.gt = 0, (toolcar.v1.field).from_context = "context.user"];
        }
        message Found { string path = 1; }
    """,
    "harder.py": """
        from typing import Annotated
        from pydantic import AliasChoices, BaseModel, ConfigDict, Field
        from toolcar import FromContext, tool

        @tool
        def renamed_order(order_key: str, tenant_id: str | None, user_id: int) -> str:
            return f"{tenant_id}/{user_id}/{order_key}"

        class Aliased(BaseModel):
            model_config = ConfigDict(populate_by_name=True, extra="allow")
            order_key: str
            tenant_id: Annotated[str | None, FromContext("claims.tenant")] = Field(
                None, validation_alias=AliasChoices("tenantId", "org"))
            user_id: Annotated[int, Field(gt=0, alias="userId"), FromContext("context.user")]

        @tool
        def aliased_order(order: Aliased) -> str:
            return f"{order.tenant_id}/{order.user_id}/{order.order_key}"
    """,
}
ORDERS = ["find_order", "track_order", "renamed_order", "aliased_order"]
# FindOrderRequest's fields on the wire.
ORDER_KEY, TENANT_ID, USER_ID = b"\x0a\x01k", b"\x12\x05other", b"\x18\x09"


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory, documented):
    callers = documented["toml"] + '[callers.bare]\ntokens = ["bare"]\n'
    callers += '[callers.unclaimed]\ntokens = ["unclaimed"]\nscopes = ["orders:read"]'
    files = {"shop.proto": documented["proto"], "shop.py": documented["python"], "callers": callers}
    folder = write_folder(tmp_path_factory.mktemp("tools"), files | HARDER)
    with Sidecar(folder, "--tokens-file", folder / "callers") as running:
        yield running


@pytest.fixture(scope="module")
def client(sidecar):
    with Client(sidecar.address, token=TOKEN) as connected:
        yield connected


def path_in(outcome):
    return outcome.value["path"] if isinstance(outcome.value, dict) else outcome.value


def typed(sidecar, request, rpc="shop.v1.Orders/FindOrder", token=TOKEN, context=USER):
    """The response's one string, or the error's code."""
    metadata = {"authorization": f"Bearer {token}"}
    metadata["toolcar-context-bin"] = json.dumps(context).encode()
    with grpc.insecure_channel(sidecar.address) as channel:
        try:
            return channel.unary_unary(f"/{rpc}")(request, metadata=[*metadata.items()])[
                2:
            ].decode()
        except grpc.RpcError as error:
            return (ToolError.from_rpc_error(error).code if token != "wrong" else error.code()).name


@pytest.mark.parametrize("format", FORMATS)
def test_no_exported_schema_has_them(client, format):
    text = json.dumps(client.list_tools(format).definitions)
    assert text.count("order_key") >= len(ORDERS)
    assert [
        word for word in ("tenant", "user_id", "userId", '"org"', "claims") if word in text
    ] == []


@pytest.mark.parametrize("name", ORDERS)
def test_each_is_filled_from_its_own_source_only(client, name):
    context = USER | {"tenant": "other", "claims.tenant": "other", "tenant_id": "other"}
    assert path_in(client.call(name, {"order_key": "k"}, context=context)) == "acme/7/k"


@pytest.mark.parametrize("name", ORDERS)
@pytest.mark.parametrize(
    "text",
    [
        *(
            json.dumps({"order_key": "k", key: "9"})
            for key in [
                *("tenant_id", "tenantId", "TenantID", "tenant-id", "TENANT_ID", "org"),
                *("user_id", "userId"),
            ]
        ),
        '{"order_key": "k", "tenant\\u005fid": "9"}',
        '{"order_key": "k", "tenantId": "9", "tenantId": "9"}',
        "```json\n{order_key: 'k', tenantId: '9',}\n```",
        json.dumps({"arguments": {"order_key": "k", "tenantId": "9"}}),
        json.dumps(json.dumps({"order_key": "k", "tenantId": "9"})),
        json.dumps({"order_key": "k" * 20_000, "tenantId": "9"}),
    ],
    ids=lambda text: text[-30:],
)
def test_a_model_cannot_send_them_under_any_spelling(client, name, text):
    outcome = client.call(name, text, context=USER)
    assert not outcome.ok, outcome.content
    assert outcome.error.fault.name == "FAULT_MODEL"
    assert outcome.error.execution.name == "EXECUTION_NOT_STARTED"


@pytest.mark.parametrize("name", ORDERS)
def test_a_null_from_the_model_does_not_blank_them(client, name):
    outcome = client.call(name, {"order_key": "k", "tenantId": None}, context=USER)
    assert not outcome.ok or path_in(outcome) == "acme/7/k"


@pytest.mark.parametrize("name", ORDERS)
def test_a_near_miss_is_not_told_their_names(client, name):
    outcome = client.call(name, {"tenant_idd": "9"}, context=USER)
    assert not outcome.ok
    assert "tenant" not in outcome.content.replace("tenant_idd", "")
    assert "user" not in outcome.content.lower()


@pytest.mark.parametrize(
    ("name", "context"),
    [
        *((name, context) for name in ORDERS for context in ({}, {"user": "marker"})),
        *((name, {"user": "-5"}) for name in ("renamed_order", "aliased_order")),
    ],
)
def test_an_absent_or_unfit_value_is_the_callers_fault(sidecar, client, name, context):
    outcome = client.call(name, {"order_key": "k"}, context=context)
    assert outcome.error.code.name == "MISSING_CONTEXT"
    assert "marker" not in outcome.content + str(sidecar.logged(outcome.error))


@pytest.mark.parametrize("name", ["find_order", "track_order"])
def test_context_cannot_stand_in_for_a_claim(sidecar, name):
    with Client(sidecar.address, token="unclaimed") as client:
        outcome = client.call(name, {"order_key": "k"}, context=USER | {"tenant": "other"})
    assert outcome.error.code.name == "MISSING_CONTEXT"


def test_each_call_of_a_batch_or_turn_has_its_own_context(client):
    calls = [Call(name, {"order_key": "k"}, context={"user": n}) for name in ORDERS for n in "12"]
    assert list(map(path_in, client.batch(calls))) == ["acme/1/k", "acme/2/k"] * len(ORDERS)
    use = {"type": "tool_use", "id": "a", "name": "track_order", "input": {"order_key": "k"}}
    turn = client.run_turn("anthropic", {"stop_reason": "tool_use", "content": [use]}, context=USER)
    assert path_in(turn.outcomes[0]) == "acme/7/k"


def test_a_typed_request_is_filled_and_may_not_set_them(sidecar):
    assert typed(sidecar, ORDER_KEY) == "acme/7/k"
    assert typed(sidecar, ORDER_KEY, context={}) == "MISSING_CONTEXT"
    for extra in (TENANT_ID, USER_ID):
        assert typed(sidecar, ORDER_KEY + extra) == "INVALID_ARGUMENTS"
    present_but_empty = b"\x12\x00"
    renamed = "test.v1.Harder/RenamedOrder"
    assert typed(sidecar, ORDER_KEY + present_but_empty, renamed) == "INVALID_ARGUMENTS"


def test_without_its_scope_a_tool_is_not_listed_suggested_or_run(sidecar):
    with Client(sidecar.address, token="bare") as client:
        for format in FORMATS:
            listed = str(client.list_tools(format)) + str(client.list_tools(format, query="find"))
            assert "renamed_order" in listed
            assert "find_order" not in listed
            assert "track_order" not in listed
        for name in ("find_order", "track_order"):
            assert client.call(name, "{bad").error.code.name == "PERMISSION_DENIED"
        for name in ("find_ordr", "FindOrder", "functions.track_order"):
            error = client.call(name, {"order_key": "k"}, context=USER).error
            assert error.code.name == "TOOL_NOT_FOUND"
            assert not {"find_order", "track_order"} & {*error.suggestions}
    assert typed(sidecar, ORDER_KEY, token="bare") == "PERMISSION_DENIED"
    assert typed(sidecar, ORDER_KEY, token="wrong") == "UNAUTHENTICATED"


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.proto": PROTO_HEADER
            + """
                service S { rpc Act(Outer) returns (Done); }
                message Outer { repeated Inner inner = 1; }
                message Inner { string id = 1 [(toolcar.v1.field).from_context = "claims.sub"]; }
                message Done { string text = 1; }
            """,
            "a.py": "from toolcar import tool\n@tool\ndef act(inner) -> str: ...",
        },
        {
            "a.py": """
                from typing import Annotated
                from toolcar import FromContext, tool
                @tool
                def act(id: Annotated[str, FromContext("claims.sub")] | None = None) -> str: ...
            """
        },
        {
            "a.proto": PROTO_HEADER
            + """
                service S { rpc Act(Who) returns (Done); }
                message Who {
                  oneof who {
                    string me = 1 [(toolcar.v1.field).from_context = "claims.sub"];
                    string other = 2;
                  }
                }
                message Done { string text = 1; }
            """,
            "a.py": "from toolcar import tool\n@tool\ndef act(me, other) -> str: ...",
        },
        {
            "a.py": """
                from typing import Annotated
                from pydantic import AliasChoices, AliasPath, Field
                from toolcar import FromContext, tool
                at = Field(validation_alias=AliasChoices(AliasPath("notes", "id"), "id"))
                @tool
                def act(notes: dict, id: Annotated[str, FromContext("claims.sub"), at]) -> str: ...
            """
        },
    ],
    ids=["nested", "within a union", "in a oneof", "with a path as alias"],
)
def test_a_marker_that_would_not_hide_its_field_stops_start_up(tmp_path, files):
    listed = toolcar("list", "--dir", write_folder(tmp_path, files))
    assert listed.returncode == 1
    assert "from_context" in listed.stderr or "FromContext" in listed.stderr
