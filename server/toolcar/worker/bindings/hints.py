"""Reads a function's type hints, and explains those that cannot be a contract."""

import contextlib
import typing
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import PydanticUserError
from pydantic_core import SchemaError

from toolcar.core.failure import SetupError
from toolcar.worker.bindings.binding import definition_of


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return typing.get_type_hints(definition_of(function), include_extras=True)
    except (NameError, TypeError, AttributeError, SyntaxError) as error:
        raise SetupError(
            f"a type hint cannot be resolved: {error}."
            " Correct it, or import the type outside `if TYPE_CHECKING`."
        ) from None


@contextlib.contextmanager
def explaining(what: str) -> Iterator[None]:
    """Around the building of a type's validator or schema."""
    try:
        yield
    except SchemaError as error:  # such as a pattern that Pydantic cannot compile
        reason = str(error).splitlines()[-1].strip()
        raise SetupError(
            f"{what} has a rule that Pydantic refuses ({reason}). Correct it."
        ) from None
    except PydanticUserError as error:
        reason = str(error).partition("\n")[0].partition(". Set ")[0]
        if error.code in ("schema-for-unknown-type", "invalid-for-json-schema"):
            reason = f"has no JSON form ({reason}). Use plain types or a Pydantic 2 model."
        else:
            reason = f"cannot be used: {reason}"
        raise SetupError(f"{what} {reason}") from None
