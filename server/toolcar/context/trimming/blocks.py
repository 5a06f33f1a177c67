"""Turns the content blocks that providers have in common into pieces."""

import re
from functools import partial
from typing import Any, TypeGuard

import jiter

from toolcar.context.trimming.pieces import Part, Piece, Role

Json = dict[str, Any]

# Estimates: providers charge for a picture by its size, and for a file by its contents.
IMAGE_TOKENS = 1000
_MOST_ENCODED_TOKENS = 1500
_ENCODED = re.compile(r"[A-Za-z0-9+/_=-]{200,}")


class Misshapen(Exception):
    """The text says what a message lacks, and quotes nothing of it."""


def is_signed(block: Json) -> bool:
    if isinstance(reasoning := block.get("reasoningContent"), dict):
        block = reasoning.get("reasoningText") or {"signature": reasoning.get("redactedContent")}
        return isinstance(block, dict) and bool(block.get("signature"))
    kind = block.get("type")
    return kind == "redacted_thinking" or (kind == "thinking" and bool(block.get("signature")))


def content_piece(role: Role, block: Json) -> Piece:
    piece = unsigned_piece(part_of(role), block)
    piece.signed = role == "assistant" and is_signed(block)
    return piece


def unsigned_piece(part: Part, block: Json) -> Piece:
    text = block.get("text")
    return Piece(part, text) if isinstance(text, str) else opaque_piece(part, block)


def opaque_piece(part: Part, block: Json) -> Piece:
    if "image" in block or "image" in str(block.get("type")):
        return Piece(part, "", IMAGE_TOKENS)
    text = as_text(block)
    encoded = sum(min(len(run) // 5, _MOST_ENCODED_TOKENS) for run in _ENCODED.findall(text))
    return Piece(part, _ENCODED.sub("", text) if encoded else text, encoded)


def call_piece(named: Json, arguments: Any, call_id: Any) -> Piece:
    return Piece(
        "tool_calls", as_text(arguments), call_id=as_text(call_id), name=as_text(named.get("name"))
    )


def result_pieces(holder: Json, key: str, call_id: Any) -> list[Piece]:
    """Only its text is replaced: `read_result` could not give back a picture or a file."""
    content = holder.get(key)
    if not _are_objects(content):
        replace = partial(holder.__setitem__, key)
        return [Piece("tool_results", as_text(content), call_id=as_text(call_id), replace=replace)]
    texts = [block for block in content if _is_text(block)]
    others = [block for block in content if not _is_text(block)]

    def replace_blocks(digest: str) -> None:
        fields = {name: value for block in texts for name, value in block.items() if name != "json"}
        holder[key] = [fields | {"text": digest}, *others]

    text = "\n".join(as_text(block.get("text", block.get("json"))) for block in texts)
    result = Piece("tool_results", text, call_id=as_text(call_id), replace=replace_blocks)
    return [result, *(opaque_piece("tool_results", block) for block in others)]


def _are_objects(value: Any) -> TypeGuard[list[Json]]:
    return type(value) is list and set(map(type, value)) <= {dict}


def _is_text(block: Json) -> bool:
    return isinstance(block.get("text"), str) or block.keys() == {"json"}


def part_of(role: Role) -> Part:
    return "tool_results" if role == "tool" else role


def role_of(message: Json, roles: dict[str, Role]) -> Role:
    if not isinstance(role := message.get("role"), str) or role not in roles:
        raise Misshapen(f"needs a `role` among {', '.join(roles)}")
    return roles[role]


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return jiter.to_json(value).decode()


def as_blocks(content: Any) -> list[Json]:
    if content is None or isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return as_objects(content, "content")


def as_objects(value: Any, name: str) -> list[Json]:
    if not _are_objects(value):
        raise Misshapen(f"needs an array of objects as `{name}`")
    return value


def as_object(value: Any, name: str) -> Json:
    if not isinstance(value, dict):
        raise Misshapen(f"needs an object as `{name}`")
    return value
