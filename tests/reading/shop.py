"""The four tools of model-output.jsonl, in the schemas of Protobuf and of Pydantic contracts."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field


def closed(required: str = "", /, **properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": required.split(),
        "additionalProperties": False,
    }


class Filter(BaseModel, extra="forbid"):
    min_total: Annotated[float, Field(ge=0)] | None = None
    customer_id: str | None = None


class SearchOrders(BaseModel, extra="forbid"):
    query: Annotated[str, Field(min_length=1, max_length=200)]
    limit: Annotated[int, Field(ge=1, le=100)] = 10
    include_archived: bool = False
    tags: list[str] = []
    status: Literal["OPEN", "SHIPPED", "CANCELLED"] | None = None
    filter: Filter | None = None


TEXT = {"type": "string", "minLength": 1}
SEARCH = closed(
    "query",
    query=TEXT | {"maxLength": 200},
    limit={"type": "integer", "minimum": 1, "maximum": 100},
    include_archived={"type": "boolean"},
    tags={"type": "array", "items": {"type": "string"}},
    status={"type": "string", "enum": ["OPEN", "SHIPPED", "CANCELLED"]},
    filter={"$ref": "#/$defs/shop.Filter", "description": "Narrows the search."},
) | {"$defs": {"shop.Filter": closed(min_total={"type": "number", "minimum": 0}, customer_id=TEXT)}}
PROTO = {
    "search_orders": SEARCH,
    "write_file": closed("path content", path=TEXT, content=TEXT),
    "transfer": closed(
        "account_id amount_cents",
        account_id=TEXT,
        amount_cents={"type": "integer", "minimum": 1, "maximum": 2**63 - 1},
    ),
    "ping": closed(),
}
STYLES = {"proto": PROTO, "pydantic": PROTO | {"search_orders": SearchOrders.model_json_schema()}}
IDEMPOTENT = {"search_orders", "write_file", "ping"}
