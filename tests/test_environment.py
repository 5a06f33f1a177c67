import os

import pytest

from harness import QUICKSTART, Sidecar, toolcar, write_folder


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("TOOLCAR_TOKEN_FILE", "callers.toml", "Did you mean TOOLCAR_TOKENS_FILE?"),
        ("TOOLCAR_AUTH_TOKEN", "secret", "Did you mean TOOLCAR_TOKEN?"),
        ("TOOLCAR_STATE_URL", "redis://", "Did you mean TOOLCAR_STATE?"),
        ("TOOLCAR_STATE", "", "is empty"),
    ],
)
def test_a_variable_that_would_be_ignored_stops_start_up(name, value, problem):
    done = toolcar("serve", QUICKSTART, "--listen", "127.0.0.1:0", env=os.environ | {name: value})
    assert done.returncode == 1
    assert problem in done.stderr


def test_another_is_named_in_the_log_unless_kubernetes_set_it():
    names = ["TOOLCAR_TIMEOUT", "TOOLCAR_SERVICE_HOST", "TOOLCAR_GRPC_PORT_50051_TCP_ADDR"]
    with Sidecar(QUICKSTART, env=dict.fromkeys(names, "1")) as sidecar:
        (warning,) = sidecar.events("a variable is not a setting")
    assert warning["variable"] == "TOOLCAR_TIMEOUT"


def test_an_export_is_utf8_in_any_locale(tmp_path):
    write_folder(tmp_path, {"h.py": "from toolcar import tool\n@tool\ndef f() -> int: 'Café'"})
    done = toolcar("export", tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "Café" in done.stdout
