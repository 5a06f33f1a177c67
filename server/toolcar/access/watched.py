"""Credentials in files, which are renewed while the sidecar runs."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from toolcar.core import log, redaction
from toolcar.core.failure import SetupError

T = TypeVar("T")

# Polled, because a Kubernetes Secret changes by moving a link, far from the file itself.
_POLL_SECONDS = 1.0
# A file that is still being written may be valid, and wrong.
_SETTLE_SECONDS = 0.2


class Watched(Generic[T]):
    """What `parse` makes of some files' texts. It raises SetupError if they are unusable."""

    def __init__(self, parse: Callable[..., T], *paths: Path) -> None:
        self._parse = parse
        self._paths = paths
        self._texts = self._read()
        self.value = parse(*self._texts)

    async def watch(self, changed: Callable[[], None]) -> None:
        """Follow the files for ever. While they are broken, the earlier value stays."""
        files, reported = list(map(str, self._paths)), None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if await self._renew():
                    changed()
                    log.info("credentials renewed", files=files)
                reported = None
            except Exception as error:
                known = isinstance(error, SetupError)
                why = {"reason": str(error)} if known else redaction.describe(error)
                if why != reported:
                    log.error("renewal failed; the earlier credentials still hold", **why)
                reported = why

    async def _renew(self) -> bool:
        texts = await asyncio.to_thread(self._read)
        if texts == self._texts:
            return False
        await asyncio.sleep(_SETTLE_SECONDS)
        if texts != await asyncio.to_thread(self._read):
            return False
        self.value = await asyncio.to_thread(self._parse, *texts)
        self._texts = texts
        return True

    def _read(self) -> list[str]:
        return [_read_text(path) for path in self._paths]


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path}: save the file as UTF-8 text (PEM, not DER)") from None
