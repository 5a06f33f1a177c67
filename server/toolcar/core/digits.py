"""Tells from JSON text alone, and so quickly, whether it may hold a number that no float can."""

import re

_LONG_FRACTION = re.compile(r"(?<![\d.])(?=[\d.]{17})\d++\.\d++")
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789.E", b"0000000000e")
# No integer of fewer digits is too large for a float.
_LONG_INTEGER = 309
_STRIDE = 8
# A float holds any 15 digits.
_LONG_NUMBER = 16


def may_be_rounded(text: str) -> bool:
    """By its many digits, or by an extreme exponent."""
    outline = text.encode(errors="replace").translate(_DIGITS_AS_ZEROS)
    return b"0" * _LONG_NUMBER in outline or b"0e-000" in outline


def has_many_digits(data: bytes) -> bool:
    return _has_digits(data, _LONG_NUMBER)


def has_rounded_fraction(text: str) -> bool:
    """Unlike `may_be_rounded`, it passes over long ids, and floats that are written in full."""
    return may_be_rounded(text) and any(
        repr(float(number)) != number for number in _LONG_FRACTION.findall(text)
    )


def may_overflow(data: bytes) -> bool:
    # A sample of the bytes clears most texts at a fraction of the cost.
    return (
        len(data) >= _LONG_INTEGER
        and _has_digits(data[::_STRIDE], _LONG_INTEGER // _STRIDE)
        and _has_digits(data, _LONG_INTEGER)
    )


def _has_digits(data: bytes, in_a_row: int) -> bool:
    return b"0" * in_a_row in data.translate(_DIGITS_AS_ZEROS)
