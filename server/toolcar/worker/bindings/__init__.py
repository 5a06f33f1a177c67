"""How each kind of contract hands arguments to a function and shapes what it returns."""

from collections.abc import Callable, Mapping
from typing import Any

from toolcar.worker.bindings.binding import Binding
from toolcar.worker.bindings.proto import bind_rpc

__all__ = ["Binding", "bind"]


def bind(function: Callable[..., Any], plan: Mapping[str, Any]) -> Binding:
    # The other kinds load libraries that a Protobuf tool's worker can do without.
    match plan["kind"]:
        case "proto":
            return bind_rpc(function, plan)
        case "json-schema":
            from toolcar.worker.bindings.json_schema import bind_schema

            return bind_schema(function, plan)
        case _:
            from toolcar.worker.bindings.type_hints import bind_type_hints

            return bind_type_hints(function, plan)
