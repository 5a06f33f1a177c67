"""`grpc.health.v1`, on the main listeners and on one of its own for probes."""

from collections.abc import Iterable

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from toolcar.fronts.grpc import listeners

_Status = health_pb2.HealthCheckResponse
# Serving for as long as the process answers at all, also while it starts and drains.
LIVENESS = "liveness"


class Health:
    def __init__(self) -> None:
        self._servicer = health.aio.HealthServicer()
        self._services = {""}
        self._probe_server: grpc.aio.Server | None = None

    def add_to(self, server: grpc.aio.Server) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)

    async def start(self, address: str | None) -> str | None:
        """Begin as not serving. With an address, listen there with no other service."""
        await self._servicer.set(LIVENESS, _Status.SERVING)
        await self.report(())
        if address is None:
            return None
        self._probe_server = grpc.aio.server(options=listeners.OPTIONS)
        self.add_to(self._probe_server)
        bound = listeners.bind(self._probe_server, address, None)
        await self._probe_server.start()
        return bound

    async def report(self, serving: Iterable[str]) -> None:
        """Mark these services as serving, and all others not. "" is the sidecar as a whole."""
        self._services |= (serving := set(serving))
        for name in self._services:
            await self._servicer.set(
                name, _Status.SERVING if name in serving else _Status.NOT_SERVING
            )

    async def stop(self) -> None:
        if self._probe_server:
            await self._probe_server.stop(None)
