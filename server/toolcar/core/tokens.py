"""Counts tokens offline: exactly for OpenAI's o200k_base, and as an estimate for other models."""

from collections.abc import Sequence

_ENCODING = "o200k_base"


def count_each(texts: Sequence[str]) -> list[int]:
    import toktok  # It takes a quarter of a second and 60 MB, which most processes never need.

    return list(toktok.batch_count(texts, _ENCODING, threads=1))


def count(text: str) -> int:
    import toktok

    # Cutting nothing off also counts, without the 40 µs that it takes to set up a batch.
    return int(toktok.truncate(text, 2**31, _ENCODING)[1])
