import collections
import dataclasses
import datetime
import decimal
import enum
import types
import uuid

import pydantic
from google.protobuf.message import Message

from toolcar import tool


@dataclasses.dataclass
class Order:
    state: str
    paid: bool
    secret: str = "hidden"


class OrderModel(pydantic.BaseModel):
    state: str
    paid: bool
    secret: str = "hidden"


class LineModel(pydantic.BaseModel):
    sku: str
    quantity: int


Colour = enum.Enum("Colour", {"RED": "r", "BLUE": "b"})
MODULES = {m.__name__: m for m in (collections, datetime, decimal, types, uuid)}


@tool
def echo(**fields):
    return fields


@tool
def natives(from_, **fields):
    return {"reprs": {name: repr(value) for name, value in {**fields, "from": from_}.items()}}


@tool(name="ruled")
@tool(name="computed")
def nothing(**fields):
    return None


@tool(name="make_everything")
@tool(name="make_order")
@tool(name="make_names")
def make(source):
    return eval(source, globals() | MODULES)


@tool
def takes_message(request: Message):
    request.quantity += 1
    return request


@tool
async def takes_model(request: LineModel):
    return request.model_copy(update={"quantity": request.quantity + 1})
