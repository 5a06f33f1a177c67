"""Tools as people write them who come from agent frameworks or web frameworks."""

import datetime
import enum
import functools
import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from toolcar import ErrorCode, ToolError, tool


def refuse(value):
    raise ValueError


class Query(BaseModel):
    text: str


@tool("show")
def natives(
    amount: Decimal | None = None,
    amounts: tuple[Decimal, ...] = (),
    ratio: float | None = None,
    when: datetime.datetime | None = None,
    day: Annotated[datetime.date | None, "The first day."] = None,
    by_id: dict[int, str] | None = None,
    either: list[int] | Annotated[Query, AfterValidator(refuse)] | None = None,
) -> str:
    return " ".join(map(str, filter(None, [amount, *amounts, ratio, when, day, by_id, either])))


class Level(enum.IntEnum):
    LOW = 1


Word = Annotated[str, Field(pattern=r"^\w+$")]


@tool
def echo(
    word: Word | None = None,
    code: Annotated[str, Field(pattern=re.compile("^ab$", re.IGNORECASE))] | None = None,
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=2)] | None = None,
    data: Annotated[bytes, Field(max_length=2)] | None = None,
    by_level: dict[Level, int] | None = None,
    by_flag: dict[bool, int] | None = None,
    query: Query | dict[str, str] | None = None,
) -> Word | dict[Level, int] | dict[str, Any] | Annotated[bytes, Field(max_length=2)]:
    return word or code or title or data or by_level or by_flag or query


@tool
def keyword_only(*, query: Query) -> bytes:
    return query.text.encode("latin-1")


@tool
def average(values: list[float]) -> dict[str, Any]:
    return {"mean": sum(values) / len(values) if values else float("nan")}


def admins_only(function):
    @functools.wraps(function)
    def guarded(**_):
        raise ToolError(ErrorCode.PERMISSION_DENIED)

    return guarded


@admins_only
@tool
def wipe() -> str:
    return "wiped"


def search(text: str, api_key: str) -> str:
    """Searches."""
    return f"{text} {len(api_key)}"


class Doubler:
    async def __call__(self, n: int) -> int:
        return 2 * n


tool(functools.partial(search, api_key="marker"))
tool(Doubler(), name="double")

ROUTE = {"properties": {"from": {"type": "string", "default": "here"}, "to": {"type": "string"}}}


@tool(input_schema={"$ref": "#/$defs/Route", "$defs": {"Route": ROUTE}})
def route(from_, to) -> list[str]:
    return [from_, to]
