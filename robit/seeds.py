"""Randomness that depends on names alone, and so not on order, workers or other files."""

import hashlib


def derive_seed(*parts: object) -> int:
    """A 64-bit seed that is the same in every process, unlike `hash`."""
    text = "\0".join(map(str, parts)).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def derive_share(*parts: object) -> float:
    """A repeatable number in [0, 1)."""
    return (derive_seed(*parts) >> 11) / 2**53
