"""Compares the folder's contracts with a server's reflection, anew on each connection."""

import asyncio
from collections.abc import Sequence

from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core import log
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.executors.grpc.compatibility import Declared, misfits
from toolcar.executors.grpc.reflection import reflect
from toolcar.executors.grpc.server import Server

# Behind a proxy, a server can arrive or be mended while the connection stays up.
_RECHECK_SECONDS = 5.0
# Keeps a server that hangs up at each question from being asked without a pause.
_PAUSE = 0.1


class Comparison:
    def __init__(self, upstream: str, server: Server, rpcs: Sequence[Rpc]) -> None:
        self._upstream = upstream
        self._server = server
        self._rpcs = rpcs
        self._misfits: dict[str, list[str]] = {}
        self._tried = asyncio.Event()
        self._current = asyncio.Event()

    async def misfits(self) -> dict[str, list[str]]:
        """By the rpc's path, once the server has been tried."""
        await self._tried.wait()
        return self._misfits

    async def admit(self, rpc: Rpc) -> None:
        """Raises Failure if a value would arrive as another, in either direction."""
        await self._current.wait()
        if found := self._misfits.get(rpc.path):
            raise Failure(ErrorCode.EXECUTION_FAILED, log={"hint": found[0]})

    async def watch(self) -> None:
        while True:
            answered = await self._compare()
            self._tried.set()
            if self._server.connected:
                self._current.set()
            settled = answered and not self._misfits
            try:
                async with asyncio.timeout(None if settled else _RECHECK_SECONDS):
                    await self._server.disconnection()
            except TimeoutError:
                continue
            self._current.clear()
            await asyncio.sleep(0 if answered else _PAUSE)
            await self._server.channel.channel_ready()

    async def _compare(self) -> bool:
        """Return whether the server answered, if only to say that it has no reflection."""
        found: dict[str, list[str]] = {}
        for service in dict.fromkeys(rpc.path.partition("/")[0] for rpc in self._rpcs):
            try:
                if (reflected := await reflect(self._server, [service])) is None:
                    return False
                rpcs = [rpc for rpc in self._rpcs if rpc.path.startswith(f"{service}/")]
                found |= await asyncio.to_thread(_misfits_of, rpcs, reflected)
            except Exception as error:  # Calls wait for this, so no answer may end the watch.
                why = str(error) if isinstance(error, SetupError) else type(error).__name__
                log.info("a contract is not compared", service=service, reason=why.split(". ")[0])
        if found != self._misfits:
            for reason in dict.fromkeys(each for reasons in found.values() for each in reasons):
                log.error("a contract does not fit", upstream=self._upstream, reason=reason)
        self._misfits = found
        return True


def _misfits_of(rpcs: Sequence[Rpc], reflected: bytes) -> dict[str, list[str]]:
    """The rpcs are of one service."""
    ours, theirs = Declared(rpcs[0].contract.descriptors.serialized), Declared(reflected)
    return {
        rpc.path: [f"{rpc.place}: {each}" for each in found]
        for rpc in rpcs
        if (found := dict.fromkeys(misfits(rpc.path, ours, theirs)))
    }
