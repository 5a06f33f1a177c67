from collections.abc import Sequence
from typing import Any

from toolcar.context.settings import ContextSettings
from toolcar.core.call import Offload, Step
from toolcar.core.tool import Tool


class LeanContext:
    def __init__(self, settings: ContextSettings, state: Any, offload: Offload) -> None:
        self.steps: list[Step] = []

    def built_in_tools(self, tools: Sequence[Tool]) -> list[Tool]:
        return []
