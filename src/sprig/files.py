"""Writing files and folders whole or not at all, and a cache that is never needed.

Work is done under a hidden name on the target's disk. Missing parent folders are made only when
it has succeeded, and an error names the path that the caller gave.
"""

import errno
import hashlib
import os
import shutil
import stat
import tempfile
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL = ".partial-"
"""How the hidden names begin."""


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix; it replaces `path` if the block succeeds.

    As with `open`, a link is followed, permissions stay, and a read-only file is refused.
    A pipe or a device, such as /dev/stdout, is sent the finished contents.
    """
    path = Path(path)
    if path.is_dir():
        raise _error(errno.EISDIR, path)
    if path.exists() and not os.access(path, os.W_OK):
        raise _error(errno.EACCES, path)
    stream, target = is_stream(path), Path(os.path.realpath(path))
    partial = hidden_path(Path(tempfile.gettempdir()) if stream else target.parent, path.suffix)
    with errors_named(path, partial):
        try:
            partial.touch(exist_ok=False)
            if not stream:
                copy_permissions(target, partial)
            yield partial
            if stream:
                with partial.open("rb") as source, path.open("ab") as sink:
                    shutil.copyfileobj(source, sink)
            else:
                sync(partial)
                with parents_made(target):
                    partial.replace(target)
        finally:
            with suppress(OSError):  # on a read-only disk, even if there is no such file
                partial.unlink()


@contextmanager
def atomic_folder(path: str | Path, replace: bool = True) -> Iterator[Path]:
    """Yield an empty hidden folder; its contents become those of `path` if the block succeeds.

    With `replace`, what `path` held is deleted then, so check first that it is yours. Without,
    a folder that holds anything by then is an error.
    """
    target = Path(os.path.realpath(path))
    # A folder that exists stays: it may be a mount, or some shell's working folder.
    partial = hidden_path(target)
    previous = hidden_path(target)
    with errors_named(path, partial):
        try:
            if target.exists() and not target.is_dir():
                raise _error(errno.ENOTDIR, path)
            partial.mkdir()
            yield partial
            sync(partial)
            if not target.is_dir():
                with parents_made(target):
                    partial.rename(target)
                return
            old = [entry for entry in target.iterdir() if not entry.name.startswith(PARTIAL)]
            if old and not replace:
                raise _error(errno.ENOTEMPTY, path)
            previous.mkdir()
            rename_all(
                [(entry, previous / entry.name) for entry in old]
                + [(entry, target / entry.name) for entry in partial.iterdir()]
            )
            shutil.rmtree(previous)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            with suppress(OSError):  # it is empty, unless the old files could not be put back
                previous.rmdir()


def rename_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Rename each path to a free name. An error or Ctrl-C takes all of them back."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source) and os.path.lexists(target):
                target.rename(source)
        raise


@contextmanager
def parents_made(path: Path) -> Iterator[None]:
    """Make the folders that lead to `path`, and remove them again if the block fails."""
    missing = [folder for folder in path.parents if not os.path.lexists(folder)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def errors_named(path: str | Path, partial: Path) -> Iterator[None]:
    """Make a system error about `partial`, or one that names no file, be about `path`."""
    try:
        yield
    except OSError as error:
        named = Path(error.filename) if isinstance(error.filename, str | Path) else partial
        if error.errno in (None, errno.EPIPE) or not named.is_relative_to(partial):
            raise
        raise _error(error.errno, Path(path, named.relative_to(partial))) from error


def hidden_path(folder: Path, suffix: str = "") -> Path:
    """An unused hidden name in `folder`, or in its nearest parent that exists."""
    nearest = next(parent for parent in (folder, *folder.parents) if os.path.lexists(parent))
    return nearest / f"{PARTIAL}{uuid.uuid4().hex[:12]}{suffix}"


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode and owner of `old`, if it exists and as far as the disk allows."""
    with suppress(OSError):
        status = old.stat()
        new.chmod(stat.S_IMODE(status.st_mode))
        if hasattr(os, "chown"):
            os.chown(new, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device, or the file that this process prints to."""
    if not path.exists() or path.is_dir():
        return False
    for descriptor in (1, 2):
        with suppress(OSError):  # it may be closed
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return not path.is_file()


def sync(path: Path) -> None:
    """Push a file, or every file in a folder, to the disk: a rename can outrun its contents."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())


def cache_dir() -> Path:
    """Where data that can be made again is kept: $SPRIG_CACHE, else ~/.cache/sprig.

    It may not exist, and it may be impossible to make.
    """
    try:
        return Path(os.environ.get("SPRIG_CACHE") or "~/.cache/sprig").expanduser()
    except RuntimeError:  # a user with no home: nothing can be made under the null device
        return Path(os.devnull, "sprig")


def cached(name: str, make: Callable[[], bytes], key: str = "") -> bytes:
    """What `make()` gives, kept in the file `name` under `cache_dir()` if that can be done.

    The file begins with a SHA-256 of `key` and the contents, so one that is damaged, or was made
    under another key, is made again and never parsed. A failure to keep it is only a warning.
    """
    path = cache_dir() / name

    def digest(contents: bytes) -> bytes:
        total = hashlib.sha256(ascii(key).encode())
        total.update(contents)
        return total.digest()

    with suppress(OSError), path.open("rb") as file:
        expected, contents = file.read(hashlib.sha256().digest_size), file.read()
        if digest(contents) == expected:
            return contents
    contents = make()
    try:
        with atomic_file(path) as partial, partial.open("wb") as sink:
            sink.writelines([digest(contents), contents])
    except OSError as error:
        warnings.warn(f"results are not cached in {path.parent}: {error.strerror}", stacklevel=2)
    return contents


def _error(number: int, path: str | Path) -> OSError:
    return OSError(number, os.strerror(number), str(path))
