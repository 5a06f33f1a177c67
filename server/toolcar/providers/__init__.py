"""Each provider's forms of tool definitions, calls and results. Pure functions, and no SDK."""

from toolcar.providers.formats import FORMATS, TURN_FORMATS, export, read_turn, write_results
from toolcar.providers.names import aliases, property_aliases, with_real_keys
from toolcar.providers.turn import FormatError, Turn, TurnCall

__all__ = [
    "FORMATS",
    "TURN_FORMATS",
    "FormatError",
    "Turn",
    "TurnCall",
    "aliases",
    "export",
    "property_aliases",
    "read_turn",
    "with_real_keys",
    "write_results",
]
