"""Writes the values that real code has as JSON for a model."""

import base64
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any

import jiter

from toolcar.core.codes import FINISHED, ErrorCode
from toolcar.core.digits import has_many_digits
from toolcar.core.failure import Failure, field_path
from toolcar.core.schema import MAX_EXACT_INTEGER

# Takes a raw result and returns plain JSON values, or raises BadResult.
Shaper = Callable[[Any], Any]

TEXTUAL = (PurePath, IPv4Address, IPv6Address, IPv4Network, IPv6Network)

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_WIDE = b"0" * len(str(MAX_EXACT_INTEGER))


class BadResult(Exception):
    """A result breaks its contract. It names the field and the rule, never the value."""

    def __init__(self, problem: str, *path: str | int | None) -> None:
        self.problem = problem
        self.path = list(path)

    def under(self, step: str | int | None) -> "BadResult":
        self.path.insert(0, step)
        return self

    def __str__(self) -> str:
        return f"{field_path(self.path) or 'the result'} {self.problem}"

    def failure(self) -> Failure:
        return Failure(ErrorCode.INVALID_OUTPUT, execution=FINISHED, log={"hint": str(self)})


def dump(value: Any, max_bytes: int) -> bytes:
    """Write a shaped result, with integers beyond 2^53 as strings."""
    text = _to_json(value)
    if len(text) > max_bytes:
        raise BadResult(f"is over {max_bytes} bytes; return less, or raise --max-result-bytes")
    return _to_json(_widen(value)) if _WIDE in text.translate(_DIGITS_AS_ZEROS) else text


def plain(value: Any) -> Any:
    """Turn anything that has a JSON form into plain JSON values, with nothing left out."""
    text = _to_json(value)
    read = jiter.from_json(text)
    if has_many_digits(text) and jiter.to_json(read) != text:  # It holds a long Decimal.
        return jiter.from_json(text, float_mode="decimal")
    return read


def parse_unrounded(text: bytes) -> Any:
    """For JSON that is written out again, with all its digits."""
    if has_many_digits(text):
        return jiter.from_json(text, allow_inf_nan=False, float_mode="lossless-float")
    return jiter.from_json(text, allow_inf_nan=False)


def duration_text(value: timedelta) -> str:
    return f"{Decimal(value // timedelta(microseconds=1)).scaleb(-6).normalize():f}s"


def message_fields(value: Any) -> Any:
    """A Protobuf message of either runtime in its JSON form; anything else as it is."""
    if hasattr(value, "ListFields"):
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(
            value, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )
    if hasattr(value, "to_binary") and hasattr(value, "desc"):
        from protobuf import message_to_json_value

        return message_to_json_value(value, use_proto_field_name=True, always_emit_implicit=True)
    return value


def _to_json(value: Any) -> bytes:
    try:
        return jiter.to_json(value, allow_inf_nan=False, fallback=_stand_in)
    except UnicodeEncodeError:
        raise BadResult("holds a string that is not valid Unicode") from None
    except ValueError:
        raise BadResult("holds a number that JSON cannot write, such as NaN") from None
    except RecursionError:
        raise BadResult("nests too deeply, or contains itself") from None


def _stand_in(value: Any) -> Any:
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, TEXTUAL):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, warnings=False)
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    if (fields := message_fields(value)) is not value:
        return fields
    if isinstance(value, Mapping) or hasattr(value, "keys"):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    raise BadResult(f"holds a {type(value).__name__}, which has no JSON form")


def _widen(value: Any) -> Any:
    if type(value) is int:
        return str(value) if abs(value) > MAX_EXACT_INTEGER else value
    if type(value) is dict:
        return {key: _widen(item) for key, item in value.items()}
    if type(value) is list:
        return [_widen(item) for item in value]
    return value
