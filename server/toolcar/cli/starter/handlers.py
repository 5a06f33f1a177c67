from typing import Annotated

from pydantic import Field

from toolcar import tool


@tool  # It is named like the rpc in tools.proto, so that is its contract.
def greet(name: str, excitement: int) -> dict[str, str]:
    return {"text": f"Hello, {name}{'!' * excitement}", "secret": "not declared, so never sent"}


@tool(idempotency_level="NO_SIDE_EFFECTS")  # No rpc has this name: the hints are the contract.
def word_count(text: Annotated[str, Field(min_length=1, description="The text to count.")]) -> int:
    """Counts the words in a text."""
    return len(text.split())
