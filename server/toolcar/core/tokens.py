"""Counts tokens offline: exactly for OpenAI's o200k_base, and as an estimate for other models."""

from collections.abc import Sequence


def count_each(texts: Sequence[str]) -> list[int]:
    import toktok  # It takes a quarter of a second and 60 MB, which most processes never need.

    return list(toktok.batch_count(texts, "o200k_base", threads=1))


def count(text: str) -> int:
    return count_each([text])[0]
