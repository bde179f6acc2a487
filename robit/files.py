"""Writing and fingerprinting files."""

import hashlib
import os
import uuid
from pathlib import Path

import xxhash


def write_atomically(path: Path, data: bytes) -> None:
    """Make `path` appear whole or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(data)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def file_digest(path: Path | str) -> str:
    """XXH128. It guards against damage, and SHA-256 would take an eighth of a job's time."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxhash.xxh128).hexdigest()
