"""Makes text that matches a regular expression and has a given length, from the pattern alone.

Libraries that do this cannot be given a length. The caller checks the result, so what is not
understood here, such as a lookahead, is passed over.
"""

import random
import re
import string
import warnings
from functools import lru_cache
from itertools import groupby
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_PLAIN = string.ascii_lowercase
_PRINTABLE = string.digits + string.ascii_letters + string.punctuation + " "
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}
_CATEGORIES |= {f"NOT_{name}": escape.upper() for name, escape in _CATEGORIES.items()}
# What RE2 and ECMAScript can say and Python cannot, as something narrower that it can.
_DIALECT = {
    r"\\z": r"\\Z",
    r"\(\?<(?=\w)": "(?P<",
    r"\\p(?:N|\{N\w?\})|\[:x?digit:\]": r"\\d",
    r"\\p\{Lu\}|\[:upper:\]": "A",
    r"\\p(?:L|\{\w+\})|\[:(?:alpha|alnum|lower|word):\]": r"\\w",
}
_VARIANTS = 8


def matching(pattern: str, length: int, noise: bytes, variant: int = 0) -> str:
    """`noise` should be at least `length` long."""
    source, parts, start = noise.decode("latin-1"), [], 0
    for alphabet, count in _template(pattern, length, (noise[-1] + variant) % _VARIANTS):
        parts.append(source[start : start + count].translate(alphabet))
        start += count
    return "".join(parts)


@lru_cache(maxsize=4096)
def _template(pattern: str, length: int, variant: int) -> list[tuple[str, int]]:
    """Runs of characters, each with a table from a byte to a character."""
    for foreign, own in _DIALECT.items():
        pattern = re.sub(foreign, own, pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parser.parse(pattern)
    except (re.error, OverflowError):
        return []
    alphabets = _sequence(tree, length, random.Random(variant))
    padding = [_PLAIN] * (length - len(alphabets))
    ends = re.search(r"(?<!\\)\$\)*$|\\Z", pattern)
    alphabets = padding + alphabets if ends else alphabets + padding
    return [((alphabet * 256)[:256], len(list(run))) for alphabet, run in groupby(alphabets)]


def _sequence(tree: Any, length: int, chance: random.Random) -> list[str]:
    """The alphabet of each character, for a text as near to this length as the pattern allows."""
    widths = [tree[n : n + 1].getwidth() for n in range(len(tree))]
    alphabets: list[str] = []
    for n, (operator, argument) in enumerate(tree):
        room = length - len(alphabets) - sum(least for least, _ in widths[n + 1 :])
        alphabets += _item(str(operator), argument, min(room, widths[n][1]), chance)
    return alphabets


def _item(operator: str, argument: Any, room: int, chance: random.Random) -> list[str]:
    match operator:
        case "LITERAL":
            return [chr(argument)]
        case "NOT_LITERAL":
            return [_PLAIN.replace(chr(argument), "")]
        case "ANY":
            return [_PLAIN]
        case "IN":
            return [_alphabet(tuple(argument))]
        case "SUBPATTERN":
            return _sequence(argument[-1], room, chance)
        case "BRANCH":
            fitting = [b for b in argument[1] if b.getwidth()[0] <= room <= b.getwidth()[1]]
            short = [b for b in argument[1] if b.getwidth()[0] <= room]
            return _sequence(chance.choice(fitting or short or argument[1]), room, chance)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, body = argument
            return _repeat(least, most, body, room, chance)
    return []


def _repeat(least: int, most: int, body: Any, room: int, chance: random.Random) -> list[str]:
    shortest, longest = body.getwidth()
    count = min(-(-room // max(longest, 1)), room // max(shortest, 1))
    count = min(max(count, least), most)
    if shortest == longest:
        return _sequence(body, shortest, chance) * count
    alphabets: list[str] = []
    for left in range(count, 0, -1):
        alphabets += _sequence(body, (room - len(alphabets)) // left, chance)
    return alphabets


@lru_cache(maxsize=1024)
def _alphabet(members: tuple[tuple[Any, Any], ...]) -> str:
    listed, classes = "", ""
    for operator, argument in members:
        if str(operator) == "CATEGORY":
            classes += _CATEGORIES[str(argument).removeprefix("CATEGORY_")]
        elif str(operator) != "NEGATE":
            low, high = argument if str(operator) == "RANGE" else (argument, argument)
            classes += f"{re.escape(chr(low))}-{re.escape(chr(high))}"
            listed += "".join(map(chr, range(low, min(high, low + 63) + 1)))
    negated = "^" * (str(members[0][0]) == "NEGATE")
    allowed = "".join(dict.fromkeys(re.findall(f"[{negated}{classes}]", _PRINTABLE + listed)))
    # The plainest characters are the likeliest to suit the field's other rules too.
    for kind in (str.islower, str.isalnum, str.isprintable):
        if plain := "".join(filter(kind, allowed)):
            return plain
    return allowed or _PLAIN
