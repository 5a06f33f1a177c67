"""What a tool folder may look like, and what is said about its mistakes."""

import json

import pytest

from harness import PROTO_HEADER, QUICKSTART, toolcar
from toolcar.core.failure import SetupError

HANDLER = "from toolcar import tool\n\n@tool\ndef get_item(key):\n    return key\n"


def proto(options="", field="string key = 1;"):
    return (
        f"{PROTO_HEADER}service S {{\nrpc GetItem(Request) returns (Item) {{ {options} }}\n}}\n"
        f"message Request {{\n{field}\n}}\nmessage Item {{ string name = 1; }}\n"
    )


def fallback(text):
    return proto(f"option (toolcar.v1.tool).fallback_json = '{text}';")


def extra(source):
    """A second tool, whose decorator is on line 7 unless `source` has lines above it."""
    return {"h.py": f"{HANDLER}import os, typing, pydantic\n{source}"}


def field(text):
    return {"a.proto": proto(field=text)}


def default(text):
    rules = f"(buf.validate.field).string.min_len = 2, (toolcar.v1.field).default_json = '{text}'"
    return proto(field=f"string key = 1 [{rules}];")


@pytest.mark.parametrize(
    ("files", "place", "remedy"),
    [
        ({"h.py": ""}, "a.proto:6", "Write `@tool def get_item(key)`"),
        (
            {"h.py": HANDLER.replace("get_item", "get_items")},
            "a.proto:6",
            "rename `get_items` at h.py:3",
        ),
        ({"h.py": HANDLER.replace("(key)", "(key, more)")}, "h.py:3", "`more` is not a field"),
        ({"h.py": HANDLER.replace("(key)", "()")}, "h.py:3", "add `key`"),
        ({"h.py": HANDLER.replace("@tool", "@tool(timeot=1)")}, "h.py:3", "Did you mean `timeout`"),
        ({"h.py": HANDLER + "def ("}, "h.py:6", "invalid syntax"),
        ({"h.py": HANDLER + "import no_such_module"}, "h.py:6", "pip install"),
        ({"h.py": HANDLER + "raise ValueError('marker')"}, "h.py:6", "--show-values"),
        ({"i.py": HANDLER}, "i.py:3", "a tool `get_item` at h.py:3 already"),
        ({"h.py": HANDLER + "@tool\ndef other(a: int): ..."}, "h.py:6", "no return annotation"),
        ({"h.py": HANDLER + "@tool\ndef other(a) -> int: ..."}, "h.py:6", "`a` has no type hint"),
        ({"h.py": HANDLER + "@tool\ndef other() -> type: ..."}, "h.py:6", "no JSON form"),
        ({"a.proto": proto(field="strin key = 1;")}, "a.proto:9", '"strin" is not defined'),
        ({"a.proto": proto().encode("utf-16")}, "a.proto:1", "UTF-8"),
        ({"a.proto": default('"x"')}, "a.proto:9", "default_json breaks its own contract"),
        ({"a.proto": default("xy")}, "a.proto:9", "is not JSON"),
        ({"a.proto": fallback('{"name": []}')}, "a.proto:6", "name must be a string"),
        ({"a.proto": fallback('{"nme": "a"}')}, "a.proto:6", "nme is not a field"),
        (
            {"a.proto": proto(field="string key = 1 [(buf.validate.field).int32.gt = 1];")},
            "a.proto:8",
            "fix a rule",
        ),
        (extra("class A:\n @tool\n def f(self) -> int: ..."), "h.py:7", "tool(THE_OBJECT.f)"),
        (extra("class A:\n @tool\n @classmethod\n def f(c): ..."), "h.py:7", "THE_OBJECT.f"),
        (extra("@(lambda f: lambda: 1)\n@tool\ndef f() -> int: ..."), "h.py:8", "might not run"),
        (
            extra("def make():\n @typing.final\n @tool\n def f() -> int: ...\nmake()"),
            "h.py:11",
            "might not run",
        ),
        (extra("@tool(name='\\ud800')\ndef f() -> int: ..."), "h.py:7", "no JSON form"),
        (extra("a = " + "-" * 100_000 + "1"), "h.py:1", "nested too deeply"),
        ({"toolcar.toml": "a = " + "[" * 2000}, "toolcar.toml:1", "nested too deeply"),
        (extra("@tool\nasync def f() -> list: yield"), "h.py:7", "Return a list"),
        (extra("@tool\ndef f(a: 'os.Nope') -> int: ..."), "h.py:7", "cannot be resolved"),
        (extra("@tool\ndef f(a: 'int(\"marker\")') -> int: ..."), "h.py:7", "ValueError"),
        (
            extra("@tool\ndef f(a: str = pydantic.Field(pattern='(?=a)')) -> int: ..."),
            "h.py:7",
            "look-around",
        ),
        (
            extra("@tool\ndef f(a: int = pydantic.Field(1, gt=5)) -> int: ..."),
            "h.py:7",
            "the default of `a` breaks",
        ),
        (extra("@tool(output_fields=['a'])\ndef f() -> int: ..."), "h.py:7", "output_fields"),
        *(
            (extra(f"@tool(input_schema={schema})\ndef f(**a) -> int: ..."), "h.py:7", "a JSON Sch")
            for schema in ["pydantic.BaseModel", "{'a': str}", "{'name': 'f', 'parameters': {}}"]
        ),
        (
            {
                "h.py": "import pydantic\nclass M(pydantic.BaseModel): ...\n"
                + HANDLER.replace("(key)", "(request: M)")
            },
            "h.py:5",
            "M lacks the contract's field `key`",
        ),
        ({"a.proto": proto(field="// \xe9\n").encode("latin-1")}, "a.proto:10", "UTF-8"),
        (
            {"a.proto": proto("option (toolcar.v1.tool).timeout = {seconds: 1 nanos: -1};")},
            "a.proto:6",
            "correct (toolcar.v1.tool)",
        ),
        (
            field('string key = 1 [(buf.validate.field).string.const = "\\xff"];'),
            "a.proto:9",
            "utf",
        ),
        (field('double key = 1 [(toolcar.v1.field).default_json = "NaN"];'), "a.proto:9", "JSON"),
        (field('int32 key = 1 [(toolcar.v1.field).default_json = "1.0"];'), "a.proto:9", "Write 1"),
        (field('Request key = 1 [(toolcar.v1.field).default_json = "{}"];'), "a.proto:9", "itself"),
        ({"toolcar.toml": "#\n[tools.get_item]\ntimeot = 1"}, "toolcar.toml:3", "`timeout`"),
        ({"toolcar.toml": "[tools.get_item]\ntimeout = '1s'"}, "toolcar.toml:2", "`float`"),
        ({"toolcar.toml": "[tools.get_item]\ntimeout =\xa01"}, "toolcar.toml:2", "U+00A0"),
        (extra("@tool(idempotency_level='x')\ndef f() -> int: ..."), "h.py:7", "NO_SIDE_EFFECTS"),
        # Long files are parsed in another process.
        ({"h.py": HANDLER + "def (\n" + "#\n" * 20_000}, "h.py:6", "invalid syntax"),
        ({"a.proto": proto(field="strin key = 1;" + " " * 40_000)}, "a.proto:9", '"strin"'),
        ({"h.py": HANDLER.encode("utf-16")}, "h.py:1", "UTF-8"),
        ({"toolcar.toml": "[tools.get_items]"}, "toolcar.toml:1", "Did you mean `get_item`"),
        (
            {"toolcar.toml": "[tools.get_item]\nname = 'x'\n[tools.x]"},
            "toolcar.toml:3",
            "Move this to [tools.get_item]",
        ),
        (
            {"sub/toolcar.toml": "[tools.get_item]\nscopes = ['a']"},
            "sub/toolcar.toml:2",
            "without its `scopes`",
        ),
        ({"sub/toolcar.toml": "[tools"}, "sub/toolcar.toml:1", "Correct the TOML"),
        ({"p/i.py": HANDLER + "from u import K", "p/u.py": ""}, "p/i.py:6", "write `p.u`"),
        ({"h.py": HANDLER + "import p.v", "p/u.py": ""}, "h.py:6", "holds no `v`"),
        ({"p/absent.py": HANDLER + "import absent"}, "p/absent.py:6", "pip install"),
        ({"a.proto": proto().replace("(Item)", "(stream Item)")}, "h.py:3", "a.proto:6 streams"),
        ({"h.py": "", "ab_test.py": HANDLER}, "a.proto:6", "ab_test.py uses `@tool`"),
        (
            {
                "a.proto": proto().replace("string name = 1;", ""),
                "h.py": HANDLER.replace("return", "yield"),
            },
            "h.py:3",
            "Use `return`",
        ),
        ({"toolcar.tml": ""}, "toolcar.tml:1", "only from toolcar.toml"),
        ({"Toolcar.toml.txt": ""}, "Toolcar.toml.txt:1", "only from toolcar.toml"),
        ({"toolcar.toml": "[tool.get_item]"}, "toolcar.toml:1", "Did you mean `tools`"),
        ({"toolcar.toml": "# a\n[tools"}, "toolcar.toml:2", "Expected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_reported_with_its_place_and_remedy(load, files, place, remedy):
    with pytest.raises(SetupError) as caught:
        load({"a.proto": proto(), "h.py": HANDLER} | files)
    assert str(caught.value).startswith(f"{place}:")
    assert remedy in str(caught.value)
    assert "marker" not in str(caught.value)


def test_the_file_overrides_the_decorator_which_overrides_the_contract(load):
    options = (
        'option (toolcar.v1.tool) = {timeout: {seconds: 1} fallback_reply: "a" pollable: true};'
    )
    files = {
        "a.proto": proto(options),
        "h.py": HANDLER.replace("@tool", "@tool(timeout=2, fallback_reply='b')"),
        "toolcar.toml": "[tools.get_item]\ntimeout = 4",
    }
    settings = load(files)["get_item"].settings
    assert (settings.timeout, settings.fallback_reply, settings.pollable) == (4, "b", True)


@pytest.mark.parametrize("root", ["", "protos/"])
def test_imports_subfolders_and_editions(load, root):
    files = {
        f"{root}shop/v1/service.proto": """
            edition = "2023";
            package shop.v1;
            import "shop/v1/types.proto";
            import "google/type/money.proto";
            service Shop { rpc GetHTTPPrice(Request) returns (google.type.Money); }
        """,
        f"{root}shop/v1/types.proto": """
            edition = "2023";
            package shop.v1;
            message Request { string sku = 1 [features.field_presence = IMPLICIT]; int32 size = 2; }
        """,
        "shop/__init__.py": "",
        "shop/prices.py": "PRICE = 1",
        "shop/handlers.py": """
            import toolcar
            from .prices import PRICE

            @toolcar.tool
            def get_http_price(sku, size): ...
        """,
    }
    assert load(files)["get_http_price"].contract.input_schema["required"] == ["sku"]


@pytest.mark.parametrize(
    "files",
    [
        {"toolcar.toml": "[tools.get_item]\nscopes = ['a', 'b', 'c']"},
        {"h.py": HANDLER.replace("@tool", "@tool(scopes=list('abc'))")},
    ],
)
def test_a_subfolder_may_have_settings_that_are_not_lost(load, caplog, files):
    nested = {"sub/toolcar.toml": "[tools.get_item]\nscopes = ['c', 'a', 'b']\n[tools.other]"}
    tools = load({"a.proto": proto(), "h.py": HANDLER} | nested | files)
    assert tools["get_item"].settings.scopes == {"a", "b", "c"}
    assert "a subfolder's settings are not read" in caplog.text


def test_a_folder_without_tools_names_the_file_that_was_skipped(load):
    with pytest.raises(SetupError, match=r"no tools\. ab_test\.py uses `@tool`"):
        load({"ab_test.py": HANDLER, "test_a.py": "import toolcar"})


def test_a_file_in_place_of_its_folder(tmp_path):
    (tmp_path / "h.py").touch()
    assert toolcar("serve", tmp_path / "h.py").stderr.endswith(f"holds it: {tmp_path}\n")


def test_an_exception_that_is_shown_is_not_said_to_be_hidden(tmp_path):
    (tmp_path / "h.py").write_text(HANDLER + "raise ValueError('marker')")
    said = toolcar("list", "--dir", tmp_path).stderr
    assert "marker" in said and "--show-values" not in said


def test_long_files_load(load):
    files = {"a.proto": proto() + " " * 40_000, "h.py": HANDLER + "#\n" * 20_000}
    assert load(files)["get_item"].rpc == "test.v1.S/GetItem"


def test_only_handler_modules_are_imported(load):
    bomb = f"{HANDLER}raise SystemExit"
    skipped = [".hidden/a.py", "node_modules/a.py", "tests/a.py", "test_a.py", "env/lib/a.py"]
    files = dict.fromkeys(skipped, bomb) | {
        "env/pyvenv.cfg": "",
        "script.py": "# @tool\nraise SystemExit",
        "agent.py": bomb.replace("toolcar", "some_framework.tools"),
        # It shares its name with a module of the standard library.
        "calendar.py": "import calendar\nfrom toolcar import tool as t\n"
        "@t\ndef leap() -> bool: calendar.isleap",
    }
    assert list(load(files)) == ["leap"]


def test_files_saved_on_windows_give_the_same_tools(tmp_path):
    for path in QUICKSTART.iterdir():
        if path.is_file():
            content = path.read_bytes()
            saved = (
                content
                if path.suffix == ".db"
                else b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")
            )
            (tmp_path / path.name).write_bytes(saved)
    (tmp_path / "toolcar.toml").write_bytes(b"\xef\xbb\xbf[tools.query_resource_summary]\r\n")
    clean, windows = (
        json.loads(toolcar("export", folder).stdout) for folder in (QUICKSTART, tmp_path)
    )
    assert windows == clean


@pytest.mark.parametrize("seconds", ["nan", "0"])
def test_call_refuses_a_timeout_that_is_no_length_of_time(seconds):
    done = toolcar("call", "get_item", "--dir", QUICKSTART, "--timeout", seconds)
    assert (done.returncode, done.stderr) == (1, "--timeout takes a number of seconds above 0\n")
