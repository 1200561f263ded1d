"""The pictures that a command was given: files, folders and datasets' splits.

A bad one is named, and the rest go on.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from PIL import Image

from sprig.cli.results_folder import ResultsFolder
from sprig.cli.terminal import say
from sprig.data.images import Loaded, list_images, load_image, visible_files
from sprig.data.importing.captions import TABLES, Captioned, read_captions
from sprig.errors import SprigError

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

Canvas = tuple[int, int] | None
Read = Callable[["SprigModel", Canvas], "Picture"]


@dataclass(frozen=True)
class Picture:
    """`path` names its results. For a dataset's row it is made up: DATASET/val-000012."""

    path: Path
    loaded: Loaded
    captions: Sequence[str]
    origin: dict[str, Any]

    @property
    def record(self) -> dict[str, Any]:
        """How each JSON object about this picture begins."""
        about = {"resized": self.loaded.resized, "source_size": self.loaded.source_size[::-1]}
        return self.origin | {"caption": self.captions[0], **about}


class Pictures:
    """A folder's listing passes over the `masks`, and over `command`'s results in `out`."""

    def __init__(
        self,
        command: str,
        arguments: Sequence[Path],
        captions: Sequence[str],
        own_captions: bool,
        out: Path | None,
        split: str | None = None,
        masks: Sequence[Path] = (),
    ) -> None:
        if own_captions and captions:
            raise SprigError("give --caption or --own-captions, not both")
        datasets = set(filter(_is_dataset, arguments))
        if split is not None and not datasets:
            raise SprigError("--split is for a dataset, which `sprig data import` makes")
        self.failures = 0
        self.position = 0  # of the latest picture among all that were listed, the bad ones too
        self._own, self._notes = own_captions, _Notes()
        self._sources: list[_Files | _Rows] = []
        others = [path.resolve() for path in (out, *masks) if path and path.is_dir()]
        results = ResultsFolder(out).written_by(command) if out and out.is_dir() else set()
        tables = _Tables(self._notes) if own_captions else None
        for argument in arguments:
            with self.carrying_on():
                self._sources.append(
                    _Rows(argument, split, captions)
                    if argument in datasets
                    else _Files(argument, others, results, tables, captions or [""])
                )
        # Those worth caching. A dataset's rows bring their embeddings with them.
        self.common_captions = captions or ([] if datasets >= set(arguments) else [""])
        if self.failures and not len(self):
            raise typer.Exit(1)
        if not len(self):
            raise SprigError("there is no picture outside the folders of masks and results")

    def __len__(self) -> int:
        return sum(map(len, self._sources))

    def files(self) -> Iterator[str | Path]:
        """All that may be read."""
        for source in self._sources:
            yield from source.files()

    def read(self, model: SprigModel, native: bool = False) -> Iterator[Picture]:
        """One at a time. The notes come at the end, one of each kind."""
        reads = (read for source in self._sources for read in source.reads())
        for self.position, read in enumerate(reads):
            picture = None
            with self.carrying_on():
                picture = read(model, None if native else model.config.canvas)
            if picture is None:
                continue
            about = f"{picture.path} was {picture.loaded.note}"
            if picture.loaded.resized:
                self._notes.add("pictures were resized", f"{about}; the results are for that")
            if picture.loaded.unusable_profile:
                self._notes.add("pictures have an unusable colour profile", about)
            if self._own and not any(picture.captions):
                self._notes.add("pictures have no caption", f"{picture.path} has the empty caption")
            yield picture
        self._notes.say()

    @contextmanager
    def carrying_on(self, path: Path | None = None) -> Iterator[None]:
        try:
            yield
        except (SprigError, PermissionError) as error:
            self.failures += 1
            say(f"error: {path}: {error}" if path else f"error: {error}", err=True)


class _Notes:
    """How many there are of each kind, and the first."""

    def __init__(self) -> None:
        self._counts, self._first = Counter[str](), dict[str, str]()

    def add(self, kind: str, note: str) -> None:
        self._counts[kind] += 1
        self._first.setdefault(kind, note)

    def say(self) -> None:
        for kind, count in self._counts.items():
            summary = f"{count:,} {kind}; for one, " if count > 1 else ""
            say(f"note: {summary}{self._first[kind]}", err=True)


class _Tables:
    """Each folder's captions, or what is wrong with them, found once."""

    def __init__(self, notes: _Notes) -> None:
        self._notes = notes
        self._found: dict[Path, Captioned | str] = {}

    def captions(self, path: Path, folder: Path) -> Sequence[str]:
        if folder not in self._found:
            try:
                self._found[folder] = captioned = read_captions(folder)
                for note in captioned.notes:
                    self._notes.add("groups of files were not read as captions", note)
                faults = set(captioned.faults.values())  # said when their pictures are read
                for problem in captioned.problems:
                    if problem not in faults:
                        self._notes.add("entries of tables were passed over", problem)
            except SprigError as error:
                self._found[folder] = str(error)
        if isinstance(found := self._found[folder], str):
            raise SprigError(f"{path} has no caption: {found}")
        return found.of(path)


class _Files:
    """A picture file, or those under a folder."""

    def __init__(
        self,
        argument: Path,
        others: Sequence[Path],
        results: set[Path],
        tables: _Tables | None,
        captions: Sequence[str],
    ) -> None:
        self._argument, self._tables, self._captions = argument, tables, captions
        self._files = [str(path) for path in list_images([argument])]
        if not argument.is_dir():
            return
        real = argument.resolve()
        for other in others:
            if real in other.parents:
                inner = argument / other.relative_to(real)
                self._files = [f for f in self._files if not Path(f).is_relative_to(inner)]
                say(f"note: the pictures in {inner} are not read as inputs", err=True)
        if passed := {str(argument / path.name) for path in results if path.parent == real}:
            self._files = [file for file in self._files if file not in passed]

    def __len__(self) -> int:
        return len(self._files)

    def files(self) -> Iterator[str | Path]:
        yield from self._files
        yield from (self._argument.parent / table for table in TABLES)
        if self._argument.is_dir():
            yield from (f for f in visible_files(self._argument) if f.name.lower() in TABLES)

    def reads(self) -> Iterator[Read]:
        return (partial(self._read, Path(file)) for file in self._files)

    def _read(self, path: Path, _: SprigModel, canvas: Canvas) -> Picture:
        loaded, captions = load_image(path, canvas), self._captions
        if self._tables:
            folder = path.parent if path == self._argument else self._argument
            captions = self._tables.captions(path, folder)
        return Picture(path, loaded, captions, {"file": str(path)})


class _Rows:
    """A dataset's split, by default `val` or the only one, under `captions` or else its own."""

    def __init__(self, root: Path, name: str | None, captions: Sequence[str]) -> None:
        from sprig.data.store.reader import Dataset

        self._root, self._dataset, self._captions = root, Dataset(root), captions
        splits = self._dataset.splits
        self._name = name or ("val" if len(splits) > 1 else next(iter(splits)))
        if self._name not in splits:
            raise SprigError(f"{root} has no {self._name} split; --split takes {', '.join(splits)}")
        self._split = splits[self._name]

    def __len__(self) -> int:
        return len(self._split)

    def files(self) -> Iterator[Path]:
        return visible_files(self._root)

    def reads(self) -> Iterator[Read]:
        return (partial(self._read, index) for index in range(len(self)))

    def _read(self, index: int, model: SprigModel, canvas: Canvas) -> Picture:
        from sprig.tasks.captions import supply

        rows = [self._split.example(index, variant) for variant in range(self._split.variants)]
        stored, config = self._dataset.format, model.config
        if (stored.encoder, stored.emb_dim, stored.max_tokens) == (
            (config.encoder, config.emb_dim, config.max_tokens)
        ):
            for row in rows:
                supply(model, row.caption, row.emb)
        origin = {"dataset": str(self._root), "split": self._name, "index": index}
        return Picture(
            self._root / f"{self._name}-{index:06d}",
            load_image(Image.fromarray(rows[0].image), canvas),
            self._captions or [row.caption for row in rows],
            {"file": rows[0].record.get("file")} | origin,
        )


def _is_dataset(path: Path) -> bool:
    """Or an unfinished one, or one split, which `Dataset` then explains."""
    if not path.is_dir():
        return False
    from sprig.data.store import manifest

    if (path / manifest.EMPTY_CAPTION).exists() or (path / manifest.IMAGES).exists():
        return True
    if not (path / manifest.MANIFEST).is_file():
        return False
    with (path / manifest.MANIFEST).open("rb") as file:
        return b'"sprig-dataset"' in file.read(256)
