"""How a call ended. Without that, the values of its result could pass for a success."""

from typing import Any

from toolcar.core.codes import MAY_HAVE_RUN

WARNING = f"{MAY_HAVE_RUN} Do not repeat it."
_MOST_FLAGS = 6
_LONGEST_NAME = 40


def without_fallback(result: Any) -> Any:
    """A fallback's values are made up, and only their place beside the error says so."""
    if type(result) is dict and "error" in result and "fallback" in result:
        return {key: value for key, value in result.items() if key != "fallback"}
    return result


def describe(result: Any) -> str:
    """The warning not to repeat the call, or the result's own booleans, the false ones first."""
    if type(result) is dict and "shortened" in result:
        if type(earlier := result.get("outcome")) is str:
            return earlier[: _MOST_FLAGS * (_LONGEST_NAME + len("=false "))]
        result = result.get("partial", result)
    if type(result) is not dict:
        return ""
    # Gemini's form holds an error without the key around it.
    error = result.get("error", result)
    if type(error) is dict and str(error.get("next")).startswith(MAY_HAVE_RUN):
        return WARNING
    flags = [
        f"{key}={str(wanted).lower()}"
        for wanted in (False, True)
        for key, value in result.items()
        if value is wanted and key != "shortened" and len(key) <= _LONGEST_NAME
    ]
    return " ".join(flags[:_MOST_FLAGS])
