"""Where a command's results go: never over an input, and never two to one name."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from sprig.errors import SprigError
from sprig.files import atomic_file

if TYPE_CHECKING:
    from PIL import Image

MAX_STEM_BYTES = 200


class Outputs:
    """`--out`: one file if it ends like a file's name, else a folder."""

    def __init__(
        self,
        out: Path,
        inputs: Iterable[str | Path | None],
        model: Path | None,
        suffixes: Sequence[str] = (".png",),
    ) -> None:
        self.out = out
        self.is_file = out.suffix[1:].isalpha() and not out.is_dir()
        self.suffix = out.suffix.lower() if self.is_file else None
        self._inputs = {_identity(path) for path in (*inputs, *_model_files(model)) if path} - {
            None
        }
        self._taken: set[str] = set()
        self.written = False
        if self.suffix not in (None, *suffixes):
            raise SprigError(f"--out must be a folder or a {' or '.join(suffixes)} file, not {out}")
        folder = out.parent if self.is_file else out
        if not (nearest := next(p for p in (folder, *folder.parents) if p.exists())).is_dir():
            raise SprigError(f"cannot write to {out}: {nearest} is a file")
        self._check(out)

    def require_folder(self, reason: str) -> None:
        if self.is_file:
            raise SprigError(f"--out must be a folder, not {self.out}: {reason}")

    def claim(self, stem: str) -> str:
        """`stem`, numbered if an earlier result has it on a disk that ignores case and accents."""
        stem = os.fsencode(stem)[:MAX_STEM_BYTES].decode(errors="ignore") or "image"
        name = next(name for name in _numbered(stem) if folded(name) not in self._taken)
        self._taken.add(folded(name))
        return name

    def write(self, name: str, content: Image.Image | str) -> str:
        """Write to `name` in the folder, or else to the one file. Returns the path."""
        path = self.out if self.is_file else self.out / name
        self._check(path)
        with atomic_file(path) as partial:
            if isinstance(content, str):
                partial.write_text(content, encoding="utf-8")
            else:
                content.save(partial, "PNG")
        self.written = True
        return str(path)

    def _check(self, path: Path) -> None:
        if path.is_file() and _identity(path) in self._inputs:
            raise SprigError(f"{path} is an input, and is never overwritten: choose another --out")


def new_name(stem: str, suffix: str = "") -> Path:
    """A name that nothing in the working folder has."""
    paths = (Path(name + suffix) for name in _numbered(stem))
    return next(path for path in paths if not os.path.lexists(path))


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _identity(path: str | Path) -> tuple[int, int] | None:
    """The same through every link and spelling."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return None
    status = Path(path).stat()
    return status.st_dev, status.st_ino


def _model_files(model: Path | None) -> list[Path]:
    return [] if model is None else [model, model / "config.json", model.parent / "config.json"]
