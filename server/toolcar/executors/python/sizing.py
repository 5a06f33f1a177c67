"""Grows a pool while calls wait for slow ones, and shrinks it when workers stay idle."""

import asyncio
import time
from collections.abc import Callable

from toolcar.executors.python.roster import Roster
from toolcar.executors.python.supply import Supply

# How long calls wait before the pool asks whether more workers would help.
_GROWTH_SECONDS = 0.005
_IDLE_SECONDS = 60.0


class Sizing:
    def __init__(
        self,
        roster: Roster,
        supply: Supply,
        memory_room: Callable[[], int],
        dispatch: Callable[[], None],
    ) -> None:
        self._roster = roster
        self._supply = supply
        self._memory_room = memory_room
        self._dispatch = dispatch
        self._loop = asyncio.get_running_loop()
        self._growth: asyncio.TimerHandle | None = None
        self._shrinking = self._loop.call_later(_IDLE_SECONDS, self._shrink)
        self._closed = False

    def replenish(self) -> None:
        """A worker has left."""
        if not self._closed:
            self._supply.order(self._roster.min_workers - len(self._roster) - len(self._supply))
            self.consider_growth()

    def consider_growth(self) -> None:
        if self._growth is None:
            self._growth = self._loop.call_later(_GROWTH_SECONDS, self._grow)

    def close(self) -> None:
        self._closed = True
        self._supply.close()
        self._shrinking.cancel()

    def _grow(self) -> None:
        if self._closed:
            return
        self._dispatch()
        self._growth = None
        roster, coming = self._roster, len(self._supply)
        room = roster.max_workers - len(roster) - coming
        # Doubling is quick, and a burst of imports does not starve the calls that are running.
        step = max(4, len(roster)) - coming
        if (count := min(self._shortfall() - coming, room, step)) > 0:
            self._supply.order(min(count, max(self._memory_room(), not roster) - coming))
        if roster.waiting or (roster.leases and not roster.idle and not self._supply and room):
            self.consider_growth()

    def _shortfall(self) -> int:
        """How many more workers would be of use, with a warm spare."""
        roster = self._roster
        demand = sum(
            min(1 if roster.concurrent else len(lane.queue), roster.allowance(lane))
            for lane in roster.waiting
            if roster.concurrent or not lane.held or lane.is_slow()
        )
        busy = any(roster.several_lanes or lease.lane.is_slow() for lease in roster.leases.values())
        return demand + (busy and roster.min_workers > 0) - len(roster.idle)

    def _shrink(self) -> None:
        roster, long_ago = self._roster, time.monotonic() - _IDLE_SECONDS
        keep = max(roster.min_workers - len(roster.leases), min(roster.min_workers, 1))
        unused = [worker for worker in roster.idle if worker.idle_since < long_ago]
        for worker in unused[: max(0, len(roster.idle) - keep)]:
            roster.idle.remove(worker)
            worker.dismiss()
        self._shrinking = self._loop.call_later(_IDLE_SECONDS / 4, self._shrink)
