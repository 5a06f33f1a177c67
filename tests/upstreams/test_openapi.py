import gzip
import json
import signal
import threading
from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Sidecar, eventually, write_folder
from toolcar.contracts.openapi.plans import Style
from toolcar.contracts.openapi.yaml_text import parse_yaml
from toolcar.executors.openapi import styles
from toolcar.executors.openapi.credentials import Scrubber, credentials_in

KEY = "key-0123456789"
SPEC = """
openapi: 3.0.3
paths:
  /nodes/{id}:
    parameters:
      - {name: id, in: path, schema: {type: string}}
      - {name: api_key, in: query, required: true, schema: {type: string}}
    get:
      operationId: getNode
      parameters:
        - {name: q, in: query, schema: {type: string}}
        - {name: country, in: query, schema: {type: string, enum: [NO, 2020-01-01]}}
        - {name: filter, in: query, schema: {type: object}}
        - {name: X-Note, in: header, schema: {type: string}}
      responses: &node
        200: {content: {application/json: {schema: {$ref: "parts/node.yaml#/Node"}}}}
    put:
      operationId: putNode
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "parts/node.yaml#/Node"}}}
      responses: *node
  /nodes/{id}/secrets: {}
  /files:
    post:
      operationId: upload
      parameters: [{name: tenant, in: query, schema: {type: string}}]
      requestBody:
        content:
          multipart/form-data:
            schema: {properties: {file: {type: string, format: binary}}}
      responses: {200: {content: {text/plain: {}}}}
    put:
      requestBody: {content: {application/xml: {schema: {type: object}}}}
    patch:
      parameters: [{$ref: "#/nowhere"}]
    delete:
      parameters: [7]
"""
NODE = """
Node:
  allOf:
    - {type: object, required: [uid], properties: {uid: {type: string, readOnly: true}}}
    - required: [name]
      properties:
        name: {type: string}
        password: {type: string, writeOnly: true}
        children: {type: array, items: {$ref: "#/Node"}}
        pet:
          nullable: true
          oneOf:
            - {type: object, required: [purrs], properties: {purrs: {type: boolean}}}
            - {type: object, required: [barks], properties: {barks: {type: boolean}}}
"""
FILES = {"api.yaml": "\ufeff" + SPEC.replace("\n", "\r\n"), "parts/node.yaml": NODE}
TABLE = '[upstreams.api]\nkind = "openapi"\nspec = "api.yaml"\nbase_url = "{}/v1/"\n'


@pytest.fixture(scope="module")
def api(web, tmp_path_factory):
    config = TABLE.format(web.url) + (
        'operations = ["*"]\nquery = {api_key = "${API_KEY}"}\n'
        'from_context = {tenant = "context.tenant"}\n'
    )
    config += "".join(
        f"[tools.{name}]\ntimeout = 20\n" for name in ("get_node", "put_node", "upload")
    )
    folder = write_folder(tmp_path_factory.mktemp("api"), FILES | {"toolcar.toml": config})
    with Sidecar(folder, "--max-result-bytes", 200_000, env={"API_KEY": KEY}) as sidecar:
        yield sidecar


@pytest.fixture(autouse=True)
def afresh(web, api):
    web.answer = 204, b"", {}
    assert api.call("get_node", {"id": "a"}).ok  # so that no breaker opens
    assert api.call("put_node", {"id": "a", "name": "a"}).ok
    web.seen.clear()


def test_what_cannot_be_supported_is_skipped_with_its_reason(api):
    reasons = {line["operation"]: line["reason"] for line in api.events("operation skipped")}
    assert reasons.keys() == {"PUT /files", "PATCH /files", "DELETE /files"}
    assert "application/xml" in reasons["PUT /files"]
    assert "#/nowhere" in reasons["PATCH /files"]


def test_an_argument_stays_one_value_on_a_kept_connection(api, web):
    arguments = {"id": "../admin?x#y", "q": "a&b=c", "country": "NO", "X-Note": "hi"}
    for _ in range(2):
        assert api.call("get_node", arguments).value == {"http_status": 204}
    first, second = web.seen
    assert first.target == f"/v1/nodes/..%2Fadmin%3Fx%23y?q=a%26b%3Dc&country=NO&api_key={KEY}"
    assert first.headers["X-Note"] == "hi"
    assert first.peer == second.peer


@pytest.mark.parametrize(
    "arguments",
    [
        {"id": ".."},
        {"id": ""},
        {"id": "../"},
        {"id": "7/secrets"},
        {"id": "7//Secrets/"},
        {"id": "..\\files"},
        {"id": "a/../7"},
        {"id": "../../v2/nodes"},
        {"X-Note": "a\r\nb: c"},
        {"api_key": "x"},
        {"filter": {"api_key": 1}},
    ],
)
def test_an_argument_that_would_be_more_than_a_value_is_refused(api, web, arguments):
    assert api.call("get_node", {"id": "a"} | arguments).error.code.name == "INVALID_ARGUMENTS"
    assert not web.seen


@pytest.mark.parametrize("name", ["docs/", "/readme", "a/b"])
def test_a_slash_that_leads_nowhere_else_is_sent(api, web, name):
    assert api.call("get_node", {"id": name}).ok
    assert web.seen[0].target.startswith(f"/v1/nodes/{name.replace('/', '%2F')}?")


def test_a_slash_that_looks_like_a_detour_can_be_allowed(api, web, tmp_path):
    assert "allow_slashes" in api.logged(api.call("get_node", {"id": "a/secrets"}).error)["hint"]
    config = TABLE.format(web.url) + 'allow_slashes = ["id"]\nquery = {api_key = 7}'
    with Sidecar(write_folder(tmp_path, FILES | {"toolcar.toml": config})) as sidecar:
        assert sidecar.call("get_node", {"id": "group/secrets"}).ok
        assert not sidecar.call("get_node", {"id": "a/../../files"}).ok
    assert [request.target for request in web.seen] == ["/v1/nodes/group%2Fsecrets?api_key=7"]


def test_output_fields_never_widen_a_record_that_the_spec_declares(web, tmp_path):
    config = TABLE.format(web.url) + '[tools.get_node]\noutput_fields = ["children", "pet"]'
    child = {"name": "a", "password": "hush", "other": "hush"}
    reply = {"name": "b", "children": [child], "pet": {"purrs": True, "chip": "hush"}}
    web.answer = 200, json.dumps(reply).encode(), {}
    with Sidecar(write_folder(tmp_path, FILES | {"toolcar.toml": config})) as sidecar:
        outcome = sidecar.call("get_node", {"id": "a", "api_key": "k"})
    assert outcome.value == {"children": [{"name": "a"}], "pet": {"purrs": True}}


def test_an_operation_with_a_supplied_name_only_deep_in_its_body_is_skipped(web, tmp_path):
    supplied = 'from_context = {purrs = "context.a", q = "context.b"}\noperations = ["*Node"]'
    spec = SPEC.replace("name: country", "name: purrs")
    files = FILES | {"api.yaml": spec, "toolcar.toml": TABLE.format(web.url) + supplied}
    with Sidecar(write_folder(tmp_path, files)) as sidecar:
        (skipped,) = sidecar.events("operation skipped")
    assert skipped["operation"] == "PUT /nodes/{id}" and "`purrs` is inside" in skipped["reason"]


@pytest.mark.parametrize(
    ("name", "spec", "problem"),
    [
        (
            "api.yaml",
            SPEC.replace("/files:", "/nodes/{id}:"),
            "api.yaml:23: not YAML: `/nodes/{id}`",
        ),
        ("api.json", '{"openapi": "3.0.3", "paths": {"/a": {}, "/a": {}}}', 'duplicate key "/a"'),
    ],
)
def test_a_repeated_key_is_a_mistake(mistakes_in, name, spec, problem):
    config = TABLE.format("http://127.0.0.1:1").replace("api.yaml", name)
    assert problem in mistakes_in({name: spec, "toolcar.toml": config})


def test_a_merge_may_override_a_key():
    text = "deep: {a: &a {x: 1}, b: &b {<<: *a, x: 2}}\nc: {<<: *b, y: 3}"
    assert parse_yaml("", text) == {"deep": {"a": {"x": 1}, "b": {"x": 2}}, "c": {"x": 2, "y": 3}}


@pytest.mark.parametrize("comma", ["", ","])
def test_no_digit_is_lost_in_either_direction(api, web, comma):
    number = "12345678901234567.89"
    web.answer = 200, b'{"uid": %s}' % number.encode(), {}
    outcome = api.call("get_node", f'{{"id": "a", "filter": {{"n": {number}, "m": 2}}{comma}}}')
    assert f"?n={number}&m=2&" in web.seen[0].target
    assert outcome.content == f'{{"uid":{number}}}'
    assert api.call(
        "put_node", f'{{"id": "a", "name": "", "pet": {{"purrs": true, "kg": {number}}}}}'
    ).ok
    assert number.encode() in web.seen[1].body


@pytest.mark.parametrize(
    ("more", "noted"),
    [
        ({"errors": [{"message": "hush"}]}, True),
        ({"success": False}, True),
        ({"error": None, "errors": [], "ok": True}, False),
        ({"errors": 3}, False),
    ],
)
def test_an_undeclared_error_beside_data_is_noted(api, web, more, noted):
    web.answer = 200, json.dumps({"name": "a"} | more).encode(), {}
    outcome = api.call("get_node", {"id": "a"})
    assert outcome.value["name"] == "a" and "hush" not in outcome.content
    assert ("withheld_error" in outcome.value) == noted


def test_a_recursive_body(api, web):
    node = {"name": "a", "pet": None, "children": [{"name": "b" * 9000, "pet": {"barks": True}}]}
    assert api.call("put_node", {"id": "1", **node}).ok
    assert json.loads(web.seen[0].body) == node
    error = api.call("put_node", {"id": "1", "name": "a", "children": [{}]}).error
    assert [each.field for each in error.violations] == ["children[0].name"]


def test_a_file_a_hidden_parameter_and_a_text_reply(api, web):
    web.answer = 200, "café".encode("latin-1"), {"Content-Type": "text/plain; charset=latin-1"}
    assert api.call("upload", {"file": "AP8="}, context={"tenant": "t"}).value == "café"
    assert web.seen[0].target.startswith("/v1/files?tenant=t&")
    assert b"\r\n\r\n\x00\xff\r\n--" in web.seen[0].body
    assert api.call("upload", {}).error.code.name == "MISSING_CONTEXT"


@pytest.mark.parametrize("padding", [0, 100_000])
def test_the_schema_is_an_allowlist_and_no_more(api, web, padding):
    child = {"name": f"/next?api_key={KEY}", "pet": {"purrs": 1, "chip": 2}, "uid": {"a": 1}}
    reply = {"name": None, "password": "p", "children": [child], "other": "x" * padding}
    web.answer = 200, gzip.compress(json.dumps(reply).encode()), {"Content-Encoding": "gzip"}
    shown = {"name": "/next?api_key=[credential]", "pet": {"purrs": 1}, "uid": "[withheld object]"}
    assert api.call("get_node", {"id": "a"}).value == {"name": None, "children": [shown]}


def test_a_withheld_object_differs_from_an_empty_one(api, web):
    web.answer = 200, b'{"uid": {}, "pet": {"chip": 1}, "children": [{}, {"error": 1}]}', {}
    withheld = "[withheld object]"
    for _ in range(2):
        value = api.call("get_node", {"id": "a"}).value
        assert value == {"uid": {}, "pet": withheld, "children": [{}, withheld]}
    (line,) = eventually(lambda: api.events("part of a reply was withheld"))
    assert line["tool"] == "get_node"
    web.answer = 200, b"{}", {}
    assert api.call("get_node", {"id": "a"}).value == {}


@pytest.mark.parametrize(
    ("name", "setting", "reply", "shown"),
    [
        ("api_key", "cat", {"cat": ["cat", "a cat"]}, {"cat": ["[credential]", "a cat"]}),
        ("api_key", "7", ["?page=7&api_key=7", 7], ["?page=7&api_key=[credential]", 7]),
        ("Authorization", "Bearer cat", "Bearer cat, cats", "Bearer [credential], cats"),
        ("X-Token", "s3cret", "bad s3cret, s3crets", "bad [credential], s3crets"),
        ("password", "271828", [271828, 2718281], ["[credential]", 2718281]),
        ("Cookie", "sid=abc; theme=dark", ["abc", "dark"], ["[credential]", "dark"]),
        ("sort_key", "name", "name", "name"),
    ],
)
def test_a_short_credential_is_taken_out_and_ordinary_text_is_not(name, setting, reply, shown):
    scrubber = Scrubber(credentials_in([(name, setting)], {}, set()))
    written = json.dumps(reply).encode()
    assert (scrubber.scrub(reply) if scrubber.may_be_in(written) else reply) == shown


@pytest.mark.parametrize(
    ("status", "body", "headers", "code"),
    [
        (404, b"hush", {}, "RESOURCE_NOT_FOUND"),
        (400, b"hush", {}, "INVALID_ARGUMENTS"),
        (422, b"hush", {}, "INVALID_ARGUMENTS"),
        (429, b"hush", {"Retry-After": "70"}, "RATE_LIMITED"),
        (500, b"hush", {}, "EXECUTION_FAILED"),
        (503, b"hush", {}, "UPSTREAM_UNAVAILABLE"),
        (401, b"hush", {}, "EXECUTION_FAILED"),
        (403, b"hush", {}, "PERMISSION_DENIED"),
        (307, b"hush", {"Location": "/elsewhere"}, "EXECUTION_FAILED"),
        (200, b"<html>hush", {"Content-Type": "text/html"}, "INVALID_OUTPUT"),
        (200, b'"hush"', {}, "INVALID_OUTPUT"),
        (200, b'{"children": [], "name": null, "error": "hush"}', {}, "INVALID_OUTPUT"),
        (200, b'{"ok": false, "error": "hush"}', {}, "INVALID_OUTPUT"),
        (
            200,
            gzip.compress(b" " * 300_000, mtime=0),
            {"Content-Encoding": "gzip"},
            "INVALID_OUTPUT",
        ),
    ],
    ids=lambda value: str(value)[:18],
)
def test_replies_become_typed_errors(api, web, status, body, headers, code):
    web.answer = status, body, headers
    outcome = api.call("get_node", {"id": "a"})
    assert outcome.error.code.name == code
    assert "hush" not in outcome.content + str(api.logged(outcome.error))
    assert bool(outcome.error.retry_after) == (status == 429)
    assert all("elsewhere" not in request.target for request in web.seen)


def test_tls_a_rotated_credential_and_no_proxy_for_loopback(secure_web, web, tmp_path):
    config = TABLE.format(secure_web.url) + 'ca_file = "test-ca.pem"\n'
    config += 'headers = {Authorization = "Bearer ${file:token}"}\nquery = {api_key = 7}'
    write_folder(tmp_path, FILES | {"toolcar.toml": config, "token": "old\n"})
    with Sidecar(tmp_path, env={"https_proxy": web.url, "no_proxy": ""}) as sidecar:
        assert sidecar.call("get_node", {"id": "a"}).ok
        write_folder(tmp_path, {"token": "new\n"})
        sidecar.process.send_signal(signal.SIGHUP)
        eventually(lambda: sidecar.events("reloaded"))
        assert sidecar.call("get_node", {"id": "a"}).ok
    assert [r.headers["Authorization"] for r in secure_web.seen] == ["Bearer old", "Bearer new"]
    assert secure_web.seen[0].target.endswith("?api_key=7")


def test_a_deadline_closes_the_request(api, web):
    closed = threading.Event()
    web.answer = lambda handler: handler.rfile.read() or closed.set()
    assert api.call("get_node", {"id": "a"}, timeout=1).error.code.name == "DEADLINE_EXCEEDED"
    assert closed.wait(10)


def test_a_write_whose_connection_is_lost_is_not_sent_again(api, web):
    web.answer = lambda handler: None
    error = api.call("put_node", {"id": "a", "name": "a"}).error
    assert (error.code.name, error.execution.name) == ("UPSTREAM_UNAVAILABLE", "EXECUTION_UNKNOWN")
    assert len(web.seen) == 1


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ('operations = ["getNodes"]', "toolcar.toml:5: api.yaml has no operation `getNodes`"),
        ('[tools.get_node]\noutput_fields = ["children[].nmae"]', "Did you mean `name`?"),
        ('allow_slashes = ["idd"]', "no tool of this upstream takes `idd`"),
        ('query = {key = "${KEY:-hush}"}', "toolcar.toml:5: write ${NAME} or"),
        ('prefix = "my api"', "toolcar.toml:5: write a plain word"),
        ('headers = {Authorization = "Bearer $PATH"}', "toolcar.toml:5: for the variable, write"),
        ("[tools.put_node]\ntimeout = 1", "there is no tool `put_node`"),
    ],
)
def test_a_typo_stops_start_up(mistakes_in, web, more, words):
    assert words in mistakes_in(FILES | {"toolcar.toml": TABLE.format(web.url) + more})


def test_a_server_variable_in_base_url_stops_start_up(mistakes_in, web):
    config = TABLE.format(web.url + "/{region}")
    assert "toolcar.toml:4: put a value" in mistakes_in(FILES | {"toolcar.toml": config})


@pytest.mark.parametrize(
    ("style", "explode", "of_list", "of_object"),
    [
        ("simple", False, "a,b", "R,1,G,2"),
        ("simple", True, "a,b", "R=1,G=2"),
        ("label", False, ".a,b", ".R,1,G,2"),
        ("label", True, ".a.b", ".R=1.G=2"),
        ("matrix", False, ";c=a,b", ";c=R,1,G,2"),
        ("matrix", True, ";c=a;c=b", ";R=1;G=2"),
        ("form", False, "c=a,b", "c=R,1,G,2"),
        ("form", True, "c=a&c=b", "R=1&G=2"),
        ("spaceDelimited", False, "c=a%20b", "c=R%201%20G%202"),
        ("pipeDelimited", False, "c=a%7Cb", "c=R%7C1%7CG%7C2"),
        ("deepObject", True, "c%5B0%5D=a&c%5B1%5D=b", "c%5BR%5D=1&c%5BG%5D=2"),
    ],
)
def test_styles(style, explode, of_list, of_object):
    def write(value):
        if style in ("simple", "label", "matrix"):
            return styles.in_path("c", value, Style(style, explode))
        return "&".join(map("=".join, styles.in_query("c", value, Style(style, explode))))

    assert (write(["a", "b"]), write({"R": 1, "G": 2.0})) == (of_list, of_object)


@settings(derandomize=True, deadline=None)
@given(st.text(), st.booleans())
def test_any_text_comes_back_as_itself(text, reserved):
    query = "&".join(map("=".join, styles.in_query("q", text, Style("form", True, reserved))))
    assert parse_qsl(query, keep_blank_values=True) == [("q", text)]
    segment = styles.in_path("p", text, Style("simple", False))
    assert unquote(segment) == text
    assert not set(segment) & set("/?#;\\")
