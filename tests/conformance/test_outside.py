"""Uses the clients and the protos as their pages say, in projects outside the checkout."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import QUICKSTART, ROOT, Sidecar, toolcar

PAGE = ROOT / "docs" / "any-language.md"
GO = ROOT / "client" / "go"
EXAMPLE_OUTPUT = "30 days\nINVALID_RESOURCE_KEY\n"

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def address():
    with Sidecar(QUICKSTART) as sidecar:
        yield sidecar.address


def block(page, language, address="127.0.0.1:50051"):
    code = re.search(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)[1]
    return code.replace("127.0.0.1:50051", address)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_go_module_uses_the_client_and_typed_stubs_from_buf(run, address, tmp_path):
    assert toolcar("protos", tmp_path / "proto").returncode == 0
    for contract in QUICKSTART.glob("*.proto"):
        shutil.copy(contract, tmp_path / "proto")
    (tmp_path / "buf.gen.yaml").write_text(block(PAGE, "yaml"))
    (tmp_path / "main.go").write_text(block(PAGE, "go", address))
    shutil.copytree(GO / "example", tmp_path / "example")

    run("go", "mod", "init", "example.com/app", cwd=tmp_path)
    run("go", "mod", "edit", f"-replace=example.com/toolcar/client/go={GO}", cwd=tmp_path)
    buf = Path(sys.executable).with_name("buf")
    run(buf, "generate", "--exclude-path", "proto/toolcar", cwd=tmp_path)
    run("go", "mod", "tidy", cwd=tmp_path)

    assert run("go", "run", ".", cwd=tmp_path) == "INVALID_RESOURCE_KEY\n"
    environment = os.environ | {"TOOLCAR_ADDRESS": address}
    assert run("go", "run", "./example", cwd=tmp_path, env=environment) == EXAMPLE_OUTPUT


def test_the_npm_tarball_installs_type_checks_and_runs(run, typescript_client, address, tmp_path):
    run("npm", "pack", "--pack-destination", tmp_path, cwd=typescript_client)
    pinned = json.loads((typescript_client / "package.json").read_text())["devDependencies"]
    (tmp_path / "package.json").write_text('{"type": "module"}')
    packages = [*tmp_path.glob("*.tgz"), f"@types/node@{pinned['@types/node']}"]
    run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", *packages, cwd=tmp_path)
    shutil.copy(typescript_client / "programs" / "example.ts", tmp_path)
    (tmp_path / "readme.ts").write_text(block(typescript_client / "README.md", "ts", address))

    tsc = typescript_client / "node_modules" / ".bin" / "tsc"
    flags = ["--strict", "--module", "nodenext", "--types", "node"]
    run(tsc, *flags, "example.ts", "readme.ts", cwd=tmp_path)

    environment = os.environ | {"TOOLCAR_ADDRESS": address}
    assert run("node", "example.js", cwd=tmp_path, env=environment) == EXAMPLE_OUTPUT
    # This one never closes its client, and must end all the same.
    assert json.loads(run("node", "readme.js", cwd=tmp_path, timeout=60))["window_days"] == 30


def test_typescript_writes_what_json_stringify_would_lose(run, typescript_client):
    program = """
        import { jsonText } from "./dist/encoding.js";
        const map = new Map([["big", [2n ** 64n]]]);
        console.log(jsonText([map, new Set(["$1"]), Buffer.from("hi"), new Date(0), NaN]));
    """
    written = run("node", "--input-type=module", "--eval", program, cwd=typescript_client)
    date = '"1970-01-01T00:00:00.000Z"'
    assert written == f'[{{"big":[18446744073709551616]}},["$1"],"aGk=",{date},NaN]\n'


def test_typescript_gets_its_bytes_back_from_a_trim(run, typescript_client, address):
    program = f"""
        import {{ Client }} from "./dist/index.js";
        const image = {{ format: "png", source: {{ bytes: new Uint8Array([1, 2, 3]) }} }};
        const client = new Client("{address}");
        const messages = [{{ role: "user", content: [{{ image }}] }}];
        const trimmed = await client.trimContext("bedrock", messages);
        console.log(trimmed.messages[0].content[0].image.source.bytes === image.source.bytes);
        client.close();
    """
    assert run("node", "--input-type=module", "--eval", program, cwd=typescript_client) == "true\n"


def test_the_generated_code_is_current(run, typescript_client, tmp_path):
    run("go", "version")
    run(Path(sys.executable).with_name("buf"), "generate", "--output", tmp_path, cwd=ROOT)
    for folder in ["client/go/toolcarv1", "client/typescript/src/gen"]:
        assert contents(tmp_path / folder) == contents(ROOT / folder), "Run `make generate`."


def test_the_protos_are_written_with_their_licence_and_edits_are_kept(tmp_path):
    assert toolcar("protos", tmp_path).returncode == 0
    assert contents(tmp_path) == contents(ROOT / "protos")
    assert (tmp_path / "buf" / "validate" / "LICENSE").exists()

    edited = tmp_path / "toolcar" / "v1" / "errors.proto"
    edited.write_bytes(edited.read_bytes().replace(b"\n", b"\r\n"))
    assert toolcar("protos", tmp_path).returncode == 0

    edited.write_text("// mine")
    refused = toolcar("protos", tmp_path)
    assert refused.returncode == 1 and f"{edited} exists and differs" in refused.stderr
    assert edited.read_text() == "// mine"
    assert toolcar("protos", tmp_path, "--force").returncode == 0
    assert contents(tmp_path) == contents(ROOT / "protos")

    assert "Not a directory" in toolcar("protos", edited).stderr
