"""Hashes, and choices that come out the same on every night and machine."""

import hashlib


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def stable_fraction(text: str) -> float:
    """A number in [0, 1) that depends on `text` alone."""
    return int(digest(text), 16) / 2**64


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
