"""Reads each provider's messages. What is not known here is counted, and passes through."""

from collections.abc import Callable
from typing import NamedTuple

from toolcar.context.trimming.blocks import (
    IMAGE_TOKENS,
    Json,
    Misshapen,
    as_blocks,
    as_object,
    as_objects,
    as_text,
    call_piece,
    content_piece,
    opaque_piece,
    part_of,
    result_pieces,
    role_of,
    unsigned_piece,
)
from toolcar.context.trimming.pieces import Message, Piece, Role

_ROLES: dict[str, Role] = {"system": "system", "user": "user", "assistant": "assistant"}
_OPENAI_ROLES: dict[str, Role] = {**_ROLES, "developer": "system"}
_CHAT_ROLES: dict[str, Role] = {**_OPENAI_ROLES, "tool": "tool", "function": "tool"}
_GEMINI_ROLES: dict[str, Role] = {
    "user": "user",
    "system": "system",
    "model": "assistant",
    "function": "tool",
    "tool": "tool",
}


class Form(NamedTuple):
    read: Callable[[Json], Message]
    # Makes a message of plain text, from the user or the model.
    say: Callable[[bool, str], Json]
    # Whether results must directly follow their calls.
    answers_at_once: bool = True


def _read_openai(message: Json) -> Message:
    role = role_of(message, _CHAT_ROLES)
    if role == "tool":
        return Message(role, result_pieces(message, "content", message.get("tool_call_id")))
    pieces = _openai_content(role, message)
    if len(message) == 2 and "content" in message:
        return Message(role, pieces)
    calls = as_objects(message.get("tool_calls") or [], "tool_calls")
    if legacy := message.get("function_call"):
        calls = [*calls, {"function": legacy}]
    for call in calls:
        named = as_object(call.get("function") or call.get("custom") or {}, "function")
        pieces.append(call_piece(named, named.get("arguments", named.get("input")), call.get("id")))
    for key in "reasoning_content", "reasoning", "refusal":
        if thought := message.get(key):
            pieces.append(Piece(role, as_text(thought)))
    return Message(role, pieces)


def _read_responses(item: Json) -> Message:
    kind = as_text(
        item.get("type") or ("message" if "role" in item or "id" not in item else "item")
    )
    if kind == "message" or "role" in item:
        role = role_of(item, _OPENAI_ROLES)
        return Message(role, _openai_content(role, item))
    if kind in ("function_call", "custom_tool_call"):
        arguments = item.get("arguments", item.get("input"))
        return Message("assistant", [call_piece(item, arguments, item.get("call_id"))])
    if kind in ("function_call_output", "custom_tool_call_output"):
        return Message("tool", result_pieces(item, "output", item.get("call_id")))
    if kind == "compaction":  # The provider's own summary of earlier turns, which must stay.
        return Message("system", [opaque_piece("assistant", item)])
    if kind.endswith(("_output", "_response")):
        return Message("tool", [opaque_piece("tool_results", item)])
    return Message("assistant", [opaque_piece("assistant", item)])


def _openai_content(role: Role, message: Json) -> list[Piece]:
    if (content := message.get("content")) is None or isinstance(content, str):
        return [Piece(part_of(role), content)] if content else []
    blocks = as_objects(content, "content")
    for block in blocks:
        if block.get("type") in (None, "tool_use", "tool_result"):
            raise Misshapen("has a content part of another provider")
    return [content_piece(role, block) for block in blocks]


def _read_anthropic(message: Json) -> Message:
    role, pieces = role_of(message, _ROLES), []
    if message.get("tool_calls"):
        raise Misshapen("has OpenAI's `tool_calls`")
    begun, continues = {""}, False
    for block in as_blocks(message.get("content")):
        match block.get("type"):
            case None:
                raise Misshapen("has a content block without `type`")
            case "tool_use":
                pieces.append(call_piece(block, block.get("input"), block.get("id")))
            case "tool_result":
                pieces += result_pieces(block, "content", block.get("tool_use_id"))
            case _:
                pieces.append(content_piece(role, block))
                begun.add(as_text(block.get("id")))
                continues |= as_text(block.get("tool_use_id")) not in begun
    return Message(role, pieces, continues)


def _read_bedrock(message: Json) -> Message:
    role, pieces = role_of(message, _ROLES), []
    for block in as_objects(message.get("content"), "content"):
        use = as_object(block.get("toolUse") or {}, "toolUse")
        result = as_object(block.get("toolResult") or {}, "toolResult")
        if "type" in block:
            raise Misshapen("has a content block of another provider")
        # The provider runs a server's tool itself, and its result stands in the same message.
        if use and use.get("type") in (None, "tool_use"):
            pieces.append(call_piece(use, use.get("input"), use.get("toolUseId")))
        elif result and role == "user":
            pieces += result_pieces(result, "content", result.get("toolUseId"))
        else:
            pieces.append(content_piece(role, block))
    return Message(role, pieces)


def _read_gemini(content: Json) -> Message:
    role, pieces = role_of({"role": content.get("role") or "user"}, _GEMINI_ROLES), []
    for part in as_objects(content.get("parts"), "parts"):
        # Results are paired by position, and only some have ids.
        if call := part.get("functionCall") or part.get("function_call"):
            pieces.append(call_piece(call, as_object(call, "functionCall").get("args"), ""))
        elif answer := part.get("functionResponse") or part.get("function_response"):
            pieces.append(_gemini_result(as_object(answer, "functionResponse")))
        else:
            pieces.append(unsigned_piece(part_of(role), part))
    return Message(role, pieces)


def _gemini_result(answer: Json) -> Piece:
    response = as_object(answer.get("response") or {}, "response")
    key = "error" if "error" in response else "output"
    text = as_text(response[key] if response.keys() == {key} else response)

    def replace(digest: str) -> None:
        answer["response"] = {key: digest}

    if answer.get("parts"):  # Attachments, to which the response refers.
        return Piece("tool_results", text, IMAGE_TOKENS, call_id="")
    return Piece("tool_results", text, call_id="", replace=replace)


def _say(by_user: bool, text: str) -> Json:
    return {"role": "user" if by_user else "assistant", "content": text}


def _say_to_gemini(by_user: bool, text: str) -> Json:
    return {"role": "user" if by_user else "model", "parts": [{"text": text}]}


def _say_to_bedrock(by_user: bool, text: str) -> Json:
    return _say(by_user, text) | {"content": [{"text": text}]}


FORMS = {
    "openai": Form(_read_openai, _say),
    "openai-responses": Form(_read_responses, _say, answers_at_once=False),
    "anthropic": Form(_read_anthropic, _say),
    "gemini": Form(_read_gemini, _say_to_gemini),
    "bedrock": Form(_read_bedrock, _say_to_bedrock),
}
