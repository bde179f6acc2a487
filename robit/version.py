"""Which robit this is."""

from functools import cache
from pathlib import Path

VERSION = "0.2.0"


@cache
def code_digest() -> str:
    """Tells apart two installs from git, which may share a version number."""
    import xxhash

    digest = xxhash.xxh128()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
