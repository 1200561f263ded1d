"""A cache of compiled CPU kernels that only ever saves time.

numba's own raises if it has nowhere to write or the disk is full, and runs a damaged file. It also
watches only the function's own source file, and would miss an edit to what that inlines. This one
keeps numba's choice of folder and its serialisation, and mends those.
"""

import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

_SOURCES = sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py")))))


def _warn(reason: str) -> None:
    advice = "set NUMBA_CACHE_DIR to a writable folder to keep them"
    warnings.warn(f"the CPU kernels are compiled at every start ({reason}): {advice}", stacklevel=1)


class _CheckedFiles:
    """A file for each signature and processor: the SHA-256 of the compiled code, then the code."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name

    def _path(self, key: object) -> Path:
        identity = repr((key, numba.__version__, _SOURCES.digest()))
        return self.folder / f"{self.name}.{sha256(identity.encode()).hexdigest()[:16]}.nbc"

    def load(self, key: object) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, code = content[:32], content[32:]
        return pickle.loads(code) if sha256(code).digest() == checksum else None

    def save(self, key: object, compiled: Any) -> None:
        code, path = dumps(compiled), self._path(key)
        try:
            path.write_bytes(sha256(code).digest() + code)
        except OSError:
            with suppress(OSError):
                path.unlink()
            raise


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(Path(self.cache_path), self._impl.filename_base)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            _warn(f"{error.strerror} in numba's cache")


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _OptionalCache(function)
    except RuntimeError:  # numba's "no locator available"
        _warn("numba has no folder to write to")
        return NullCache()
