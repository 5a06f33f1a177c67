import contextlib
import json
import re
import signal
import sqlite3
import subprocess
import sys
import time

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import PROTO_HEADER, Sidecar, eventually, toolcar, typed_rpc, write_folder
from toolcar.executors.sql.statements import read_statement

TABLE = "CREATE TABLE notes (id integer PRIMARY KEY, body text, secret text DEFAULT 'hush')"
TAGS = "CREATE TABLE tags (note integer REFERENCES notes DEFERRABLE INITIALLY DEFERRED)"
COUNT = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n)"
SLOW = {"sqlite": f"({COUNT} SELECT max(id) FROM n)", "postgres": "pg_sleep(30)"}
FILTERS = {
    "sqlite": "id IN (SELECT value FROM json_each(:ids)) AND (:q IS NULL OR body = :q)"
    " AND datetime('2024-01-02T03:00:00Z') > :since",
    "postgres": "id = ANY(:ids) AND (:q::text IS NULL OR body = :q)"
    " AND timestamptz '2024-01-02T03:00:00Z' > :since",
}
LONG = {"sqlite": "printf('%.*c', 99999, 'x')", "postgres": "repeat('x', 99999)"}
OBJECT = {"sqlite": "json_object", "postgres": "json_build_object"}
DIGITS = "'{\\\"body\\\":12345678901234567.89}'"
JSON = {"sqlite": DIGITS, "postgres": f"CAST({DIGITS} AS jsonb)"}
MESSAGES = """
import "google/protobuf/timestamp.proto";
message None {}
message Id { int64 id = 1; }
message Note { int64 id = 1; optional string body = 2; }
message Notes { repeated Note notes = 1; }
message Page { repeated int64 ids = 1; bool truncated = 2; }
message Filter {
  repeated int64 ids = 1; optional string q = 2;
  google.protobuf.Timestamp since = 3 [(buf.validate.field).required = true];
}
message Since { google.protobuf.Timestamp since = 1; }
message Tagged { int64 id = 1; repeated string tags = 2; }
message Digits { message Text { string body = 1; } string raw = 1; Text note = 2; }
message Count { int32 rows_affected = 1; }
message Totalled { repeated Note notes = 1; int32 total = 2; }
message Bodies { message Body { optional string body = 1; } repeated Body bodies = 1; }
message Kinds {
  string price = 1; double amount = 2; google.protobuf.Timestamp day = 3; string raw = 4;
  Note note = 5; optional string absent = 6; string percent = 7;
}
"""


def contract(*rpcs):
    lines = [
        f"rpc {name}({request}) returns ({response}) {{"
        + "option idempotency_level = NO_SIDE_EFFECTS;" * reads
        + "option (toolcar.v1.tool) = {timeout: {seconds: 20}"
        + f' sql: {{upstream: "db" query: "{query}"}}}}; }}'
        for name, request, response, reads, query in rpcs
    ]
    return "\n".join([PROTO_HEADER, MESSAGES, "service Db {", *lines, "}"])


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def db(request, tmp_path_factory):
    folder, kind = tmp_path_factory.mktemp("sql #1"), request.param
    if kind == "sqlite":
        url = "sqlite:///notes.db"
        sqlite3.connect(folder / "notes.db").executescript(f"{TABLE}; {TAGS}").connection.close()
    else:
        server = request.getfixturevalue("postgres")
        server.admin.execute(f"{TABLE}; {TAGS}")
        url = server.url
    add = "INSERT INTO notes (id, body) VALUES"
    five = f"{COUNT}, five AS (SELECT id + 100 AS id FROM n LIMIT 5)"
    kinds = (
        "SELECT CAST(19.99 AS numeric) AS price, CAST(2.5 AS numeric) AS amount, date('2024-01-02')"
        f" AS day, {OBJECT[kind]}('id', 1) AS raw, {OBJECT[kind]}('id', 1, 'x', 2) AS note,"
        " NULL AS absent, '5%' AS percent"
    )
    chosen = "WITH c AS (SELECT CAST(:id AS integer) AS id)"
    rpcs = contract(
        ("Tag", "Id", "None", 0, "INSERT INTO tags VALUES (:id)"),
        ("Exact", "None", "Digits", 1, f"SELECT {JSON[kind]} AS raw, {JSON[kind]} AS note"),
        ("Mix", "None", "Kinds", 1, kinds),
        (
            "Fill",
            "None",
            "Notes",
            0,
            f"{five} INSERT INTO notes (id) SELECT * FROM five RETURNING *",
        ),
        (
            "Touch",
            "Id",
            "Count",
            0,
            f"{chosen} UPDATE notes SET body = '' WHERE id IN (SELECT * FROM c)",
        ),
        ("Drop", "Id", "None", 0, f"{chosen} DELETE FROM notes WHERE id IN (SELECT * FROM c)"),
        (
            "Total",
            "Id",
            "Totalled",
            1,
            "SELECT id, count(*) OVER () AS total FROM notes WHERE id = :id",
        ),
        ("Misnamed", "None", "Bodies", 1, "SELECT 'a' AS bdoy"),
        ("Typo", "None", "None", 1, "SELECT 1 FROM ntoes"),
        ("Near", "None", "Notes", 1, "SELECT id, body AS bo_dy FROM notes WHERE id < 0"),
        ("Untagged", "None", "Tagged", 1, "SELECT 1 AS id"),
        ("Mute", "Id", "Notes", 0, f"{add} (:id, '')"),
        ("Recent", "Since", "None", 1, "SELECT 1 WHERE current_timestamp > :since"),
        ("Lately", "Since", "None", 1, "SELECT 1 WHERE CAST(:since AS text) IS NULL"),
        ("Add", "Note", "Note", 0, f"{add} (:id, :body) RETURNING *;"),
        ("Get", "Id", "Note", 1, "SELECT * FROM notes WHERE id = :id AND ' :x%' <> '' -- :y;"),
        ("Remove", "Id", "None", 0, "DELETE FROM notes WHERE id = :id"),
        ("Clear", "Id", "Count", 0, "UPDATE notes SET body = NULL WHERE id = :id"),
        ("Find", "Filter", "Page", 0, f"SELECT id FROM notes WHERE {FILTERS[kind]} ORDER BY id"),
        ("Sneak", "Id", "None", 1, f"{add} (:id, '')"),
        ("Broken", "Id", "Note", 0, f"{add} (:id, '') RETURNING body"),
        ("Endless", "None", "Notes", 1, f"{COUNT} SELECT id FROM n"),
        ("Long", "Id", "Notes", 1, f"{COUNT} SELECT id, {LONG[kind]} AS body FROM n LIMIT :id"),
        ("First", "Id", "Page", 1, f"{COUNT} SELECT id FROM n LIMIT :id"),
        ("Slow", "Id", "None", 0, f"{add} (:id, CAST({SLOW[kind]} AS text))"),
    )
    config = f'[upstreams.db]\nkind = "sql"\nurl = "{url}"\nmax_rows = 3\n'
    with Sidecar(write_folder(folder, {"db.proto": rpcs, "toolcar.toml": config})) as sidecar:
        sidecar.kind, sidecar.root = kind, folder
        yield sidecar


def code(outcome):
    return outcome.error.code.name


def test_arguments_stay_text_and_only_declared_columns_come_out(db):
    note = {"id": 1, "body": "'); DROP TABLE notes; -- \" %s :id $1 名"}
    assert db.call("add", note).value == note
    assert db.call("get", {"id": 1}).value == note
    assert typed_rpc(db, "test.v1.Db/Get", {"id": 1})["body"] == note["body"]
    assert code(db.call("add", note)) == "REJECTED"
    assert "DROP" not in db.log


def test_a_write_says_whether_it_found_its_row(db):
    db.call("add", {"id": 2, "body": "x"})
    assert db.call("clear", {"id": 2}).value == {"rows_affected": 1}
    assert db.call("remove", {"id": 2}).value == {}
    assert db.call("clear", {"id": 2}).value == {"rows_affected": 0}
    assert code(db.call("remove", {"id": 2})) == "RESOURCE_NOT_FOUND"


@pytest.mark.parametrize(
    ("tool", "error"),
    [("sneak", "EXECUTION_FAILED"), ("broken", "INVALID_OUTPUT"), ("mute", "INVALID_OUTPUT")],
)
def test_nothing_is_written_by_a_read_only_tool_or_with_a_bad_result(db, tool, error):
    assert code(db.call(tool, {"id": 3})) == error
    assert code(db.call("get", {"id": 3})) == "RESOURCE_NOT_FOUND"


def test_lists_optional_filters_and_times(db):
    for number in (7, 8, 9):
        db.call("add", {"id": number, "body": f"n{number}"})
    wanted = {"ids": [7, 8], "since": "2024-01-02T04:00:00+02:00"}
    assert db.call("find", wanted).value["ids"] == [7, 8]
    assert db.call("find", wanted | {"q": "n8"}).value["ids"] == [8]
    assert db.call("find", wanted | {"ids": []}).value["ids"] == []
    assert db.call("find", wanted | {"since": "2024-01-02T04:00:00Z"}).value["ids"] == []
    assert code(db.call("find", {"ids": [7]})) == "INVALID_ARGUMENTS"


def test_a_capped_answer_says_so(db):
    assert db.call("first", {"id": 0}).value == {"ids": [], "truncated": False}
    assert db.call("first", {"id": 3}).value == {"ids": [1, 2, 3], "truncated": False}
    assert db.call("first", {"id": 4}).value == {"ids": [1, 2, 3], "truncated": True}
    assert db.call("endless").value == {"notes": [{"id": n} for n in (1, 2, 3)], "truncated": True}
    with pytest.raises(grpc.RpcError, match="INVALID_OUTPUT"):
        typed_rpc(db, "test.v1.Db/Endless", {})


def test_long_rows_come_out_the_same_from_the_side_process(db):
    notes = [{"id": n, "body": "x" * 99999} for n in (1, 2, 3)]
    assert db.call("long", {"id": 9}).value == {"notes": notes, "truncated": True}


def test_the_side_process_spends_no_deadline_on_importing_sqlalchemy():
    code = "import sys, toolcar.executors.sql.rows; assert 'sqlalchemy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_write_whose_capped_answer_cannot_say_so_is_rolled_back(db):
    with pytest.raises(grpc.RpcError, match="INVALID_OUTPUT"):
        typed_rpc(db, "test.v1.Db/Fill", {})
    assert code(db.call("get", {"id": 101})) == "RESOURCE_NOT_FOUND"
    assert db.call("fill").value["truncated"]
    assert db.call("get", {"id": 105}).ok


def test_a_write_after_a_common_table_counts_its_rows(db):
    db.call("add", {"id": 20})
    assert db.call("touch", {"id": 20}).value == {"rows_affected": 1}
    assert db.call("drop", {"id": 20}).value == {}
    assert code(db.call("drop", {"id": 20})) == "RESOURCE_NOT_FOUND"


def test_a_commit_that_fails_leaves_nothing_open(db):
    assert code(db.call("tag", {"id": 21})) == "REJECTED"
    assert db.call("add", {"id": 21}).ok
    assert db.call("remove", {"id": 21}).ok  # No tag refers to it.


def test_decimals_dates_and_json(db):
    value = db.call("mix").value
    assert json.loads(value.pop("raw")) == {"id": 1}
    assert value == {
        "price": "19.99",
        "amount": 2.5,
        "day": "2024-01-02T00:00:00Z",
        "note": {"id": 1},
        "percent": "5%",
    }


def test_a_decimal_in_a_json_column_keeps_its_digits(db):
    value = db.call("exact").value
    assert value["raw"] == '{"body":12345678901234567.89}'
    assert value["note"]["body"] == "12345678901234567.89"


def test_a_time_that_is_left_out_is_not_compared_with_null(db):
    error = db.call("recent").error
    assert [each.field for each in error.violations] == ["since"]
    assert error.execution.name == "EXECUTION_NOT_STARTED"
    assert db.call("recent", {"since": "2020-01-01T00:00:00Z"}).ok
    assert db.call("lately").ok


def test_a_total_needs_a_row(db):
    db.call("add", {"id": 22})
    assert db.call("total", {"id": 22}).value == {"notes": [{"id": 22}], "total": 1}
    assert code(db.call("total", {"id": 23})) == "RESOURCE_NOT_FOUND"


@pytest.mark.parametrize(
    ("tool", "words"),
    [
        ("misnamed", "bodies.body has no column"),
        ("near", "Write `bo_dy AS body`"),
        ("untagged", "tags has no column"),
        ("typo", "call --dir"),
    ],
)
def test_the_log_helps_with_a_mistake_in_a_query(db, tool, words):
    assert words in db.logged(db.call(tool).error)["hint"]


def test_a_mistake_fails_the_check_and_is_a_warning_to_a_sidecar(db):
    expected = {
        "misnamed": "bodies.body has no column",
        "near": "Did you mean `bo_dy`?",
        "untagged": "tags has no column",
        "mute": "add RETURNING",
        "typo": "Did you mean `notes`?",
        "recent": "required = true",
    }
    if db.kind == "postgres":  # SQLite names the columns of RETURNING only as it runs.
        expected["broken"] = "id has no column"
    done = toolcar("check", db.root, "--json")
    findings = json.loads(done.stdout)["findings"]
    errors = {each["tool"]: each["message"] for each in findings if each["severity"] == "error"}
    eventually(lambda: len(db.events("a query has a mistake")) >= len(expected))
    warned = {line["tool"]: line["reason"] for line in db.events("a query has a mistake")}
    assert warned.keys() == expected.keys()
    for tool, words in expected.items():
        assert re.match(rf"db\.proto:\d+: .*{re.escape(words)}", warned[tool])
    assert (done.returncode, errors) == (1, warned)


def test_a_database_that_is_down_is_only_a_warning(tmp_path):
    url = f"postgresql://test@/postgres?host={tmp_path}"
    files = {
        "db.proto": contract(("Echo", "Id", "Id", 1, "SELECT :id AS id")),
        "toolcar.toml": f'[upstreams.db]\nkind = "sql"\nurl = "{url}"',
    }
    done = toolcar("check", write_folder(tmp_path, files))
    assert done.returncode == 0
    assert "queries are unchecked" in done.stderr


def test_no_wait_for_a_locked_file_outlives_its_call(tmp_path):
    files = {
        "db.proto": contract(("Add", "Id", "None", 0, "INSERT INTO notes (id) VALUES (:id)")),
        "toolcar.toml": '[upstreams.db]\nkind = "sql"\nurl = "sqlite:///a.db"',
    }
    reader = sqlite3.connect(tmp_path / "a.db", timeout=20)
    reader.execute(TABLE)
    with contextlib.closing(reader), Sidecar(write_folder(tmp_path, files)) as sidecar:
        reader.execute("BEGIN").execute("SELECT * FROM notes").fetchall()  # A commit must wait.
        assert not sidecar.call("add", {"id": 1}, timeout=0.5).ok
        eventually(lambda: not (tmp_path / "a.db-journal").exists(), 4)
        reader.rollback()
        assert sidecar.call("add", {"id": 2}).ok
        assert reader.execute("SELECT id FROM notes").fetchall() == [(2,)]


def test_a_deadline_stops_the_statement_and_rolls_back(db, request):
    def seconds_until_it_is_gone():
        assert code(db.call("slow", {"id": 4}, timeout=1)) == "DEADLINE_EXCEEDED"
        answered = time.monotonic()
        if db.kind == "postgres":
            admin = request.getfixturevalue("postgres").admin
            sleepers = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'INSERT%pg_sleep%'"
            eventually(lambda: not admin.execute(sleepers).fetchall())
        return time.monotonic() - answered

    # A busy machine may hold up one try.
    assert any(seconds_until_it_is_gone() < 0.5 for _ in range(4))
    # It would be a duplicate, or wait for the lock, if the first had gone on.
    assert db.call("add", {"id": 4}).value == {"id": 4}


def test_calls_recover_after_a_restart(tmp_path, postgres):
    files = {
        "db.proto": contract(("Echo", "Id", "Id", 0, "SELECT :id::bigint AS id")),
        "toolcar.toml": '[upstreams.db]\nkind = "sql"\nurl = "${DATABASE_URL}"',
    }
    with Sidecar(write_folder(tmp_path, files), env={"DATABASE_URL": postgres.url}) as sidecar:
        assert sidecar.call("echo", {"id": 1}).value == {"id": 1}
        postgres.stop()
        postgres.start()
        assert sidecar.call("echo", {"id": 2}).value == {"id": 2}
        postgres.stop()
        error = sidecar.call("echo", {"id": 3}).error
        postgres.start()
        assert error.code.name == "UPSTREAM_UNAVAILABLE"
        assert error.execution.name == "EXECUTION_NOT_STARTED"
        assert sidecar.call("echo", {"id": 4}).value == {"id": 4}


def test_reloads_and_deadlines_leave_no_connection_behind(tmp_path, postgres):
    files = {
        "db.proto": contract(("Nap", "Id", "Id", 1, "SELECT :id::int AS id, pg_sleep(:id)")),
        "toolcar.toml": '[upstreams.db]\nkind = "sql"\nurl = "${DATABASE_URL}"',
    }
    url = f"{postgres.url}&application_name=napper"
    sessions = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'napper'"
    with Sidecar(write_folder(tmp_path, files), env={"DATABASE_URL": url}) as sidecar:
        for done in range(1, 4):
            assert not sidecar.call("nap", {"id": 60}, timeout=0.2).ok
            assert sidecar.call("nap", {"id": 0}).ok
            sidecar.process.send_signal(signal.SIGHUP)
            eventually(lambda done=done: len(sidecar.events("reloaded")) == done)
        eventually(lambda: not postgres.admin.execute(sessions).fetchall())


def test_a_time_comes_back_unchanged_from_a_database_in_another_zone(postgres, tmp_path):
    query = "SELECT CAST(:since AS timestamp) AS since"
    url = f"{postgres.url}&options=-c%20timezone%3DAsia/Tokyo"
    files = {
        "db.proto": contract(("Echo", "Since", "Since", 1, query)),
        "toolcar.toml": f'[upstreams.db]\nkind = "sql"\nurl = "{url}"',
    }
    moment = {"since": "2024-01-01T10:00:00Z"}
    with Sidecar(write_folder(tmp_path, files)) as sidecar:
        assert [sidecar.call("echo", moment).value for _ in range(2)] == [moment] * 2


def test_a_query_that_does_not_fit_stops_start_up(mistakes_in):
    rpcs = contract(
        ("A", "Note", "Id", 1, "SELECT :id, :bodyy"),
        ("B", "Note", "Id", 1, "SELECT :id"),
        ("C", "Id", "Id", 1, "SELECT :id; SELECT 2"),
        ("D", "Id", "Id", 1, "SELECT ?"),
        ("E", "Page", "Id", 1, "SELECT :truncated WHERE 1 IN (:ids)"),
    )
    config = '[upstreams.db]\nkind = "sql"\nurl = "sqlite:///a.db"'
    report = mistakes_in({"db.proto": rpcs, "toolcar.toml": config, "a.db": b""})
    for words in ("mean `body`", "no `:body`", "one statement", "parameter ?", "json_each(:ids)"):
        assert words in report


@settings(derandomize=True, deadline=None)
@given(st.text(":a;?$'\"-/*% \n\\"), st.sampled_from(["sqlite", "postgresql"]))
def test_nothing_in_a_literal_is_a_parameter(text, dialect):
    query = "SELECT '" + text.replace("'", "''") + "', :real"
    assert read_statement(query, dialect, 5, read_only=True).parameters == ("real",)
