import os

from harness import QUICKSTART, toolcar


def test_a_misspelt_variable_stops_start_up():
    env = os.environ | {"TOOLCAR_TOKEN_FILE": "callers.toml"}
    done = toolcar("serve", QUICKSTART, "--listen", "127.0.0.1:0", env=env)
    assert done.returncode == 1
    assert "Did you mean TOOLCAR_TOKENS_FILE?" in done.stderr
