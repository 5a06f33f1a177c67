"""Turns Pydantic's errors into violations that hold no values."""

from collections.abc import Callable, Iterable
from typing import Any, Final, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails, PydanticKnownError
from pydantic_core.core_schema import ErrorType

from toolcar.core import redaction
from toolcar.core.codes import NOT_STARTED, ErrorCode
from toolcar.core.failure import MAX_VIOLATIONS, Failure, Violation, field_path
from toolcar.core.schema import ERROR_CODE, FROM_CONTEXT, Schema
from toolcar.reading import wording
from toolcar.shaping import BadResult
from toolcar.shaping.allowlist import Allowlist

REPEATED_KEY: Final = "repeated_key"

_KNOWN = frozenset({*get_args(ErrorType), REPEATED_KEY})
# The parts of a built-in message that come from the contract. Any other may quote the input.
_FROM_CONTRACT = frozenset(
    {
        *("gt", "ge", "lt", "le", "multiple_of", "min_length", "max_length"),
        *("expected", "expected_tags", "expected_schemes", "expected_version", "discriminator"),
        *("max_digits", "decimal_places", "whole_digits", "class_name", "class", "field_type"),
    }
)
# These are worded as in any other kind of contract: the keyword, and where its setting is.
_KEYWORDS = {
    "string_too_short": ("minLength", "min_length"),
    "string_too_long": ("maxLength", "max_length"),
    "too_short": ("minItems", "min_length"),
    "too_long": ("maxItems", "max_length"),
    "string_pattern_mismatch": ("pattern", "pattern"),
}


def validating(validate: Callable[[Any], Any], schema: Schema) -> Callable[[Any], Any]:
    """Wrap a validator of arguments so that it raises Failure."""
    fields = schema.get("properties", {})

    def checked(arguments: Any) -> Any:
        try:
            return validate(arguments)
        except ValidationError as error:
            details = error.errors(include_url=False, include_input=False)
            log = redaction.describe(error) if redaction.show_values else {}
        # The contract has checked the types, so such an error is from another branch of a union.
        meant = [detail for detail in details if not detail["type"].endswith("_type")]
        details = (meant or details)[:MAX_VIOLATIONS]
        at_fault = [fields.get(detail["loc"][0], {}) for detail in details if detail["loc"]]
        if source := next((f[FROM_CONTEXT] for f in at_fault if FROM_CONTEXT in f), None):
            raise Failure(ErrorCode.MISSING_CONTEXT, f"The application's {source} is not valid.")
        code = next((f[ERROR_CODE] for f in at_fault if ERROR_CODE in f), "INVALID_ARGUMENTS")
        violations = [
            Violation(field_path(_declared(d["loc"], schema)), _rule(d), _expectation(d))
            for d in details
        ]
        raise Failure(ErrorCode[code], "", NOT_STARTED, list(dict.fromkeys(violations)), log=log)

    return checked


def bad_result(error: ValidationError, schema: Schema) -> BadResult:
    detail = error.errors(include_url=False, include_input=False)[0]
    return BadResult(f"is not valid: {_expectation(detail)}", *_declared(detail["loc"], schema))


def _declared(location: Iterable[str | int], schema: Schema) -> list[str | int | None]:
    return Allowlist(schema).declared(location)


def _rule(detail: ErrorDetails) -> str:
    return detail["type"] if detail["type"] in _KNOWN else "custom"


def _expectation(detail: ErrorDetails) -> str:
    kind = detail["type"]
    if kind not in _KNOWN or kind in ("value_error", "assertion_error"):
        return "was refused by the tool's own check; see the field's description"
    if kind == "bytes_invalid_encoding":
        return "must be base64"
    if kind == REPEATED_KEY:
        return "must not have two spellings of one key"
    if kind in _KEYWORDS:
        keyword, setting = _KEYWORDS[kind]
        return wording.rule(keyword, detail["ctx"][setting])
    context = {
        key: value if key in _FROM_CONTRACT or isinstance(value, int) else "…"
        for key, value in detail.get("ctx", {}).items()
    }
    text = PydanticKnownError(kind, context or None).message()  # type: ignore[arg-type]
    return text.replace("Input should", "must").removesuffix(", …").removesuffix(": …")
