"""Stand-ins for the names that some provider forbids."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping

import jiter

from toolcar.core.schema import Schema
from toolcar.providers.schemas.simplify import simplify

_MAX_LENGTH = 64
_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_PROPERTY_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def aliases(names: Iterable[str]) -> dict[str, str]:
    """Map each name that is not valid everywhere to one that is, whatever the names' order."""
    return _stand_ins(names, _TOOL_NAME)


def property_aliases(schema: Schema) -> dict[str, str]:
    """Map a stand-in to each top-level key that Claude's APIs refuse, such as `filter[id]`."""
    keys = _stand_ins(simplify(schema)["properties"], _PROPERTY_KEY)
    return {alias: key for key, alias in keys.items()}


def with_property_aliases(simple: Schema) -> Schema:
    """A simplified schema with those stand-ins in place."""
    keys = _stand_ins(simple["properties"], _PROPERTY_KEY)
    renamed = {keys.get(key, key): value for key, value in simple["properties"].items()}
    result = {**simple, "properties": renamed}
    if "required" in simple:
        result["required"] = [keys.get(key, key) for key in simple["required"]]
    return result


def with_real_keys(text: str, aliases: Mapping[str, str]) -> str:
    """Undo the renaming that an export did. The providers that need it send well-formed JSON."""
    try:
        value = jiter.from_json(
            text.encode(), catch_duplicate_keys=True, float_mode="lossless-float"
        )
        renamed = {aliases.get(key, key): item for key, item in value.items()}
    except (ValueError, AttributeError):
        return text
    return jiter.to_json(renamed).decode() if len(renamed) == len(value) else text


def _stand_ins(names: Iterable[str], valid: re.Pattern[str]) -> dict[str, str]:
    plain = {name: name if valid.fullmatch(name) else _plain(name) for name in sorted(names)}
    claims = Counter(plain.values())
    result = {}
    for name, alias in plain.items():
        if alias == name:
            continue
        # Where two names meet, neither gets the plain form: an old call must not reach the other.
        if claims[alias] > 1 or not valid.fullmatch(alias):
            stem, digest = alias[: _MAX_LENGTH - 9], name
            while alias in claims:
                digest = hashlib.sha256(digest.encode()).hexdigest()
                alias = f"{stem}_{digest[:8]}"
            claims[alias] = 1
        result[name] = alias
    return result


def _plain(name: str) -> str:
    plain = "_".join(re.findall(r"[A-Za-z0-9_-]+", name))
    return f"_{plain}" if re.match(r"[0-9-]", plain) else plain
