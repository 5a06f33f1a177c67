"""The one source of stand-ins: bytes that follow from a secret key and a value."""

from hashlib import blake2b, shake_128

LETTERS = bytes(97 + n % 26 for n in range(256))
DIGITS = bytes(48 + n % 10 for n in range(256))
HEX = b"0123456789abcdef" * 16
_SEED_BYTES = blake2b.MAX_DIGEST_SIZE


def noise(key: bytes, text: str, size: int) -> bytes:
    """More noise begins as less does."""
    # With a key in front, BLAKE2 is a sound pseudorandom function, and the quickest to set up.
    seed = blake2b(key + text.encode("utf-8", "surrogatepass")).digest()
    if size <= _SEED_BYTES:
        return seed[:size]
    return seed + shake_128(key + seed).digest(size - _SEED_BYTES)


def spell(data: bytes, alphabet: bytes = LETTERS) -> str:
    return data.translate(alphabet).decode()
