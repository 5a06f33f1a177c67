"""Gives one call's arguments their stand-ins, and checks that the contract judges them alike."""

from collections.abc import Iterator, Mapping
from typing import Any

import jiter
from msgspec import Raw

from toolcar import providers
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure
from toolcar.core.tool import Contract, ReadOptions
from toolcar.recording import typed
from toolcar.recording.format import Breach, CallRecord, Unread
from toolcar.recording.outcomes import breaches
from toolcar.recording.paths import Vocabulary
from toolcar.recording.record.redaction.places import Places
from toolcar.recording.record.redaction.rules import reader_of, schema_tells_all

# None for a valid call.
Verdict = tuple[ErrorCode, tuple[Breach, ...]] | None

# Further draws, for rules that the schema does not tell, are bounded in number and in text.
_REDRAWS = 40
_REDRAWN_BYTES = 64 * 1024


class Redactor:
    def __init__(self, contract: Contract, options: ReadOptions, key: bytes) -> None:
        self._contract = contract
        self._options = options
        self._key = key
        self._reader = reader_of(contract.input_schema)
        self._root = Places(self._reader.document).root
        self._whole = reader_of(contract.whole_schema) if contract.hidden else self._reader
        self._whole_root = Places(self._whole.document).root
        self._fits_schema = self._whole.document.validator.is_valid
        self._schema_tells_all = schema_tells_all(contract)
        self._aliases = providers.property_aliases(contract.input_schema)
        self.vocabulary = Vocabulary(contract.whole_schema)

    def redact(
        self, record: CallRecord, sent: str | bytes, hidden: Mapping[str, Any] | None, plain: bool
    ) -> None:
        """Fill in the record's arguments. `plain` ones were valid without any repair."""
        try:
            real = self._value(sent, plain)
        except Failure:
            record.unread = Unread("not_json" if type(sent) is str else "not_a_message", len(sent))
            return
        record.typed = type(sent) is bytes
        arguments = self._root.replace(self._key, real)
        supplied = self._supplied(self._key, hidden) if hidden else {}
        if not (
            plain
            and self._schema_tells_all
            and self._fits_schema(arguments | supplied if supplied else arguments)
        ):
            wanted = None if plain else self._verdict(sent, hidden or {})
            if (found := self._judge(record, arguments, supplied)) != wanted:
                redraws = self._redraws(real, hidden or {}, arguments, supplied, wanted, found)
                for _, redrawn in zip(range(_REDRAWN_BYTES // (len(sent) + 1)), redraws):  # noqa: B905
                    if self._judge(record, *redrawn) == wanted:
                        arguments, supplied = redrawn
                        break
                else:
                    record.verdict_lost = True
        record.arguments = Raw(jiter.to_json(arguments))
        if supplied:
            record.hidden = {self._contract.hidden[name]: value for name, value in supplied.items()}

    def _value(self, sent: str | bytes, plain: bool) -> Any:
        """The arguments as repaired, without defaults: a replay may have others."""
        if isinstance(sent, bytes):
            if (value := typed.to_value(self._contract, sent)) is None:
                raise Failure(ErrorCode.INVALID_ARGUMENTS)
            # Protobuf's JSON has long integers as strings.
            return self._reader.read(jiter.to_json(value).decode(), ReadOptions()).value
        if self._aliases:
            sent = providers.with_real_keys(sent, self._aliases)
        if plain:
            return jiter.from_json(sent.encode(), cache_mode="keys")
        return self._reader.read(sent, self._options).value

    def _supplied(self, key: bytes, hidden: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in hidden.items() if value is not None}
        if not all(self._whole_root.member(name).takes(value) for name, value in given.items()):
            # The context is all strings, whatever its fields' types.
            given = self._whole.read(jiter.to_json(given).decode(), ReadOptions()).value
        supplied: dict[str, Any] = self._whole_root.replace(key, given)
        return supplied

    def _redraws(
        self,
        real: Any,
        hidden: Mapping[str, Any],
        arguments: Any,
        supplied: dict[str, Any],
        wanted: Verdict,
        found: Verdict,
    ) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Other stand-ins for as few fields as may do, since these are not equal across calls."""
        if not isinstance(real, dict):
            return
        differing = set(wanted[1] if wanted else ()) ^ set(found[1] if found else ())
        names = [name for name in real if name in arguments]
        blamed = [n for n in names if any(breach.field.startswith(n) for breach in differing)]
        for n in range(_REDRAWS):
            key = self._key + b"redraw %d" % n
            fresh = self._root.replace(key, real)
            # A rule on the whole message blames no field: try each alone, and then all.
            alone = [names[n % len(names)]] if names and n < _REDRAWS * 3 // 4 else names
            chosen = {name: fresh[name] for name in blamed or alone}
            missing = found and found[0] is ErrorCode.MISSING_CONTEXT
            yield (
                (arguments, self._supplied(key, hidden))
                if missing
                else (arguments | chosen, supplied)
            )

    def _judge(self, record: CallRecord, arguments: Any, supplied: Mapping[str, Any]) -> Verdict:
        message = typed.to_message(self._contract, arguments) if record.typed else None
        sent = jiter.to_json(arguments).decode() if message is None else message
        return self._verdict(sent, supplied)

    def _verdict(self, sent: str | bytes, hidden: Mapping[str, Any]) -> Verdict:
        if self._aliases and isinstance(sent, str):
            sent = providers.with_real_keys(sent, self._aliases)
        try:
            self._contract.read(sent, hidden, self._options)
        except Failure as failure:
            return failure.code, breaches(failure.violations, self.vocabulary)
        return None
