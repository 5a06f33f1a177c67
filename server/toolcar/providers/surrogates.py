"""Half of a surrogate pair, which a model can write and no strict parser reads."""

import re
from collections.abc import Callable

import msgspec

from toolcar.providers.turn import Turn

_HALF = re.compile(
    r"\\u[dD](?:[89abAB]\w\w(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]\w\w\\u[dD])[c-fC-F]\w\w)"
)
# Stands for arguments that held one, and is refused for the same reason that they would be.
_BROKEN_ARGUMENTS = r'{"":"\ud800"}'


def read_despite_halves(read: Callable[[str], Turn], body: str) -> Turn:
    """Read a response so that a half spoils only the call that holds it."""
    try:
        return read(body)
    except msgspec.DecodeError:
        # With escaped backslashes spelt another way, each `\u` that is left starts an escape.
        pieces = _HALF.split(body.replace("\\\\", "\\u005c"))
        if len(pieces) == 1:
            raise
    # Arguments that change with the stand-in held a half.
    turn, other = (read(stand_in.join(pieces)) for stand_in in ("\ufffd", "\ufffc"))
    calls = [
        call if call.arguments == twin.arguments else call._replace(arguments=_BROKEN_ARGUMENTS)
        for call, twin in zip(turn.calls, other.calls, strict=True)
    ]
    return Turn(calls, turn.cut_off)
