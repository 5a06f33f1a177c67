import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import grpc

from toolcar.access.settings import AccessSettings
from toolcar.core.call import Identify


@dataclass(frozen=True)
class Access:
    settings: AccessSettings
    identify: Identify | None = None
    grpc_credentials: grpc.ServerCredentials | None = None


@contextlib.asynccontextmanager
async def open_access(settings: AccessSettings, addresses: Sequence[str]) -> AsyncIterator[Access]:
    yield Access(settings)
