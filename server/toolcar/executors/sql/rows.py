"""Fills a tool's output message from the rows of its query.

A side process imports this within a call's deadline, so it must not import SQLAlchemy.
"""

import pickle
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jiter

from toolcar.contracts.proto.contract import ProtoContract
from toolcar.core.codes import FINISHED, ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.core.references import References
from toolcar.core.schema import MAP_KEY, PROTO_NUMBER, PROTO_TYPE, Schema
from toolcar.executors.sql.statements import COUNT_COLUMN
from toolcar.reading import Names
from toolcar.shaping import BadResult, dump, message_shaper
from toolcar.shaping.json_text import plain

TRUNCATED, ROWS_AFFECTED = "truncated", "rows_affected"

Row = Sequence[Any]


class Fetched(NamedTuple):
    """What a query gave. It has one row more than the cap if there are more."""

    columns: Sequence[str]
    # Each is a pickled list of rows, so that handing them to another process only copies bytes.
    pages: Sequence[bytes]
    affected: int


class RowsContract(ProtoContract):
    """For a list whose message has no `truncated`: its JSON says so all the same."""

    def __init__(self, declared: ProtoContract) -> None:
        vars(self).update(vars(declared))
        self._declared = declared
        flag = {"type": "boolean", "description": "There are more rows.", PROTO_TYPE: "bool"}
        properties = declared.output_schema["properties"] | {TRUNCATED: flag | {PROTO_NUMBER: 0}}
        self.output_schema = declared.output_schema | {"properties": properties}

    def __reduce__(self) -> tuple[Any, ...]:
        return RowsContract, (self._declared,)

    def check_result(self, result: bytes) -> None:
        value = jiter.from_json(result)
        value.pop(TRUNCATED, None)
        super().check_result(jiter.to_json(value))

    def encode_result(self, result: bytes) -> bytes:
        if result.endswith(b'"truncated":true}'):
            problem = f"was capped, which {self.response.name} cannot say; add `bool truncated`"
            raise BadResult(problem).failure()
        return super().encode_result(result)


class RowShaper:
    def __init__(self, contract: ProtoContract, max_rows: int, max_bytes: int) -> None:
        self._given = contract, max_rows, max_bytes
        schema = contract.output_schema
        self._resolve = References(schema).resolve
        if "properties" not in schema:
            raise SetupError("rows fill a message with named fields; declare one as the output")
        self._fields: dict[str, Schema] = schema["properties"]
        self._list = self._find_list()
        self.max_rows = max_rows
        self._max_bytes = max_bytes
        self.counts_rows = ROWS_AFFECTED in self._fields
        self._says_truncated = TRUNCATED in self._fields
        if self._list and self._says_truncated and self._fields[TRUNCATED]["type"] != "boolean":
            raise SetupError(f"`{TRUNCATED}` in {contract.response.name} must be a bool")
        needs_flag = self._list and not self._says_truncated
        self.contract = RowsContract(contract) if needs_flag else contract
        supplied = {self._list, TRUNCATED, ROWS_AFFECTED}
        self._needs_a_row = not supplied.issuperset(schema.get("required", ()))
        self._shape = message_shaper(self.contract.output_schema)
        self._fitting_columns: Sequence[str] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._given

    def of_rows(self, fetched: Fetched) -> bytes:
        """Raises Failure."""
        rows = [row for page in fetched.pages for row in pickle.loads(page)]
        try:
            return dump(self._fill(fetched.columns, rows, fetched.affected), self._max_bytes)
        except BadResult as error:
            raise error.failure() from None

    def of_count(self, affected: int, *, seeks_rows: bool) -> bytes:
        """The result of a statement that gives no rows. Raises Failure or BadResult."""
        self.check_columns([])
        if seeks_rows and not affected and not self.counts_rows:
            raise _not_found()
        return dump(self._shape({ROWS_AFFECTED: affected}), self._max_bytes)

    def check_columns(self, columns: Sequence[str]) -> None:
        """Raise BadResult for a field that none of them fills, unless that looks intended."""
        if columns == self._fitting_columns:
            return
        folded = {column.lower() for column in columns}
        fields = _may_be_unset(self.contract.output_schema)
        for name in TRUNCATED, ROWS_AFFECTED:
            fields.pop((name,), None)
        if self._list and columns and self._list.lower() not in folded:
            del fields[self._list,]
            fields |= _may_be_unset(self._resolve(self._fields[self._list]["items"]), self._list)
        used = {COUNT_COLUMN, *(path[-1].lower() for path in fields)}
        spare = [column for column in columns if column.lower() not in used]
        fills_any = len(spare) < len(folded - {COUNT_COLUMN})
        for path, may_be_unset in fields.items():
            if path[-1].lower() not in folded:
                near = Names(spare).suggest(path[-1])
                if near or not (may_be_unset and fills_any):
                    raise BadResult(f"has no column. {_remedy(path[-1], columns, near)}", *path)
        self._fitting_columns = columns

    def _fill(self, columns: Sequence[str], rows: Sequence[Row], affected: int) -> Any:
        self.check_columns(columns)
        counts = {ROWS_AFFECTED: affected}
        if self._list is None or self._is_one_row(self._list, columns, rows):
            if not rows:
                raise _not_found()
            if len(rows) > 1:
                raise BadResult("is several rows; add LIMIT 1, or a repeated field for them")
            return self._shape(counts | self._records(self._fields, columns, rows)[0])

        if self._needs_a_row and not rows:
            raise _not_found()  # A field beside the list has no value, and none is invented.
        kept, item = rows[: self.max_rows], self._resolve(self._fields[self._list]["items"])
        items: list[Any]
        if "properties" in item:
            items = self._records(item["properties"], columns, kept)
        elif item.get(PROTO_TYPE) == "Struct":
            items = self._records({n: {} for n in columns if n != COUNT_COLUMN}, columns, kept)
        elif len(set(columns) - {COUNT_COLUMN}) == 1:
            items = [row[0] for row in kept]
        else:
            raise BadResult("is a list of single values; select one column", self._list)
        # Other fields, such as a total, are taken from the first row.
        first = next(iter(self._records(self._fields, columns, kept[:1])), {})
        capped = len(rows) > self.max_rows
        flag = {TRUNCATED: capped} if capped or self._says_truncated else {}
        return self._shape(counts | first | {self._list: items} | flag)

    def _find_list(self) -> str | None:
        lists = {n: self._resolve(f["items"]) for n, f in self._fields.items() if "items" in f}
        alone = len(self._fields.keys() - {TRUNCATED, ROWS_AFFECTED}) == 1
        found = [name for name, item in lists.items() if alone or item.get("type") == "object"]
        return found[0] if len(found) == 1 else None

    def _is_one_row(self, field: str, columns: Sequence[str], rows: Sequence[Row]) -> bool:
        """Whether the list is the value of a column, as from `json_agg` or an array."""
        if field.lower() not in (names := [column.lower() for column in columns]):
            return False
        if "properties" in self._resolve(self._fields[field]["items"]):
            return True
        return bool(rows) and isinstance(rows[0][names.index(field.lower())], list)

    def _records(
        self, fields: dict[str, Schema], columns: Sequence[str], rows: Sequence[Row]
    ) -> list[dict[str, Any]]:
        # PostgreSQL writes an unquoted name in lower case.
        folded = [column.lower() for column in columns]
        places = {name: folded.index(name.lower()) for name in fields if name.lower() in folded}
        for name in places:
            if folded.count(name.lower()) > 1:
                raise BadResult("is the name of two columns; rename one with AS", name)
        records = [{name: row[place] for name, place in places.items()} for row in rows]
        for name in places:
            if convert := self._conversion(fields[name]):
                for record in records:
                    record[name] = convert(record[name])
        return records

    def _conversion(self, field: Schema) -> Callable[[Any], Any] | None:
        node = self._resolve(field)
        if MAP_KEY in node or node.get("type") in ("object", "array"):
            return _parsed
        return _written if node.get(PROTO_TYPE) == "string" else None


@lru_cache(maxsize=1024)
def _restore(contract: ProtoContract, max_rows: int, max_bytes: int) -> RowShaper:
    return RowShaper(contract, max_rows, max_bytes)


def read_json(text: bytes) -> Any:
    """A JSON column. Its numbers may be decimals, as from `json_agg`."""
    return jiter.from_json(text, float_mode="decimal")


def as_json(value: Any) -> str:
    return jiter.to_json(plain(value)).decode()


def _may_be_unset(message: Schema, *above: str) -> dict[tuple[str, ...], bool]:
    """By each field's path. A list or map that is not set would read as an empty one."""
    required = message.get("required", ())
    return {
        (*above, name): not (name in required or "items" in field or MAP_KEY in field)
        for name, field in message.get("properties", {}).items()
    }


def _remedy(field: str, columns: Sequence[str], near: Sequence[str]) -> str:
    if not columns:
        return "The statement gives no rows: add RETURNING, or remove the field."
    if near:
        return f"Did you mean `{near[0]}`? Write `{near[0]} AS {field}`, or rename the field."
    return f"Name one with AS, or leave the field unset with `NULL AS {field}`."


def _not_found() -> Failure:
    return Failure(ErrorCode.RESOURCE_NOT_FOUND, execution=FINISHED)


def _written(value: Any) -> Any:
    """SQLite keeps a decimal as a float, and PostgreSQL's driver parses a JSON column."""
    return as_json(value) if type(value) in (float, dict, list) else value


def _parsed(value: Any) -> Any:
    """SQLite keeps JSON as text."""
    try:
        return read_json(value.encode()) if isinstance(value, str) else value
    except ValueError:
        return value
