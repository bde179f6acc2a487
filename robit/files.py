"""Writing and fingerprinting files."""

import os
import uuid
from pathlib import Path

import xxhash

_CHUNK_BYTES = 2**18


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
    digest = xxhash.xxh128()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
