"""A provider's history: checked, counted, divided into turns, and written out again."""

from collections.abc import Set
from typing import Any, Literal, get_args

import jiter

from toolcar.context.trimming.blocks import Json, Misshapen, as_object, is_signed, part_of
from toolcar.context.trimming.forms import FORMS
from toolcar.context.trimming.pieces import FRAMING_TOKENS, Message, Part, Piece
from toolcar.core import tokens
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure

# Answers the note on dropped turns, so that roles still alternate. It is one token.
_ACKNOWLEDGEMENT = "OK"
# A message must not be empty.
_IN_PLACE_OF_THINKING = "…"


class History:
    def __init__(self, format: str, messages_json: str) -> None:
        """Raises Failure if the provider would refuse the history as it is."""
        if format.lower() not in FORMS:
            raise _refusal(f"The format must be one of: {', '.join(FORMS)}.")
        self._format, self._form = format.lower(), FORMS[format.lower()]
        self._sources = _parse(messages_json)
        self.messages = [self._read(at, source) for at, source in enumerate(self._sources)]
        self.awaits_results = self._divide()
        self.turns = self.messages[-1].turn + 1 if self.messages else 0
        pieces = [piece for message in self.messages for piece in message.pieces]
        counts = tokens.count_each([piece.name + piece.text for piece in pieces])
        for piece, count in zip(pieces, counts, strict=True):
            piece.tokens += count
        for message in self.messages:
            message.add_up()

    def strip_signed_thinking(self, before_turn: int) -> int:
        """Return how many messages had some."""
        signed = [pair for pair in self.signed() if pair[0].turn < before_turn]
        for message, source in signed:
            message.pieces = [piece for piece in message.pieces if not piece.signed]
            source["content"] = [block for block in source["content"] if not is_signed(block)]
            if all("cachePoint" in block for block in source["content"]):
                kind = {} if self._format == "bedrock" else {"type": "text"}
                source["content"].insert(0, kind | {"text": _IN_PLACE_OF_THINKING})
                message.pieces.append(Piece("assistant", _IN_PLACE_OF_THINKING, 1))
            message.add_up()
        return len(signed)

    def signed(self) -> list[tuple[Message, Json]]:
        """The messages that hold signed thinking, each with its source."""
        return [pair for pair in zip(self.messages, self._sources, strict=True) if pair[0].signed]

    def drop(self, gone: Set[Message], note: str) -> None:
        """Take messages out, and put a note ahead of all that is left but the preamble."""
        pairs = [
            pair for pair in zip(self.messages, self._sources, strict=True) if pair[0] not in gone
        ]
        first = next(at for at, (m, _) in enumerate(pairs) if m.role not in ("system", "tool"))
        pairs[first:first] = self._say("user", note), self._say("assistant", _ACKNOWLEDGEMENT)
        self.messages, self._sources = [m for m, _ in pairs], [source for _, source in pairs]

    def tokens_by_part(self) -> dict[str, int]:
        parts = dict.fromkeys(get_args(Part), 0)
        for message in self.messages:
            pieces = message.pieces
            parts[pieces[0].part if pieces else part_of(message.role)] += FRAMING_TOKENS
            for piece in pieces:
                parts[piece.part] += piece.tokens
        return parts

    def write(self) -> str:
        return jiter.to_json(self._sources).decode()

    def _say(self, role: Literal["user", "assistant"], text: str) -> tuple[Message, Json]:
        piece = Piece(role, text, tokens.count(text))
        return Message(role, [piece]), self._form.say(role == "user", text)

    def _read(self, at: int, source: Json) -> Message:
        try:
            return self._form.read(as_object(source, "the message"))
        except Misshapen as error:
            raise _refusal(f"Message {at} {error}. Is the format `{self._format}` right?") from None

    def _divide(self) -> bool:
        """Number the turns, and return whether the last calls still await their results."""
        # Ids repeat, so a result belongs to a call that is still open.
        unanswered: dict[str, int] = {}
        turn, begun, called_at, answering, passed_over = 0, False, -1, False, False
        continuing: list[Message] = []
        for at, message in enumerate(self.messages):
            linked = [piece for piece in message.pieces if piece.call_id is not None]
            if linked and message.role == "system":
                raise _refusal(f"Message {at} is the system's, but has a tool call or result.")
            answers = bool(linked) and linked[0].part == "tool_results"
            goes_on = message.role == "user" or (message.role == "assistant" and answering)
            passed_over = bool(unanswered) and (passed_over or (goes_on and not answers))
            if passed_over and self._form.answers_at_once:
                break
            if message.role == "user" and not answers and not unanswered:
                turn, begun = turn + begun, True
            message.turn, answering = turn, answers
            for piece in linked:
                if piece.part == "tool_calls":
                    called_at = called_at if unanswered else at
                    call_id = piece.call_id or ""
                    unanswered[call_id] = unanswered.get(call_id, 0) + 1
                elif not _close(unanswered, piece):
                    # A Responses request may begin by answering the response that it continues.
                    if begun or called_at >= 0 or self._form.answers_at_once:
                        raise _refusal(f"Message {at} has a tool result without its call.")
                    continuing.append(message)
        # The provider holds their calls, so they must stay though the first turn goes.
        for message in continuing if turn else ():
            message.role = "system"
        if passed_over and unanswered:
            raise _refusal(f"Message {called_at} has a tool call without its result.")
        return bool(unanswered)


def _close(unanswered: dict[str, int], result: Piece) -> bool:
    """Where either side has no id, they pair by position."""
    call_id = result.call_id or next(iter(unanswered), "")
    call_id = call_id if call_id in unanswered else ""
    if call_id not in unanswered:
        return False
    unanswered[call_id] -= 1
    if not unanswered[call_id]:
        del unanswered[call_id]
    return True


def _parse(messages_json: str) -> list[Any]:
    try:
        data = messages_json.encode()
        sources = jiter.from_json(data, allow_inf_nan=False, float_mode="lossless-float")
    except ValueError as error:
        # jiter names the kind of mistake and its place, and quotes nothing.
        raise _refusal(f"The messages are not valid JSON: {error}.") from None
    if not isinstance(sources, list):
        raise _refusal("The messages must be a JSON array.")
    return sources


def _refusal(message: str) -> Failure:
    return Failure(ErrorCode.INVALID_ARGUMENTS, message)
