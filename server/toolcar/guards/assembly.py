"""Puts the guards in order."""

from toolcar.core.call import Offload, Step
from toolcar.guards.breaker import Breaker
from toolcar.guards.concurrency import Concurrency
from toolcar.guards.idempotency import Idempotency
from toolcar.guards.loops import Loops
from toolcar.guards.rate import Rate
from toolcar.guards.retry_budget import RetryBudget
from toolcar.guards.second_try import second_try
from toolcar.guards.settings import GuardSettings
from toolcar.state.settings import check_amounts
from toolcar.state.store import State


class Guards:
    def __init__(self, settings: GuardSettings, state: State, offload: Offload) -> None:
        check_amounts(settings, "retries", "loop_repeats", "breaker_failures")
        breaker = Breaker(settings.breaker_failures, settings.breaker_pause)
        self.breaker_states = breaker.states
        self.screens: list[Step] = [RetryBudget(state.runs, settings.retries)]
        # Outermost first. A stored outcome is given whatever the other guards would say, and
        # a second try counts once for the breaker but twice for the quotas.
        self.guards: list[Step] = [
            Idempotency(state.records, offload, settings.idempotency_ttl),
            *([Loops(state.runs, offload, settings.loop_repeats)] if settings.loop_repeats else []),
            *([breaker] if settings.breaker_failures else []),
            second_try,
            Concurrency(),
            Rate(),
        ]
