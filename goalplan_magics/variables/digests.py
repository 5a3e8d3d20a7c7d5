"""Digests of values and files, on which two kernels agree."""

from pathlib import Path

import xxhash

from .fingerprints import fingerprints


def digest(value: object) -> str | None:
    """Digest all of a value. None means "not checked", as for a connection or a figure."""
    found = fingerprints({"": value})[""]
    return found.digest if found.exact else None


def file_digest(path: Path) -> str | None:
    """Digest a file's bytes. None if it cannot be read."""
    try:
        return xxhash.xxh3_64_hexdigest(path.read_bytes())
    except OSError:
        return None
