"""Takes calls from the fronts and gives each exactly one outcome."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from functools import partial, reduce

from toolcar.core.call import Call, Offload, Outcome, Proceed, Step
from toolcar.core.codes import MODEL
from toolcar.core.failure import Failure
from toolcar.core.settings import Limits
from toolcar.pipeline import outcomes
from toolcar.pipeline.catalog import Catalog
from toolcar.pipeline.pacing import Pacer
from toolcar.pipeline.steps import Admit, Encode, Execute, Read, contain


class Pipeline:
    """observers -> screens -> admit -> read + validate -> guards -> execute + check the result

    Observers see every call's end, as a result or a Failure. Screens also see the calls that
    are never admitted; guards see only valid ones.
    """

    def __init__(
        self,
        offload: Offload,
        limits: Limits,
        *,
        repair: bool = True,
        observers: Sequence[Step] = (),
        screens: Sequence[Step] = (),
        guards: Sequence[Step] = (),
    ) -> None:
        self.catalog = Catalog()
        self.limits = limits
        self.repairs = repair
        self.pacer = Pacer(offload)
        self._loop = asyncio.get_running_loop()
        self._running: dict[Call, asyncio.Task[None]] = {}
        admit = Admit(lambda: self.catalog, limits, repair=repair)
        read = Read(lambda: self.catalog, self.pacer, limits, repair=repair)
        steps: list[Step] = [
            *observers,
            contain,
            *screens,
            admit,
            read,
            Encode(self.pacer),
            *guards,
        ]
        execute: Proceed = Execute(self.pacer)
        self._chain = reduce(_link, reversed(steps), execute)

    @property
    def idle(self) -> bool:
        return not self._running

    def submit(self, call: Call, deliver: Callable[[Outcome], object]) -> None:
        """Run a call in a task of its own, which nothing cancels: use `call.cancel`."""
        self._running[call] = asyncio.Task(self._run(call, deliver), loop=self._loop, name="call")

    async def run(self, call: Call) -> Outcome:
        """Run a call. If this is cancelled, the caller is taken to have gone."""
        return (await self.run_all([call]))[0]

    async def run_all(self, calls: Sequence[Call]) -> list[Outcome]:
        """As `run`, for calls that run side by side."""
        finished: asyncio.Future[None] = self._loop.create_future()
        ended: dict[Call, Outcome] = {}

        def deliver(call: Call, outcome: Outcome) -> None:
            ended[call] = outcome
            if len(ended) == len(calls) and not finished.done():
                finished.set_result(None)

        for call in calls:
            self.submit(call, partial(deliver, call))
        try:
            if calls:
                await finished
        except asyncio.CancelledError:
            for call in calls:
                call.cancel()
            raise
        return [ended[call] for call in calls]

    async def settle(self) -> None:
        """Wait for the calls that have been submitted so far."""
        if self._running:
            await asyncio.wait(self._running.values())

    async def _run(self, call: Call, deliver: Callable[[Outcome], object]) -> None:
        try:
            if self.pacer.strained:
                await self.pacer.turn(call.batch_id or call.name)
            outcome = Outcome(await contain(call, self._chain))
        except Failure as failure:
            if failure.fault is MODEL:
                self.pacer.note_mistake()
            outcome = outcomes.failed(call, failure)
            # They form a cycle with the call, whose arguments would stay until a collection.
            failure.__traceback__ = failure.__context__ = None
        finally:
            del self._running[call]
        deliver(outcome)


def _link(proceed: Proceed, step: Step) -> Proceed:
    # A bound method is much cheaper to call than its object.
    run = step if inspect.isroutine(step) else step.__call__  # type: ignore[operator]
    return lambda call: run(call, proceed)
