"""The names under which results and documents are stored."""

import hmac
import re

READ_RESULT = "read_result"
# The `origin` of that tool.
BUILT_IN = "built-in"
RESULT, DOCUMENT = "r", "d"

# 79 bits. In decimal every handle costs the same few tokens, so no budget depends on the key.
_DIGITS = 24
PATTERN = f"[{RESULT}{DOCUMENT}]_[0-9]{{{_DIGITS}}}"
# Stands in for a handle while a text is measured.
BLANK = f"{RESULT}_{'0' * _DIGITS}"

_ENDING = re.compile(f"_[0-9]{{{_DIGITS}}}")


def mint(key: bytes, content: bytes, kind: str = RESULT) -> str:
    """The same key and content always give the same handle. Each caller has a key of its own."""
    number = int.from_bytes(hmac.digest(key, content, "sha256")) % 10**_DIGITS
    return f"{kind}_{number:0{_DIGITS}}"


def find_all(text: str) -> list[str]:
    # A pattern that begins with a literal is found many times faster.
    found = (text[match.start() - 1 : match.end()] for match in _ENDING.finditer(text, 1))
    return list(dict.fromkeys(each for each in found if each[0] in (RESULT, DOCUMENT)))
