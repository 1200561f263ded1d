"""The picture files that a command was given. A bad one is named, and the rest go on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import typer

from sprig.cli.terminal import say
from sprig.data.images import Loaded, list_images, load_image, visible_files
from sprig.data.importing.captions import TABLES, read_captions
from sprig.errors import SprigError


@dataclass(frozen=True)
class PictureFile:
    index: int  # among all that were listed, the bad ones too
    path: Path
    loaded: Loaded
    captions: Sequence[str]

    @property
    def record(self) -> dict[str, Any]:
        """How each JSON object about this file begins."""
        about = {"resized": self.loaded.resized, "source_size": self.loaded.source_size[::-1]}
        return {"file": str(self.path), "caption": self.captions[0], **about}


class Pictures:
    """A folder's listing passes over `others`: the masks, and the results of an earlier run."""

    def __init__(
        self,
        arguments: Sequence[Path],
        captions: Sequence[str],
        own_captions: bool,
        others: Sequence[Path | None],
    ) -> None:
        if own_captions and captions:
            raise SprigError("give --caption or --own-captions, not both")
        self._captions = None if own_captions else captions or [""]
        self._others = [path.resolve() for path in others if path is not None and path.is_dir()]
        self._read_captions = lru_cache(1)(read_captions)
        self._failures = 0
        self._listed: list[tuple[Path, list[str]]] = []
        for argument in arguments:
            with self.carrying_on():
                self._listed.append((argument, self._list(argument)))
        if not len(self):
            self.finish()
            raise SprigError("there is no picture outside the folders of masks and results")

    def __len__(self) -> int:
        return sum(len(files) for _, files in self._listed)

    def files(self) -> Iterator[str | Path]:
        """The pictures, and the tables of captions beside them."""
        for argument, files in self._listed:
            yield from files
            yield from (argument.parent / table for table in TABLES)
            if argument.is_dir():
                yield from (f for f in visible_files(argument) if f.name.lower() in TABLES)

    def read(self, canvas: Sequence[int]) -> Iterator[PictureFile]:
        listed = ((argument, Path(file)) for argument, files in self._listed for file in files)
        for index, (argument, path) in enumerate(listed):
            picture = None
            with self.carrying_on():
                loaded = load_image(path, canvas)
                picture = PictureFile(index, path, loaded, self._captions_of(path, argument))
            if picture is not None:
                if loaded.note:
                    say(f"note: {path} was {loaded.note}; the results are for that", err=True)
                yield picture

    @contextmanager
    def carrying_on(self, path: Path | None = None) -> Iterator[None]:
        try:
            yield
        except (SprigError, PermissionError) as error:
            self._failures += 1
            say(f"error: {path}: {error}" if path else f"error: {error}", err=True)

    def finish(self) -> None:
        if self._failures:
            raise typer.Exit(1)

    def _list(self, argument: Path) -> list[str]:
        files = [str(path) for path in list_images([argument])]
        for other in self._others:
            if argument.resolve() in other.parents:
                inner = argument / other.relative_to(argument.resolve())
                files = [file for file in files if not Path(file).is_relative_to(inner)]
                say(f"note: the pictures in {inner} are not read as inputs", err=True)
        return files

    def _captions_of(self, path: Path, argument: Path) -> Sequence[str]:
        if self._captions is not None:
            return self._captions
        try:
            found = self._read_captions(argument if argument.is_dir() else path.parent)
        except SprigError as error:
            raise SprigError(f"{path} has no caption: {error}") from error
        if path not in found.captions:
            named = (
                line for line in found.problems if str(path) in line or f"({path.name})" in line
            )
            raise SprigError(next(named, f"{path} has no caption"))
        return found.captions[path]
