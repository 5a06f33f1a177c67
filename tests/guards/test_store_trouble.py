"""Real sidecars whose store is shared, away, or unusable."""

import pytest

from harness import QUICKSTART, eventually, toolcar
from toolcar.core.codes import NOT_STARTED
from valkey import Valkey


def test_replicas_share_runs(serve, me):
    with Valkey() as valkey:
        flags = "--state", valkey.url, "--state-patience", 20
        with serve(*flags) as one, serve(*flags) as two:
            turns = one, two, one, two
            assert [each.call("look", {}, run_id=me).error.retries_left for each in turns] == [
                *(2, 1, 0, 0)
            ]
            looks = [each.call("look", {"account": me}, run_id=me) for each in turns]
            assert [outcome.ok for outcome in looks] == [True, True, True, False]
            eventually(lambda: "appendonly" in one.log)


@pytest.mark.parametrize(("leave", "come_back"), [("stop", "start"), ("freeze", "thaw")])
def test_only_keyed_calls_need_the_store(serve, me, leave, come_back):
    with Valkey(password="hunter2") as valkey, serve("--state", valkey.url) as sidecar:
        assert sidecar.call("status", idempotency_key="first").ok
        getattr(valkey, leave)()
        looks = [sidecar.call("look", {"account": me + "0"}, run_id=me) for _ in range(4)]
        assert [outcome.ok for outcome in looks] == [True, True, True, False]
        error = sidecar.call("pay", {"account": me}, idempotency_key=me).error
        assert (error.code.name, error.execution) == ("UPSTREAM_UNAVAILABLE", NOT_STARTED)
        assert not me.effects

        getattr(valkey, come_back)()
        eventually(lambda: sidecar.call("pay", {"account": me}, idempotency_key=me).ok)
        assert len(me.effects) == 1
        assert "hunter2" not in sidecar.log


def test_an_unusable_state_folder_stops_only_keyed_calls(serve, me, tmp_path):
    (tmp_path / "file").touch()
    with serve(XDG_STATE_HOME=str(tmp_path / "file")) as sidecar:
        assert sidecar.call("pay", {"account": me}, run_id=me).ok
        error = sidecar.call("pay", {"account": me}, idempotency_key=me).error
        assert error.execution is NOT_STARTED
        assert "XDG_STATE_HOME" in sidecar.logged(error)["hint"]
        assert len(me.effects) == 1


@pytest.mark.parametrize(
    "flag",
    ["--state=redis://:hunter2@127.0.0.1:x", "--state=hunter2", "--retries=-1", "--run-ttl=0"],
)
def test_a_bad_setting_is_named(flag):
    result = toolcar("serve", QUICKSTART, "--listen", "127.0.0.1:0", flag)
    assert result.returncode != 0
    assert flag.partition("=")[0] in result.stderr
    assert "hunter2" not in result.stderr
    assert "Traceback" not in result.stderr
