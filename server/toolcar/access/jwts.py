"""Verifies JWTs, and remembers those that it has verified."""

import contextlib
import time
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import jwt

from toolcar.access.callers import caller_id, digest
from toolcar.access.jwks import RemoteKeys
from toolcar.access.keys import Key
from toolcar.access.watched import Watched
from toolcar.core.call import Caller
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure

_MAX_REMEMBERED = 4096
_MAX_TOKEN_LENGTH = 16_384
# How far the issuer's clock may be ahead. Expiry gets no such grace.
_SKEW_SECONDS = 60
_FAR_FUTURE = 2**40

_PROBLEMS: Mapping[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.ImmatureSignatureError: "The token is not valid yet.",
    jwt.InvalidAudienceError: "The token is for another audience.",
    jwt.InvalidIssuerError: "The token is from another issuer.",
}
_NOT_VALID = "The token is not valid."


class JwtVerifier:
    def __init__(
        self, keys: Watched[list[Key]] | RemoteKeys, issuer: str | None, audience: str
    ) -> None:
        self.keys = keys
        self._issuer = issuer
        self._audience = audience
        self._verified: OrderedDict[bytes, Caller] = OrderedDict()

    def forget(self) -> None:
        self._verified.clear()

    async def verify(self, token: str) -> Caller:
        if caller := self._verified.get(key := digest(token)):
            self._verified.move_to_end(key)
        else:
            caller = self._verified[key] = _caller(await self._claims(token))
            if len(self._verified) > _MAX_REMEMBERED:
                self._verified.popitem(last=False)
        if caller.expires <= time.time():
            raise Failure(ErrorCode.PERMISSION_DENIED, _PROBLEMS[jwt.ExpiredSignatureError])
        return caller

    async def _claims(self, token: str) -> dict[str, Any]:
        if len(token) > _MAX_TOKEN_LENGTH:
            raise Failure(ErrorCode.PERMISSION_DENIED, "The token is too long.")
        claims = self._decode(token)
        if claims is None and isinstance(self.keys, RemoteKeys):
            await self.keys.refresh()
            claims = self._decode(token)
            if claims is None and not self.keys.current:
                message = "The keys that would verify the token cannot be fetched."
                raise Failure(ErrorCode.UPSTREAM_UNAVAILABLE, message)
        if claims is None:
            raise Failure(ErrorCode.PERMISSION_DENIED, "No trusted key has signed the token.")
        return claims

    def _decode(self, token: str) -> dict[str, Any] | None:
        """None if no key has signed it."""
        try:
            header = jwt.get_unverified_header(token)
            named, algorithm = header.get("kid"), header.get("alg", "")
            for key in self.keys.value:
                if algorithm in key.algorithms and (named is None or key.id in (None, named)):
                    with contextlib.suppress(jwt.InvalidSignatureError):
                        return jwt.decode(
                            token,
                            jwt.Key.load(key.material, algorithm),
                            options={"require": ["exp", "aud"]},
                            audience=self._audience,
                            issuer=self._issuer,
                            leeway=_SKEW_SECONDS,
                        )
        except jwt.MissingRequiredClaimError as error:
            message = f"The token has no `{error.claim}`."
            raise Failure(ErrorCode.PERMISSION_DENIED, message) from None
        except (jwt.PyJWTError, ValueError, TypeError, RecursionError) as error:
            message = _PROBLEMS.get(type(error), _NOT_VALID)
            raise Failure(ErrorCode.PERMISSION_DENIED, message) from None
        return None


def _caller(claims: dict[str, Any]) -> Caller:
    # Without a name, all such tokens would share their idempotency keys and stored results.
    naming = next((name for name in ("sub", "client_id", "azp") if claims.get(name)), None)
    if naming is None:
        raise Failure(ErrorCode.PERMISSION_DENIED, "The token has no `sub`.")
    return Caller(
        caller_id("jwt", claims.get("iss"), naming, claims[naming]),
        frozenset([*_scopes(claims.get("scope")), *_scopes(claims.get("scp"))]),
        claims,
        min(int(claims["exp"]), _FAR_FUTURE),
    )


def _scopes(claim: object) -> list[str]:
    if isinstance(claim, str):
        return claim.split(" ")
    return [scope for scope in claim if isinstance(scope, str)] if isinstance(claim, list) else []
