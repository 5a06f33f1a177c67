"""A damaged folder loads, or is refused with a file and a line. Nothing else may happen."""

import os
import random
import re

import pytest

from harness import PROTO_HEADER
from toolcar.core.failure import SetupError
from toolcar.providers import FORMATS, export

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "25"))
FILES = {
    "a.proto": f"""{PROTO_HEADER}
service Shop {{
  // Finds an item.
  rpc GetItem(Request) returns (Item) {{
    option idempotency_level = NO_SIDE_EFFECTS;
    option (toolcar.v1.tool) = {{timeout: {{seconds: 1}}, fallback_json: '{{"name": "a"}}'}};
  }}
}}
message Request {{
  string key = 1 [(buf.validate.field).string = {{min_len: 1, pattern: "^a"}}];
  optional int32 size = 2 [(toolcar.v1.field).default_json = "3"];
  string user = 3 [(toolcar.v1.field).from_context = "context.user"];
}}
message Item {{ string name = 1; map<string, Item> parts = 2; }}
""",
    "h.py": '''
from typing import Annotated, Literal
from toolcar import FromContext, tool

@tool(timeout=2, scopes=["shop"])
def get_item(key, size, user): ...

@tool("price", fallback_json='{"a": 1}', output_fields=["a"])
async def quote(n: Literal[1, 2], by: Annotated[str, FromContext("claims.sub")]) -> dict[str, int]:
    """Quotes."""

@tool(input_schema={"type": "object", "properties": {"n": {"$ref": "#"}}, "required": ["n"]})
def square(n) -> int: ...
''',
    "toolcar.toml": """
[tools.get_item]
timeout = 2.5
max_concurrency = 4
scopes = ["a"]

[tools."price"]
name = "cost"
rate_limit = 1
fallback_json = '{"a": 2}'
output_fields = ["a"]
""",
}
WORD = re.compile(r"""\w+|"[^"\n]*"|\s+|.""")
ODD_WORDS = [
    *("0", "-1", "1e999", "9" * 30, "nan", "true", "None", "[]", "{}", "[[1]]", '""', '"a[]."'),
    *('"\\ud800"', '"\\u0000"', '"("', "\x00", "é", "\r", "[" * 600, "-" * 4000 + "1", "repeated "),
]


def damaged(dice, text):
    words = WORD.findall(text)
    # Most often a value, since a file that no longer parses reaches little of the loader.
    values = [n for n, word in enumerate(words) if word[0] in '"0123456789']
    at = dice.choice(values if dice.random() < 0.6 else range(len(words)))
    words[at] = dice.choice(dice.choice([ODD_WORDS, [words[n] for n in values], [*words, ""]]))
    return "".join(words).encode()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file(load, name):
    assert len(load(FILES)) == 3
    dice = random.Random(name)
    for _ in range(ROUNDS):
        content = damaged(dice, FILES[name])
        try:
            tools = list(load(FILES | {name: content}).values())
        except SetupError as error:
            assert re.match(r"(a\.proto|h\.py|toolcar\.toml):\d+:.* \S", str(error)), content
        else:
            assert all(export(tools, format, {}) for format in FORMATS)
