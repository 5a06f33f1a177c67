"""The ways in which real specs describe their data."""

import json

import pytest

from harness import Sidecar, write_folder

SPEC = """
openapi: 3.1.0
paths:
  x-note: {}
  no-slash: {get: {}}
  /pets:
    post:
      operationId: addPet
      requestBody: {content: &pet {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
      responses:
        200: {content: *pet}
        201: {description: Created.}
        202: {content: {application/json: {schema: {type: object}}}}
  /cat:
    get:
      responses: {200: {content: {application/json: {schema: {$ref: "#/components/schemas/Cat"}}}}}
  /shapes:
    put:
      requestBody:
        content: &shapes
          application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Shape"}}}
      responses: {200: {content: *shapes}}
  /users/{id}:
    put:
      operationId: putUser
      parameters:
        - {name: id, in: query, schema: {type: [integer, null]}}
        - {name: v, in: query, schema: {type: string, enum: [1.0, true]}}
        - {name: prefs, in: cookie, schema: {type: object}}
        - {name: X-Data, in: header, content: {application/json: {schema: {type: object}}}}
        - {name: access_token, in: query, schema: {type: string}}
        - {name: author, in: query, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema:
              properties:
                id: {type: string}
                boss: {allOf: [{$ref: "#/components/schemas/User"}, {required: [uid, name]}]}
      responses:
        200:
          content:
            application/json:
              schema:
                properties:
                  boss: {anyOf: [{$ref: "#/components/schemas/User"}, {type: null}]}
                  aide:
                    oneOf: [{$ref: "#/components/schemas/User"}, {nullable: true, title: Nobody}]
                  peer: {oneOf: [{$ref: "#/components/schemas/User"}, {type: array}]}
                  team:
                    oneOf: [{items: {$ref: "#/components/schemas/User"}}, {type: object}]
components:
  securitySchemes: {session: {$ref: "#/components/x-session"}}
  x-session: {type: apiKey, in: cookie, name: sid}
  schemas:
    Broken: {allOf: 7, discriminator: {mapping: 7}}
    User: {properties: {uid: {type: string, readOnly: true}, name: {type: string}}}
    Animal: {$ref: "#/components/schemas/Pet"}
    Pet: &base
      type: object
      required: [kind]
      properties: {kind: {type: string}}
      discriminator: {propertyName: kind, mapping: {fish: Fish, pet: Pet, gone: Gone}}
    Cat: {allOf: [*base, {properties: {lives: {type: integer}}}]}
    Lion: {allOf: [{$ref: "#/components/schemas/Cat"}, {properties: {mane: {type: boolean}}}]}
    Fish: {properties: {fins: {type: integer}}, required: [fins]}
    Shape:
      properties: {kind: {type: string}}
      discriminator: {propertyName: kind}
      oneOf: [{$ref: "#/components/schemas/Disc"}, {$ref: "#/components/schemas/Square"}]
    Disc: {allOf: [{$ref: "#/components/schemas/Shape"}], properties: {r: {}}, required: [r]}
    Square: {allOf: [{$ref: "#/components/schemas/Shape"}], properties: {a: {}}, required: [a]}
"""
TOOLS = ("add_pet", "get_cat", "put_shapes", "put_user")
CONFIG = """
[upstreams.api]
kind = "openapi"
spec = "api.yaml"
base_url = "{url}"
operations = ["*"]
headers = {{Cookie = "sid=first-secret; theme=dark"}}
arguments = {{access_token = "second-secret", author = "Jane Austen"}}
"""


@pytest.fixture(scope="module")
def ask(web, tmp_path_factory):
    config = CONFIG.format(url=web.url)
    config += "".join(f"[tools.{n}]\ntimeout = 20\n" for n in TOOLS)
    files = {"api.yaml": SPEC, "toolcar.toml": config}
    with Sidecar(write_folder(tmp_path_factory.mktemp("schemas"), files)) as sidecar:

        def ask(tool, arguments, reply=None, status=200, headers=None):
            body = reply if isinstance(reply, bytes) else json.dumps(reply or {}).encode()
            web.answer = status, body, headers or {}
            return sidecar.call(tool, arguments)

        ask.skipped = [line["operation"] for line in sidecar.events("operation skipped")]
        yield ask


def test_only_a_path_without_its_slash_is_skipped(ask):
    assert ask.skipped == ["no-slash"]


def test_a_base_type_stands_for_its_subtypes(ask, web):
    pet = {"kind": "Lion", "lives": 9, "mane": True, "fins": 0}
    assert ask("add_pet", {"body": pet}, pet | {"chip": 1}).value == pet
    assert json.loads(web.seen[-1].body) == pet
    assert ask("get_cat", {}, pet).value == {"kind": "Lion", "lives": 9}


def test_subtypes_may_inherit_from_their_own_union(ask):
    shapes = [{"kind": "Disc", "r": 1}, {"kind": "Square", "a": 2}]
    assert ask("put_shapes", {"body": shapes}, [s | {"x": 1} for s in shapes]).value == shapes
    assert ask("put_shapes", {"body": [{"kind": "Disc"}]}).error.code.name == "INVALID_ARGUMENTS"


def test_each_status_has_its_own_allowlist(ask):
    arguments = {"body": {"kind": "Pet"}}
    assert ask("add_pet", arguments, {"job": 1}, 200).error.code.name == "INVALID_OUTPUT"
    assert ask("add_pet", arguments, {"job": 1}, 202).value == {"job": 1}
    assert ask("add_pet", arguments, b"Created", 201).value["http_status"] == 201


def test_names_that_clash_and_a_read_only_field_that_another_part_requires(ask, web):
    body = {"id": "c", "boss": {"name": "n"}}
    assert ask("put_user", {"id": "a", "id_query": 2, "body": body, "X-Data": {"a": "名\x7f"}}).ok
    assert web.seen[-1].target.startswith("/users/a?id=2&")
    assert json.loads(web.seen[-1].body) == body
    assert json.loads(web.seen[-1].headers["X-Data"]) == {"a": "名\x7f"}


def test_a_reply_of_which_nothing_is_left_says_so(ask):
    assert ask("put_user", {"id": "a"}, {"other": "thing"}).value.keys() == {"http_status", "note"}


def test_a_null_branch_lets_nothing_through(ask):
    reply = {key: {"name": "n", "salary": 1} for key in ("boss", "aide")}
    assert ask("put_user", {"id": "a"}, reply).value == {
        "boss": {"name": "n"},
        "aide": {"name": "n"},
    }


def test_a_free_branch_opens_only_its_own_kind_of_value(ask):
    user = {"name": "n", "salary": 1}
    reply = {"peer": user, "team": [user]}
    shown = {"peer": {"name": "n"}, "team": [{"name": "n"}]}
    assert ask("put_user", {"id": "a"}, reply).value == shown
    reply = {"peer": [user], "team": user}
    assert ask("put_user", {"id": "a"}, reply).value == reply


def test_an_enum_without_its_quotes_and_an_unknown_charset(ask):
    body, headers = '{"boss": {"name": "é"}}', {"Content-Type": "application/json; charset=utf8mb4"}
    outcome = ask("put_user", {"id": "a", "v": "1.0"}, body.encode(), headers=headers)
    assert outcome.value == json.loads(body)


def test_an_object_cannot_set_the_session_cookie(ask):
    assert (
        ask("put_user", {"id": "a", "prefs": {"sid": "x"}}).error.code.name == "INVALID_ARGUMENTS"
    )


def test_no_credential_comes_back_but_other_settings_do(ask):
    reply = {"boss": {"name": "first-secret, second-secret, Jane Austen"}}
    outcome = ask("put_user", {"id": "a"}, reply, headers={"Content-Security-Policy": "a" * 20_000})
    assert outcome.value == {"boss": {"name": "[credential], [credential], Jane Austen"}}
