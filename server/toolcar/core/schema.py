"""JSON Schema is the one description of arguments and results, whatever the contract's kind.

Keywords that start with `x-toolcar-` carry what JSON Schema cannot say. They are never exported.
"""

from typing import Any

Schema = dict[str, Any]

PRIVATE_PREFIX = "x-toolcar-"
# Beside FROM_CONTEXT: other keys that the handler would take for the same field.
ALSO_NAMED = "x-toolcar-also-named"
FROM_CONTEXT = "x-toolcar-from-context"
SAFE_TO_RECORD = "x-toolcar-safe-to-record"
ERROR_CODE = "x-toolcar-error-code"
# The Protobuf type of a value whose JSON form does not show it, such as "bytes" or "Timestamp".
PROTO_TYPE = "x-toolcar-type"
PROTO_NUMBER = "x-toolcar-number"
# On a map: the schema of its keys before they are written as strings.
MAP_KEY = "x-toolcar-key"
# On an enum: each value's number, by name.
ENUM_NUMBERS = "x-toolcar-numbers"
# On an object: the groups of properties of which at most one may be set.
ONEOFS = "x-toolcar-oneofs"
# On a property: the value that Protobuf gives it when it is not set.
ZERO = "x-toolcar-zero"
# The rules that only the description states, as no keyword fits them.
WORDED_RULES = "x-toolcar-worded-rules"
# On an open object: the names that it refuses all the same, in any spelling.
HIDDEN = "x-toolcar-hidden"
# On a number: one with more digits than a float holds is passed on as a string.
EXACT = "x-toolcar-exact"
# On a number: it becomes a float, so an integer too large for one is refused.
FLOAT = "x-toolcar-float"
# On a date or time: its parser would take a bare number, such as "2030", for seconds since 1970.
CALENDAR = "x-toolcar-calendar"
# On a string: JSON Schema would misread its pattern, which is left to the handler's validator.
FOREIGN_PATTERN = "x-toolcar-foreign-pattern"

# JSON readers that hold numbers as doubles are exact only up to here.
MAX_EXACT_INTEGER = 2**53
