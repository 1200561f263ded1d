"""Writing files and folders so that nothing half-written looks complete."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_dir() -> Path:
    """Where data that can be made again is kept: $SPRIG_CACHE, else ~/.cache/sprig."""
    folder = Path(os.environ.get("SPRIG_CACHE") or "~/.cache/sprig").expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix; it replaces `path` if the block succeeds."""
    target = Path(path)
    temporary = _hidden_sibling(target)
    try:
        yield temporary
        sync(temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: str | Path) -> Iterator[Path]:
    """Yield an empty hidden folder; it becomes `path` if the block succeeds.

    A folder already at `path` is deleted then, so check first that it is yours to replace.
    """
    target = Path(path).resolve()
    temporary, previous = _hidden_sibling(target), _hidden_sibling(target)
    temporary.mkdir()
    try:
        yield temporary
        sync(temporary)
        if target.is_dir():
            target.rename(previous)
        temporary.rename(target)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def sync(path: Path) -> None:
    """Push a file, or every file in a folder, to the disk: a rename can outrun its contents."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())


def _hidden_sibling(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".partial-{uuid.uuid4().hex[:12]}{target.suffix}")
