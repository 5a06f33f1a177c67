"""Tools as people write them who come from agent frameworks or web frameworks."""

import datetime
import functools
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel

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
