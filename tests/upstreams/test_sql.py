import sqlite3
import time

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import PROTO_HEADER, Sidecar, eventually, typed_rpc, write_folder
from toolcar.executors.sql.statements import read_statement

TABLE = "CREATE TABLE notes (id integer PRIMARY KEY, body text, secret text DEFAULT 'hush')"
COUNT = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n)"
SLOW = {"sqlite": f"({COUNT} SELECT max(id) FROM n)", "postgres": "pg_sleep(30)"}
FILTERS = {
    "sqlite": "id IN (SELECT value FROM json_each(:ids)) AND (:q IS NULL OR body = :q)"
    " AND datetime('2024-01-02T03:00:00Z') > :since",
    "postgres": "id = ANY(:ids) AND (:q::text IS NULL OR body = :q)"
    " AND timestamptz '2024-01-02T03:00:00Z' > :since",
}
MESSAGES = """
import "google/protobuf/timestamp.proto";
message None {}
message Id { int64 id = 1; }
message Note { int64 id = 1; optional string body = 2; }
message Notes { repeated Note notes = 1; }
message Page { repeated int64 ids = 1; bool truncated = 2; }
message Filter {
  repeated int64 ids = 1; optional string q = 2; google.protobuf.Timestamp since = 3;
}
message Count { int32 rows_affected = 1; }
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
        sqlite3.connect(folder / "notes.db").execute(TABLE).connection.close()
    else:
        server = request.getfixturevalue("postgres")
        server.admin.execute(TABLE)
        url = server.url
    add = "INSERT INTO notes (id, body) VALUES"
    rpcs = contract(
        ("Add", "Note", "Note", 0, f"{add} (:id, :body) RETURNING *;"),
        ("Get", "Id", "Note", 1, "SELECT * FROM notes WHERE id = :id AND ' :x%' <> '' -- :y;"),
        ("Remove", "Id", "None", 0, "DELETE FROM notes WHERE id = :id"),
        ("Clear", "Id", "Count", 0, "UPDATE notes SET body = NULL WHERE id = :id"),
        ("Find", "Filter", "Page", 0, f"SELECT id FROM notes WHERE {FILTERS[kind]} ORDER BY id"),
        ("Sneak", "Id", "None", 1, f"{add} (:id, '')"),
        ("Broken", "Id", "Note", 0, f"{add} (:id, '') RETURNING body"),
        ("Endless", "None", "Notes", 1, f"{COUNT} SELECT id FROM n"),
        ("First", "Id", "Page", 1, f"{COUNT} SELECT id FROM n LIMIT :id"),
        ("Slow", "Id", "None", 0, f"{add} (:id, CAST({SLOW[kind]} AS text))"),
    )
    config = f'[upstreams.db]\nkind = "sql"\nurl = "{url}"\nmax_rows = 3\n'
    with Sidecar(write_folder(folder, {"db.proto": rpcs, "toolcar.toml": config})) as sidecar:
        sidecar.kind = kind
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
    ("tool", "error"), [("sneak", "EXECUTION_FAILED"), ("broken", "INVALID_OUTPUT")]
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


def test_a_capped_answer_says_so(db):
    assert db.call("first", {"id": 0}).value == {"ids": [], "truncated": False}
    assert db.call("first", {"id": 3}).value == {"ids": [1, 2, 3], "truncated": False}
    assert db.call("first", {"id": 4}).value == {"ids": [1, 2, 3], "truncated": True}
    assert db.call("endless").value == {"notes": [{"id": n} for n in (1, 2, 3)], "truncated": True}
    with pytest.raises(grpc.RpcError, match="INVALID_OUTPUT"):
        typed_rpc(db, "test.v1.Db/Endless", {})


def test_a_deadline_stops_the_statement_and_rolls_back(db, request):
    outcome = db.call("slow", {"id": 4}, timeout=1)
    answered = time.monotonic()
    assert code(outcome) == "DEADLINE_EXCEEDED"
    if db.kind == "postgres":
        admin = request.getfixturevalue("postgres").admin
        sleepers = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'INSERT%pg_sleep%'"
        eventually(lambda: not admin.execute(sleepers).fetchall())
        assert time.monotonic() - answered < 0.5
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
