from __future__ import annotations

import dataclasses
import datetime
import os
import time
import uuid
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator
from typing_extensions import TypedDict

from toolcar import tool


def even(number: int) -> int:
    if number == 99:
        time.sleep(60)
    if number % 2:
        raise ValueError(f"marker {number} is odd")
    return number


@dataclasses.dataclass
class Place:
    city: str


class Extras(TypedDict, total=False):
    wifi: bool


class Guest(BaseModel):
    name: str
    place: Place | None = None
    extras: Extras = {}
    friends: list[Guest] = []
    ratings: dict[str, Annotated[int, AfterValidator(even)]] = {}

    @field_validator("name")
    @classmethod
    def shout(cls, name: str) -> str:
        return f"{name}!"


class Public(BaseModel):
    model_config = ConfigDict(extra="allow")
    id: Annotated[int, Field(ge=0)]
    owner: Public | None = None
    by_name: dict[str, Public] = {}


class Private(Public):
    password: str = "marker"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]


@tool(timeout=1)
def book(
    guest: Guest,
    nights: Annotated[int, AfterValidator(even)] = 2,
    day: datetime.date | None = None,
    ticket: uuid.UUID | None = None,
    json: bool = False,
    pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None = None,
) -> str:
    """Books a room.

    Args:
        nights: An even number.
    """
    return repr((guest.name, guest.place, nights, day, json))


@tool
def whole(guest: Guest) -> list[str]:
    return [guest.name, *(friend.name for friend in guest.friends)]


@tool(fallback_json='{"id": 0}')
def account(source: str) -> Public:
    return eval(source)


@tool
def anything(source: str) -> dict[str, Any]:
    return eval(source)


@tool(output_fields=["id", "owner.login", "items[].sku"])
def narrowed(source: str) -> dict:
    return eval(source)


@tool(
    name="math.sum",
    description="Adds numbers.",
    input_schema={
        "type": "dict",
        "properties": {
            "numbers": {"type": "array", "items": {"type": "float"}},
            "start": {"type": "integer", "default": 10},
        },
        "required": ["numbers"],
    },
    output_schema={"type": "object", "properties": {"total": {"type": "number", "maximum": 100}}},
)
def add(numbers, start):
    return {"total": start + sum(numbers), "pid": os.getpid()}


@tool(input_schema={"type": "object", "properties": {"filter[id]": {"type": "integer"}}})
def odd_keys(**arguments) -> list[str]:
    return list(arguments)
