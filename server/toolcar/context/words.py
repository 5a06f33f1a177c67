"""What searches share: how text becomes terms, and how a term is weighed."""

import math
import re
import unicodedata
from functools import lru_cache

import Stemmer

# Scripts without spaces between words, or with particles joined on: Thai, Lao, Myanmar, Khmer,
# kana, Han and Hangul. They are matched by pairs of characters.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\U00020000-\U0003134f"
)
# The vowel signs of India's scripts are not `\w`, but are parts of words.
_WORD = re.compile(rf"([{_UNSPACED}]+)|(\d+|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963\u0981-\u0dff])+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLERS = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been but by can could d did do does for from had has
        have he her his how i if in is it its ll m me my of on or our please re s she should so
        some t that the their them then there these they this those to us ve was we were what when
        where which who why will with would you your""",
    )
)

# BM25's usual constants.
_SATURATION, _LENGTH_EFFECT = 1.2, 0.75


def fold(text: str) -> str:
    """Without case, accents and differences of width."""
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", plain).casefold()


def split(text: str) -> list[str]:
    """The folded words that carry meaning, or all of them if none does."""
    words = []
    for run, word in _WORD.findall(fold(_HUMP.sub(" ", text))):
        words += [word] if word else [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
    return [word for word in words if word not in _FILLERS] or words


def stem(word: str) -> str:
    return _stem(word) if len(word) <= 30 else word


def rarity(holders: int, among: int) -> float:
    return math.log(1 + (among - holders + 0.5) / (holders + 0.5))


def strength(occurrences: float, relative_length: float) -> float:
    damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * relative_length)
    return occurrences * (_SATURATION + 1) / (occurrences + damping)


@lru_cache(maxsize=16_384)
def _stem(word: str) -> str:
    # A stemmer must not be shared between threads.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))
