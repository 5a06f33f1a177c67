"""Turns the body of a successful reply into the tool's result. It is pure."""

import contextlib
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jiter

from toolcar.contracts.openapi.plans import ReplyPlan
from toolcar.shaping import BadResult, dump
from toolcar.shaping.allowlist import Allowlist

_WITHHELD = "The reply had a body, but the tool declares none of its fields."
_KINDS: dict[type, str] = {dict: "an object", list: "a list"}


class Reply(NamedTuple):
    status: int
    media_type: str
    charset: str | None
    body: bytes


class ReplyReader:
    """`secrets` are taken out of results: an API may repeat its key, as in a next page's URL."""

    def __init__(self, plan: ReplyPlan, secrets: Sequence[str], max_bytes: int) -> None:
        self._plan = plan
        self._secrets = tuple(secrets)
        self._written_secrets = [jiter.to_json(secret)[1:-1] for secret in secrets]
        self._max_bytes = max_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._portable_plan, self._secrets, self._max_bytes)

    def read(self, reply: Reply) -> bytes:
        try:
            value = self._value(reply)
            result = dump(value, self._max_bytes)
            if any(secret in result for secret in self._written_secrets):
                return dump(self._scrub(value), self._max_bytes)
        except BadResult as error:
            raise error.failure() from None
        return result

    def _value(self, reply: Reply) -> Any:
        plan = self._plan
        if not reply.body or reply.body.isspace():
            return {"http_status": reply.status}
        is_text = bool({reply.media_type, "text/*"} & plan.text_types)
        if plan.allowlist is None:
            if is_text:
                return _text(reply)
            if plan.text_types:
                raise BadResult("is not of the media type that the spec declares")
            return {"http_status": reply.status, "note": _WITHHELD}
        text = _text(reply)
        try:
            value = jiter.from_json(text.encode(), allow_inf_nan=False)
        except ValueError:
            if is_text:
                return text
            raise BadResult("is not JSON") from None
        if is_text and not isinstance(value, str | dict | list):
            return text  # such as a token that is all digits
        if plan.kinds and not isinstance(value, plan.kinds):
            raise BadResult(f"is not {' or '.join(map(_KINDS.__getitem__, plan.kinds))}")
        return self._allowlist.keep(value)

    def _scrub(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, "[credential]")
        elif isinstance(value, dict):
            return {self._scrub(key): self._scrub(item) for key, item in value.items()}
        elif isinstance(value, list):
            return list(map(self._scrub, value))
        return value

    @cached_property
    def _allowlist(self) -> Allowlist:
        return Allowlist(self._plan.allowlist)

    @cached_property
    def _portable_plan(self) -> ReplyPlan:
        """One that can be hashed, so that the other process builds its allowlist once."""
        return self._plan._replace(allowlist=jiter.to_json(self._plan.allowlist))


@lru_cache(maxsize=64)
def _restore(plan: ReplyPlan, secrets: tuple[str, ...], max_bytes: int) -> ReplyReader:
    return ReplyReader(plan._replace(allowlist=jiter.from_json(plan.allowlist)), secrets, max_bytes)


def _text(reply: Reply) -> str:
    try:
        with contextlib.suppress(LookupError):  # a name such as "utf8mb4"
            return reply.body.decode(reply.charset or "utf-8").removeprefix("\ufeff")
        return reply.body.decode("utf-8-sig")
    except UnicodeError:
        raise BadResult("is not text in the encoding that it names, or else UTF-8") from None
