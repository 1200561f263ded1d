"""Checksums of a split: a CRC-32 of each image, record and embedding, and a digest of them all."""

import hashlib
import json
import logging
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sprig.data.store import manifest as names
from sprig.files import cached

log = logging.getLogger(__name__)

_WORTH_CACHING = 2**26  # bytes


def crcs(pieces: Iterable[bytes]) -> NDArray[np.uint32]:
    return np.fromiter(map(zlib.crc32, pieces), "<u4")


def file_crcs(path: Path, lengths: Iterable[int]) -> NDArray[np.uint32]:
    """Of a file's consecutive pieces."""
    with path.open("rb") as file:
        return crcs(map(file.read, lengths))


def split_digest(folder: Path, table: NDArray[np.uint32]) -> str:
    """Covers every file: `table` is [N,2+variants], and a changed offset changes a row of it."""
    digest = hashlib.sha256(table.tobytes())
    for tier in names.TIERS:
        path = folder / names.tier_file(tier)
        digest.update(hashlib.sha256(path.read_bytes() if path.is_file() else b"").digest())
    return digest.hexdigest()


def remembered(folder: Path, digest: Callable[[], str]) -> str:
    """`digest()`, which reads all of `folder`, from the cache unless a file has been touched."""
    stats = [path.stat() for path in sorted(folder.rglob("[!.]*")) if path.is_file()]
    size = sum(stat.st_size for stat in stats)
    if size < _WORTH_CACHING:
        return digest()
    # No device number: it differs between the machines that mount one disk.
    state = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]

    def read() -> bytes:
        log.info("%s has no checksums: reading its %.1f GB to identify it", folder, size / 1e9)
        return digest().encode()

    return cached(
        f"digests/{hashlib.sha256(json.dumps(state).encode()).hexdigest()}", read
    ).decode()
