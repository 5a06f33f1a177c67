"""All of BFCL's function definitions as one tool folder, in the real sidecar."""

import json

import jsonschema_rs

from harness import Sidecar, shared_data, write_folder

HANDLERS = """
    import json
    from toolcar import tool

    def echo(**arguments):
        return arguments

    for name, function in json.load(open("functions.json")).items():
        options = {"input_schema": function["parameters"], "output_schema": {"type": "object"}}
        tool(echo, name=name, description=function["description"], **options)
"""


def test_every_definition_loads_and_can_be_called(tmp_path):
    lines = (line for path in sorted(shared_data("bfcl").glob("*.jsonl")) for line in path.open())
    distinct = {json.dumps(f): f for line in lines for f in json.loads(line)["function"]}.values()
    functions = {f"{function['name']}.{n}": function for n, function in enumerate(distinct)}
    write_folder(tmp_path, {"tools.py": HANDLERS, "functions.json": json.dumps(functions)})
    ran = 0
    with Sidecar(tmp_path, "--max-workers", 1) as sidecar:
        for definition in sidecar.client.list_tools().definitions:
            arguments = example(definition["input_schema"])
            outcome = sidecar.call(definition["name"], arguments)
            if outcome.ok:
                ran += outcome.value == arguments
            else:  # The example breaks a rule, or no value fits: an integer's enum is of strings.
                assert not jsonschema_rs.is_valid(definition["input_schema"], arguments)
    assert (len(functions), ran) == (1495, 1495)


def example(schema):
    kind = schema.get("type", "string")
    if kind == "object":
        fields = schema.get("properties", {})
        return {name: example(fields.get(name, {})) for name in schema.get("required", ())}
    plain = {"string": "a", "integer": 1, "number": 1.5, "boolean": True, "array": []}[kind]
    return next((each for each in schema.get("enum", ()) if type(each) is type(plain)), plain)
