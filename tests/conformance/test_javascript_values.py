"""What JSON.stringify would lose is sent whole, or refused."""

import pytest

SCRIPT = """
import { jsonText } from "./dist/encoding.js";
try { console.log(jsonText({ a: %s })); } catch (error) { console.log(error.name); }
"""


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("new Date(0)", '{"a":"1970-01-01T00:00:00.000Z"}'),
        ("new Date('x')", '{"a":NaN}'),
        ("new Float32Array([0.5, 2])", '{"a":[0.5,2]}'),
        ("new Map([['b', new Set([1n])]])", '{"a":{"b":[1]}}'),
        (
            "[new (class {})(), Object.create(null), { constructor: 1 }]",
            '{"a":[{},{},{"constructor":1}]}',
        ),
        ("Promise.resolve({})", "TypeError"),
        ("new Map([[1, 2]]).keys()", "TypeError"),
        ("new ArrayBuffer(2)", "TypeError"),
    ],
)
def test_a_value(run, typescript_client, value, written):
    printed = run("node", "--input-type=module", "--eval", SCRIPT % value, cwd=typescript_client)
    assert printed.strip() == written
