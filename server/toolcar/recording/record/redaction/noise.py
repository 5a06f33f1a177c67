"""The one source of stand-ins: bytes that follow from a secret key and a value."""

from hashlib import shake_128

LETTERS = bytes(97 + n % 26 for n in range(256))
DIGITS = bytes(48 + n % 10 for n in range(256))
HEX = b"0123456789abcdef" * 16


def noise(key: bytes, text: str, size: int) -> bytes:
    # A sponge with its key in front is a sound pseudorandom function, of any length.
    return shake_128(key + text.encode("utf-8", "surrogatepass")).digest(size)


def spell(data: bytes, alphabet: bytes = LETTERS) -> str:
    return data.translate(alphabet).decode()
