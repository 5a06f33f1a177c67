"""Reads a tool's query: its parameters, and its form for the database's driver."""

import re
from itertools import pairwise
from typing import NamedTuple

from toolcar.core.failure import SetupError

# Added to some queries, and no part of their result.
COUNT_COLUMN = "toolcar_count"

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""'[^']*'|"[^"]*"|"""
_REST = r"|(?P<word>[^\W\d][\w$]*)|::|(?<![\w\]]):(?P<name>[^\W\d]\w*)|(?P<end>;)|\S"
_TOKENS = {
    "postgresql": re.compile(
        rf"(?P<comment>{_COMMENT})|{_QUOTED}[eE]'(?:[^'\\]|\\.|'')*'"
        rf"|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)|(?P<other>\$\d+|%\(\w+\)s){_REST}",
        re.DOTALL,
    ),
    "sqlite": re.compile(
        rf"(?P<comment>{_COMMENT})|{_QUOTED}`[^`]*`|\[[^\]]*\]|(?P<other>\?|[@$]\w+|:\d+){_REST}",
        re.DOTALL,
    ),
}
# Of the words around a parameter, which is written `@`.
_NULL_TEST = re.compile(r"@( :: \w+| AS \w+)?( \))? IS |(COALESCE|IFNULL) \( (\w+ \( )?@")
_QUERY_VERBS = {"SELECT", "WITH", "VALUES", "TABLE", "("}
_CHANGING_VERBS = {"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE"}
_WRITING_WORDS = {"INSERT", "UPDATE", "DELETE", "MERGE", "INTO"}
_SESSION_VERBS = {"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "SET", "ATTACH", "DETACH"}


class Statement(NamedTuple):
    text: str
    parameters: tuple[str, ...]
    # The parameters that are written as the whole of a list, as in `IN (:ids)`.
    listed: frozenset[str]
    # Such as "UPDATE", also where a WITH clause comes first.
    verb: str
    # The parameters for which it expects NULL, as in `:q IS NULL` or `coalesce(:q, '')`.
    null_tested: frozenset[str]

    @property
    def changes_rows(self) -> bool:
        return self.verb in _CHANGING_VERBS

    @property
    def seeks_rows(self) -> bool:
        """Whether it may find no row to change."""
        return self.verb in ("UPDATE", "DELETE")


def read_statement(query: str, dialect: str, max_rows: int, *, read_only: bool) -> Statement:
    """Raises SetupError. A colon in a string, in a comment or in `::` starts no parameter."""
    tokens = [token for token in _TOKENS[dialect].finditer(query) if not token["comment"]]
    while tokens and tokens[-1]["end"]:
        tokens.pop()
    words = [token[0].upper() for token in tokens]
    if not tokens or ";" in words or words[0] in _SESSION_VERBS:
        raise SetupError("the query must be one statement; toolcar gives it its transaction")
    if other := next((token["other"] for token in tokens if token["other"]), None):
        raise SetupError(f"the query has the parameter {other}; write `:name`, after a field")

    named = {place: token for place, token in enumerate(tokens) if token["name"]}
    listed = {
        token["name"]
        for place, token in named.items()
        if words[place - 1] == "IN" or words[max(place - 2, 0) : place] == ["IN", "("]
    }
    null_tested = {
        token["name"]
        for place, token in named.items()
        if _NULL_TEST.search(" ".join([*words[:place][-4:], "@", *words[place + 1 : place + 6]]))
    }
    text = query[: tokens[-1].end()]
    if dialect == "postgresql":
        text = _for_psycopg(text, list(named.values()))
        # In `FOR UPDATE` and `FOR NO KEY UPDATE` it only locks.
        verbs = {word for before, word in pairwise(words) if before not in ("FOR", "KEY")}
        if words[0] in _QUERY_VERBS and not _WRITING_WORDS & verbs:
            # The driver fetches every row, so the database must do the capping. Counting them
            # all first means that a function with side effects is not cut short.
            count = "" if read_only else f", count(*) OVER () AS {COUNT_COLUMN}"
            text = f"SELECT *{count} FROM ({text}) AS query LIMIT {max_rows + 1}"
    parameters = tuple(dict.fromkeys(token["name"] for token in named.values()))
    return Statement(text, parameters, frozenset(listed), _verb(words), frozenset(null_tested))


def _verb(words: list[str]) -> str:
    depth = 0
    for word in words if words[0] == "WITH" else ():
        depth += (word == "(") - (word == ")")
        if depth == 0 and (word == "SELECT" or word in _CHANGING_VERBS):
            return word
    return words[0]


def _for_psycopg(text: str, parameters: list[re.Match[str]]) -> str:
    pieces, position = [], 0
    for token in parameters:
        pieces += [text[position : token.start()].replace("%", "%%"), f"%({token['name']})s"]
        position = token.end()
    return "".join([*pieces, text[position:].replace("%", "%%")])
