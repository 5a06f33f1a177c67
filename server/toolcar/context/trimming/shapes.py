"""Judges a value by its shape alone: how likely a later call is to need it, and what it costs."""

import re
import string
from functools import lru_cache
from typing import NamedTuple

from toolcar.context import handles


class Shape(NamedTuple):
    worth: float
    # An estimate.
    tokens: int
    # Its worth, set against its tokens.
    merit: float


# Values that differ only in their letters and digits share a mask, such as `AAA000`.
_MASK = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode()
    + bytes(range(128, 256)),
    b"a" * 26 + b"A" * 26 + b"0" * 10 + b"u" * 128,
)
# The first mask that fits gives a value its worth.
_WORTH = (
    (handles.BLANK.encode().translate(_MASK).decode(), 100.0),
    (r".*00:00.*", 0.3),  # a time, which tools report and seldom take
    (r"00?aa|[0.,]{1,3}|0+\.0+", 0.3),  # a quantity or an ordinal
    (r".* .*|a+://.*", 0.7),  # a phrase or a link
    (r"[0./-]+", 2.5),  # a date or a long number
    (r".*0.*", 4.0),  # an identifier
    (r"A{3,}", 3.0),  # a code
    (r".*(?:[_./@]|aA).*", 2.0),  # a symbol, a path or an address
    (r"[Au].*", 1.5),  # a name
    (r".*", 1.0),
)
_KIND = re.compile("|".join(f"({pattern})" for pattern, _ in _WORTH), re.DOTALL)
_TOKEN = re.compile(r"[ _.-]?(?:A?a{1,9}|AA?)|0{1,3}|u{1,3}|.")


def of(value: str) -> Shape:
    return _of_mask(value.encode().translate(_MASK))


@lru_cache(maxsize=16_384)
def _of_mask(masked: bytes) -> Shape:
    mask = masked.decode()
    kind = _KIND.fullmatch(mask)
    assert kind and kind.lastindex
    worth, tokens = _WORTH[kind.lastindex - 1][1], len(_TOKEN.findall(f" {mask}"))
    return Shape(worth, tokens, worth / tokens**0.25)
