"""An identity provider's published keys, followed through their rotation."""

import asyncio
import time
from collections.abc import Callable
from urllib.parse import urlsplit

import jwt

from toolcar.access.exposure import is_loopback
from toolcar.access.keys import Key, keys_in_set
from toolcar.core import log
from toolcar.core.failure import SetupError

# A key that the provider withdraws is trusted for at most this long.
_REFRESH_SECONDS = 300.0
# After a fetch that brought nothing new, no token can cause another for this long.
_QUIET_SECONDS = 5.0
_FETCH_SECONDS = 3.0


class RemoteKeys:
    def __init__(self, url: str) -> None:
        if not _is_safe(url):
            raise SetupError(
                "--jwks-url must be an https:// URL, or http:// on loopback."
                " For keys from elsewhere, save the set in a file and use --jwt-key."
            )
        self.value: list[Key] = []
        # Whether the last fetch succeeded, so that a token that no key fits is known to be bad.
        self.current = False
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=_FETCH_SECONDS)
        self._changed: Callable[[], None] = lambda: None
        self._fetching: asyncio.Task[None] | None = None
        self._quiet_until = 0.0

    async def watch(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        while True:
            await self.refresh()
            await asyncio.sleep(_REFRESH_SECONDS if self.current else _QUIET_SECONDS)

    async def refresh(self) -> None:
        """Fetch the keys, or join a fetch that is under way, unless one was just in vain."""
        if self._fetching is None and time.monotonic() >= self._quiet_until:
            self._fetching = asyncio.create_task(self._fetch())
        if self._fetching:
            await asyncio.wait([self._fetching], timeout=_FETCH_SECONDS)
            self.current = self.current and self._fetching is None

    def _download(self) -> list[Key]:
        # An error page that says 200 has no `keys`, and must not pass for an empty set.
        return keys_in_set({"keys": self._client.fetch_data()["keys"]})

    async def _fetch(self) -> None:
        earlier = self.value
        try:
            self.value = await asyncio.to_thread(self._download)
        except Exception as error:
            self.current = False
            log.warning("cannot fetch --jwks-url; the earlier keys still hold", cause=_cause(error))
        else:
            self.current = True
            if not self.value:
                log.warning("--jwks-url has no public signing key, so every JWT is refused")
        self._fetching = None
        if all(key in earlier for key in self.value):
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
        if any(key not in self.value for key in earlier):
            self._changed()


def _is_safe(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    host = parts.hostname or ""
    return bool(host) and (
        parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host))
    )


def _cause(error: BaseException) -> str:
    """The kind of fault, without its text, which may hold the URL's secrets."""
    error = error.__cause__ or error
    if status := getattr(error, "status", None):
        return f"HTTP {status}"
    reason = getattr(error, "reason", None)
    return type(reason if isinstance(reason, Exception) else error).__name__
