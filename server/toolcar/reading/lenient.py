"""Rewrites the dialects that models write into strict JSON. It never adds a closing mark.

JSON5 parsers lack Python's literals, and JSON-repair libraries close cut-off text. What is not
understood here is left as it stands, for the strict parser to refuse.
"""

import re

from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure

CUT_OFF = "The arguments are cut off, or a quote in a string is not escaped. Send the whole call."

_FENCE = re.compile(r"(`{3,}+|~{3,}+)[ \t]*+(?:[A-Za-z][\w+-]*+)?")
_END_TOKEN = r"<[|\uff5c][\w\u2581/ -]+[|\uff5c]>|</[\w:.-]+>|\[/[A-Z_]+\]|<(?:eos|end_of_\w+)>"
_END_TOKENS = re.compile(rf"(?:(?:{_END_TOKEN})\s*)+\Z")
# Searching only this far from the end keeps the search linear.
_TAIL = 256
# Every quantifier is possessive and an open string or comment runs to the end: no backtracking.
_TOKEN = re.compile(
    r"""
      (?P<string> "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' )
    | (?P<division> (?<=\d) [ ]*+ // [ ]*+ [\d.]++ [ ,]*+ (?=[\r\n]) )
    | (?P<comment> (?://|\#)[^\r\n]*+ | /\*.*?\*/ )
    | (?P<open> ["'] | /\* )
    | (?<![\w$.-]) (?: (?P<key> [\w$-]++ (?=\s*+:) ) | (?P<literal> (?:True|False|None)\b ) )
    """,
    re.VERBOSE | re.DOTALL,
)
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"|[\[{,]\s*+,)|,(?=\s*+[\]}])', re.DOTALL)
# In `"<a href="//host">"`, what looks like a comment is the rest of a string.
_ENDS_A_STRING = re.compile(r"""["'][\s,\]}]*+\Z""")
_IN_STRING = re.compile(
    r'\\(?:x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)|["\n\r\t]', re.DOTALL
)
_RAW = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_LITERALS = {"True": "true", "False": "false", "None": "null"}


class Rewriter:
    """Rewrites one text, and keeps the kinds of repair that it took."""

    def __init__(self) -> None:
        self.kinds: dict[str, None] = {}
        self._string_end = 0

    def rewrite(self, text: str) -> str:
        text = _TOKEN.sub(self._token, self._unwrap(text))
        return _TRAILING_COMMA.sub(lambda m: m[1] or self._note("trailing_comma", ""), text)

    def _note(self, kind: str, replacement: str) -> str:
        self.kinds[kind] = None
        return replacement

    def _unwrap(self, text: str) -> str:
        if text.startswith("\ufeff"):
            text = self._note("byte_order_mark", text[1:])
        text = self._drop_end_tokens(text.strip())
        if fence := _FENCE.match(text):
            body = text[fence.end() :]
            if not body.endswith(fence[1]):
                raise Failure(ErrorCode.INVALID_JSON, CUT_OFF)
            text = self._note("code_fence", body.removesuffix(fence[1]))
        return self._drop_end_tokens(text.strip())

    def _drop_end_tokens(self, text: str) -> str:
        if tokens := _END_TOKENS.search(text, max(len(text) - _TAIL, 0)):
            return self._note("template_token", text[: tokens.start()].rstrip())
        return text

    def _token(self, token: re.Match[str]) -> str:
        text = token[0]
        match token.lastgroup:
            case "string":
                self._string_end = token.end()
                if text[0] == "'":
                    self.kinds["single_quotes"] = None
                return f'"{_IN_STRING.sub(self._character, text[1:-1])}"'
            case "key":
                return self._note("unquoted_key", f'"{text}"')
            case "literal":
                return self._note("python_literal", _LITERALS[text])
            case "comment":
                string_end, self._string_end = self._string_end, 0
                after_string = string_end and not token.string[string_end : token.start()].strip()
                if not (after_string and _ENDS_A_STRING.search(text)):
                    return self._note("comment", " ")
            case "division":
                return text
        raise Failure(ErrorCode.INVALID_JSON, CUT_OFF)

    def _character(self, match: re.Match[str]) -> str:
        text = match[0]
        if text in _RAW:
            return self._note("raw_control_character", _RAW[text])
        if text == '"':
            return r"\""
        # Python's escapes count only in Python's dialect: in JSON, the backslash may be meant.
        if "single_quotes" in self.kinds:
            if text == r"\'":
                return "'"
            if len(text) > 2:
                point = int(text[2:], 16)
                return chr(point) if point > 0xFFFF else f"\\u{point:04x}"
        return text
