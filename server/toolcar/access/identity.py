"""Decides who a request is from."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from toolcar.access.callers import NamedCallers, digest
from toolcar.access.watched import Watched
from toolcar.core.call import Caller
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure

if TYPE_CHECKING:
    from toolcar.access.jwts import JwtVerifier

_NOBODY = NamedCallers()


@dataclass
class Identity:
    """A token says who the caller is. A certificate does where no token is asked for."""

    sole: Mapping[bytes, Caller]
    named: Watched[NamedCallers] | None
    jwts: JwtVerifier | None
    certified: Callable[[bytes], Caller] | None

    @property
    def takes_tokens(self) -> bool:
        return bool(self.sole or self.named or self.jwts)

    async def identify(self, authorization: str, certificate: bytes) -> Caller:
        named = self.named.value if self.named else _NOBODY
        holder = self.certified(certificate) if self.certified and certificate else None
        if holder and holder.expires <= time.time():  # A connection can outlive its certificate.
            raise Failure(ErrorCode.PERMISSION_DENIED, "The client certificate has expired.")
        if not self.takes_tokens:
            if holder is None:
                raise Failure(ErrorCode.PERMISSION_DENIED, "A client certificate is required.")
            return holder
        if holder and not authorization and holder.claims["sub"] in named.by_certificate:
            caller = named.by_certificate[holder.claims["sub"]]
        else:
            caller = await self._bearer(authorization, named)
        if holder and holder.expires < caller.expires:
            return replace(caller, expires=holder.expires)
        return caller

    async def _bearer(self, authorization: str, named: NamedCallers) -> Caller:
        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            message = "A token is required, as `authorization: Bearer TOKEN`."
            raise Failure(ErrorCode.PERMISSION_DENIED, message)
        if caller := named.by_digest.get(key := digest(token)) or self.sole.get(key):
            return caller
        if self.jwts:
            return await self.jwts.verify(token)
        raise Failure(ErrorCode.PERMISSION_DENIED, "The token is not valid.")
