"""Turns the body of a successful reply into the tool's result. It is pure."""

import contextlib
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jiter

from toolcar.contracts.openapi.plans import WITHHELD_ERROR, ReplyPlan
from toolcar.executors.openapi.credentials import Credential, Scrubber
from toolcar.shaping import BadResult, dump
from toolcar.shaping.allowlist import Allowlist
from toolcar.shaping.complaints import hides_an_error, is_blank
from toolcar.shaping.json_text import parse_unrounded

_WITHHELD = "The reply had a body, but the tool declares none of its fields."
_WITHHELD_OBJECT = "[withheld object]"
_MAY_HAVE_FAILED = "The reply also reports an error, so the rest may be incomplete."
_SIGNS_OF_WITHHOLDING = tuple(map(jiter.to_json, [_WITHHELD, _WITHHELD_OBJECT, _MAY_HAVE_FAILED]))
_KINDS: dict[type, str] = {dict: "an object", list: "a list"}


class Reply(NamedTuple):
    status: int
    media_type: str
    charset: str | None
    body: bytes


class ReplyReader:
    def __init__(self, plan: ReplyPlan, secrets: tuple[Credential, ...], max_bytes: int) -> None:
        self._plan = plan
        self._secrets = secrets
        self._max_bytes = max_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._portable_plan, self._secrets, self._max_bytes)

    def read(self, reply: Reply) -> bytes:
        try:
            value = self._value(reply)
            result = dump(value, self._max_bytes)
            if self._scrubber.may_be_in(result):
                return dump(self._scrubber.scrub(value), self._max_bytes)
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
            return _withheld(reply)
        text = _text(reply)
        try:
            value = parse_unrounded(text.encode())
        except ValueError:
            if is_text:
                return text
            raise BadResult("is not JSON") from None
        if is_text and not isinstance(value, str | dict | list):
            return text  # such as a token that is all digits
        if plan.kinds and not isinstance(value, plan.kinds):
            raise BadResult(f"is not {' or '.join(map(_KINDS.__getitem__, plan.kinds))}")
        kept = self._allowlist.keep(value)
        complains = isinstance(value, dict) and hides_an_error(value, kept)
        if complains and all(is_blank(value[key]) for key in kept):
            raise BadResult("reports an error in an undeclared field; declare it to let it through")
        if kept == {} and value:
            if plan.needs_a_field:
                raise BadResult("has none of the declared fields, although the spec requires some")
            return _withheld(reply)
        # Writing it out is far quicker than walking it.
        kept = _mark_emptied(kept, value) if b"{}" in jiter.to_json(kept) else kept
        # Beside data it may be the record's own, as a failed job's is. So the call does not fail.
        return {WITHHELD_ERROR: _MAY_HAVE_FAILED} | kept if complains else kept

    @cached_property
    def _scrubber(self) -> Scrubber:
        return Scrubber(self._secrets)

    @cached_property
    def _allowlist(self) -> Allowlist:
        return Allowlist(self._plan.allowlist)

    @cached_property
    def _portable_plan(self) -> ReplyPlan:
        """One that can be hashed, so that the other process builds its allowlist once."""
        return self._plan._replace(allowlist=jiter.to_json(self._plan.allowlist))


@lru_cache(maxsize=64)
def _restore(plan: ReplyPlan, secrets: tuple[Credential, ...], max_bytes: int) -> ReplyReader:
    return ReplyReader(plan._replace(allowlist=jiter.from_json(plan.allowlist)), secrets, max_bytes)


def withholds(result: bytes) -> bool:
    return any(sign in result for sign in _SIGNS_OF_WITHHOLDING)


def _withheld(reply: Reply) -> dict[str, Any]:
    return {"http_status": reply.status, "note": _WITHHELD}


def _mark_emptied(kept: Any, whole: Any) -> Any:
    """An object that the allowlist has emptied must not pass for one that came empty."""
    if isinstance(kept, list):
        return list(map(_mark_emptied, kept, whole))
    if not isinstance(kept, dict) or not whole:
        return kept
    return {key: _mark_emptied(item, whole[key]) for key, item in kept.items()} or _WITHHELD_OBJECT


def _text(reply: Reply) -> str:
    try:
        with contextlib.suppress(LookupError):  # a name such as "utf8mb4"
            return reply.body.decode(reply.charset or "utf-8").removeprefix("\ufeff")
        return reply.body.decode("utf-8-sig")
    except UnicodeError:
        raise BadResult("is not text in the encoding that it names, or else UTF-8") from None
