"""What a prompt holds in place of a long text: its title, its handle and an outline."""

import re
from typing import NamedTuple

from toolcar.context import handles
from toolcar.context.nodes import compact
from toolcar.core import tokens

# An outline takes a twentieth of its document's tokens, within these bounds.
_OUTLINE_TOKENS = 40, 500
_LINE_CHARACTERS = 70
_TITLE_CHARACTERS = 200
_SAMPLES = 16
_HEADING = re.compile(
    r"^\ufeff?(?:(?P<fence>```|~~~)"
    r"|(?P<marks>#{1,6})[ \t]+(?P<marked>\S.*)"
    r"|(?P<underlined>\w.{0,200})\n(?P<rule>={3,}|-{3,})[ \t\r]*$"
    r"|(?P<numbered>(?:(?i:chapter|section|article|part|appendix) [0-9IVXA-Z]+\b"
    r"|第.{1,8}?[章節节条條]).{0,80})$)",
    re.MULTILINE,
)


class Outline(NamedTuple):
    """See StoreDocumentResponse in context.proto."""

    outline: str
    prompt: str
    document_tokens: int
    prompt_tokens: int


class _Line(NamedTuple):
    offset: int
    level: int
    text: str


def describe(text: str, title: str, handle: str) -> Outline:
    size, (least, most) = tokens.count(text), _OUTLINE_TOKENS
    lines = _with_samples(text, _headings(text))
    outline = _write(lines, min(max(size // 20, least), most))
    name = f" {compact(title[:_TITLE_CHARACTERS])}" if title else ""
    prompt = (
        f"The document{name} ({len(text)} characters) is stored under the handle {handle}."
        f" Call {handles.READ_RESULT} with a query to search it, or with an offset to read it."
        f" Outline, by offset:\n{outline}"
    )
    return Outline(outline, prompt, size, tokens.count(prompt))


def _headings(text: str) -> list[_Line]:
    lines, in_code = [], False
    for found in _HEADING.finditer(text):
        if found["fence"]:
            in_code = not in_code
        elif not in_code:
            level = len(found["marks"] or "") or (2 if (found["rule"] or "=")[0] == "-" else 1)
            words = found["marked"] or found["underlined"] or found["numbered"]
            lines.append(_Line(found.start(), level, words))
    return lines


def _with_samples(text: str, headings: list[_Line]) -> list[_Line]:
    """Where a long stretch has no heading, the first words of a line stand in for one."""
    stride = max(len(text) // _SAMPLES, 4 * _LINE_CHARACTERS)
    covered = {line.offset // stride + near for line in headings for near in (-1, 0, 1)}
    level = min((line.level for line in headings), default=0) + 1
    starts = (
        at and (text.find("\n", at, at + stride // 2) + 1 or at)
        for at in range(0, len(text), stride)
        if at // stride not in covered
    )
    samples = [_Line(at, level, text[at : at + 2 * _LINE_CHARACTERS]) for at in starts]
    return sorted(headings + samples)


def _write(lines: list[_Line], budget: int) -> str:
    """The deepest headings give way first. Then the rest are thinned, evenly."""
    while True:
        if len(lines) <= budget:
            top = min(line.level for line in lines)
            outline = "\n".join(
                f"{offset}: {'  ' * (level - top)}{' '.join(text.split())[:_LINE_CHARACTERS]}"
                for offset, level, text in lines
            )
            if len(lines) == 1 or tokens.count(outline) <= budget:
                return outline
        deepest = max(line.level for line in lines)
        higher = [line for line in lines if line.level < deepest]
        count = min(len(lines) * 4 // 5, budget)
        lines = higher if higher[2:] else [lines[n * len(lines) // count] for n in range(count)]
