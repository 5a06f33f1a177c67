import os

from harness import QUICKSTART, toolcar, write_folder


def test_a_misspelt_variable_stops_start_up():
    env = os.environ | {"TOOLCAR_TOKEN_FILE": "callers.toml"}
    done = toolcar("serve", QUICKSTART, "--listen", "127.0.0.1:0", env=env)
    assert done.returncode == 1
    assert "Did you mean TOOLCAR_TOKENS_FILE?" in done.stderr


def test_an_export_is_utf8_in_any_locale(tmp_path):
    write_folder(tmp_path, {"h.py": "from toolcar import tool\n@tool\ndef f() -> int: 'Café'"})
    done = toolcar("export", tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "Café" in done.stdout
