from typing import Any

from toolcar.core.call import Step
from toolcar.guards.settings import GuardSettings


class Guards:
    def __init__(self, settings: GuardSettings, state: Any) -> None:
        self.screens: list[Step] = []
        self.guards: list[Step] = []

    def breaker_states(self) -> dict[str, str]:
        return {}
