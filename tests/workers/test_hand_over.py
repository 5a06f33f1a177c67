"""Quick calls are handed to a worker several at a time. None may run twice, or be misreported."""

import asyncio
import random
from collections import Counter

from harness import Sidecar, write_folder
from noise import despite_noise
from toolcar_client import AsyncClient

HANDLERS = """
    import os, time
    from toolcar import tool

    ledger = os.open("ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    @tool(timeout=1)
    def pay(number: int, how: str) -> int:
        os.write(ledger, b"%d\\n" % number)
        if how == "crash":
            os._exit(1)
        if how != "quick":
            time.sleep({"slow": 0.005, "slower": 0.03, "hang": 60}[how])
        return number
"""
WEIGHTS = {"quick": 1000, "slow": 6, "slower": 2, "crash": 2, "hang": 1}


@despite_noise
def test_a_slow_or_dying_call_does_not_touch_those_behind_it(tmp_path):
    kinds = random.Random(1).choices(list(WEIGHTS), list(WEIGHTS.values()), k=10_000)
    work, outcomes = enumerate(kinds), {}

    async def call_all(address):
        async def caller():
            for number, how in work:
                outcomes[number] = await client.call("pay", {"number": number, "how": how})

        async with AsyncClient(address) as client:
            await asyncio.gather(*(caller() for _ in range(64)))

    folder = write_folder(tmp_path, {"handlers.py": HANDLERS, "ledger": ""})
    with Sidecar(folder, "--breaker-failures", 0) as sidecar:
        asyncio.run(call_all(sidecar.address))

    runs = Counter(map(int, (folder / "ledger").read_text().split()))
    for number, outcome in outcomes.items():
        if outcome.ok:
            assert (outcome.value, runs[number]) == (number, 1)
        elif outcome.error.execution.name == "EXECUTION_NOT_STARTED":
            assert not runs[number]
        else:
            assert (kinds[number], runs[number]) in (("crash", 1), ("hang", 1))
    assert sum(outcome.ok for outcome in outcomes.values()) > 9500
