"""Pairs the pictures of a folder with captions and splits, from tables and sidecars."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sprig.caption_limits import caption_fault
from sprig.data.images import FORMAT_NAMES, is_picture, visible_files
from sprig.data.importing import splits
from sprig.data.importing.tables import Row, read_table, read_text
from sprig.errors import SprigError

TABLES = ("metadata.csv", "metadata.jsonl", "metadata.tsv", "metadata.json")
SIDECARS = (".txt", ".caption")
_LISTS = {".txt", ".lst", ".csv", ".tsv", ".json", ".jsonl"}
_MAY_HOLD_CAPTIONS = {
    *_LISTS,
    *SIDECARS,
    *(".captions", ".cap", ".text", ".tags", ".prompt", ".ndjson", ".parquet", ".arrow"),
    *(".xlsx", ".xls", ".ods", ".xml", ".yaml", ".yml", ".rtf", ".docx"),
}


@dataclass
class Captioned:
    """A folder's pictures by name: each is in `captions`, or else in `faults`.

    A picture with no caption has the empty one. `splits` has those whose split the folder gives.
    `problems` has a line for each thing that is wrong, and `notes` sum up the rest.
    """

    captions: dict[Path, list[str]] = field(default_factory=dict)
    faults: dict[Path, str] = field(default_factory=dict)
    splits: dict[Path, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def of(self, picture: Path) -> list[str]:
        if picture not in self.captions:
            unlisted = f"{picture} is hidden or not named as a picture, so its caption is not read"
            raise SprigError(self.faults.get(picture, unlisted))
        return self.captions[picture]


def read_captions(folder: Path, caption_column: str | None = None) -> Captioned:
    """A table names files from its own folder; a picture that it leaves bare may have sidecars."""
    if not folder.is_dir():
        raise SprigError(f"{folder}: no such folder")
    reading = _Reading(list(visible_files(folder)))
    if not reading.pictures:
        raise SprigError(f"{folder} holds no {FORMAT_NAMES} file")
    reading.read_tables(caption_column)
    reading.read_sidecars()
    reading.read_splits()
    if caption_column and not reading.tables:
        raise SprigError(f"--caption-column needs a table, and {folder} has no {TABLES[0]}")
    return reading.finished()


def some(names: Sequence[object], shown: int = 3) -> str:
    """The first few of a list that may be long."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + more


class _Reading:
    def __init__(self, files: list[Path]) -> None:
        self.pictures: dict[Path, list[str]] = {file: [] for file in files if is_picture(file)}
        self.tables: dict[Path, Path] = {}
        others = [file for file in files if file not in self.pictures]
        self._pictures, self._others = _Index(list(self.pictures)), _Index(others)
        self._unread = dict.fromkeys(f for f in others if f.suffix.lower() in _MAY_HOLD_CAPTIONS)
        self._result = Captioned()

    def read_tables(self, caption_column: str | None) -> None:
        found = [file for file in self._unread if file.name.lower() in TABLES]
        for table in sorted(found, key=lambda file: TABLES.index(file.name.lower())):
            if table.parent in self.tables:
                if table.name.lower() in TABLES[2:]:  # often about something else
                    continue
                raise SprigError(
                    f"{self.tables[table.parent]} and {table.name} may disagree; keep one"
                )

            def find(name: str, table: Path = table) -> Path | None:
                by_stem = table.suffix.lower() == ".json"  # as kohya's scripts write it
                return self._pictures.find(table.parent, name, by_stem)

            rows = read_table(table, caption_column, lambda name: find(name) is not None)
            if rows:
                self.tables[table.parent] = table
                del self._unread[table]
            for row in rows:
                self._read_row(table, row, find(row.file_name))

    def _read_row(self, table: Path, row: Row, picture: Path | None) -> None:
        try:
            if row.fault:
                raise SprigError(row.fault)
            if picture is None:
                missing = (
                    "is not a picture" if self._others.find(table.parent, row.file_name) else ""
                )
                raise SprigError(
                    missing or ("is not in the folder" if row.file_name else "names no file")
                )
            for heading, cell in row.splits:
                self._assign(picture, splits.of_cell(heading, cell))
            self.pictures[picture] += _captions(row.caption)
        except SprigError as error:
            name = f" ({row.file_name:.200})" if row.file_name else ""
            self._fail(picture, f"{table} {row.place}{name} {error}")

    def read_sidecars(self) -> None:
        if not any(file.suffix.lower() in SIDECARS for file in self._unread):
            return
        for picture, captions in self.pictures.items():
            if captions or picture in self._result.faults:
                continue
            for suffix in SIDECARS:
                names = (picture.name + suffix, picture.stem + suffix)
                found = (self._others.find(picture.parent, name) for name in names)
                if sidecar := next(filter(None, found), None):
                    self._unread.pop(sidecar, None)
                    try:
                        captions += _sidecar_captions(picture, sidecar)
                    except SprigError as error:
                        self._fail(picture, str(error))

    def read_splits(self) -> None:
        named = splits.of_paths([picture.parts for picture in self.pictures])
        for picture, split in zip(self.pictures, named, strict=True):
            self._assign(picture, split)
        for file in list(self._unread):
            split = splits.parse(file.stem)[0]
            if split and file.suffix.lower() in _LISTS and file.is_file():
                self._read_list(file, split)

    def _read_list(self, file: Path, split: str) -> None:
        """A file such as test.txt or val.csv puts every picture that it names in its split."""
        if self._pictures.find(file.parent, file.stem, by_stem=True):  # an unused sidecar
            return
        listed = set()
        for line in read_text(file).split("\n"):
            cells = [line.partition(" ")[0], *re.split(r'[,;\t|"]', line)]
            for name in {line, *(cell for cell in cells if "." in cell)}:
                listed.update(self._pictures.ending_in(name.strip(), file.parent))
        for picture in listed:
            self._assign(picture, split)
        if listed and file.suffix.lower() in (".txt", ".lst"):
            del self._unread[file]

    def finished(self) -> Captioned:
        result = self._result
        for picture, captions in self.pictures.items():
            if captions or picture not in result.faults:
                result.captions[picture] = list(dict.fromkeys(captions)) or [""]
        by_suffix = defaultdict(list)
        for file in self._unread:
            if not file.stem.lower().startswith(("readme", "license", "licence")):
                by_suffix[file.suffix.lower()].append(file)
        result.notes += [f"no captions were read from {some(f)}" for f in by_suffix.values()]
        return result

    def _assign(self, picture: Path, split: str | None) -> None:
        if split := splits.latest([split, self._result.splits.get(picture)]):
            self._result.splits[picture] = split

    def _fail(self, picture: Path | None, problem: str) -> None:
        self._result.problems.append(problem)
        if picture is not None:
            self._result.faults.setdefault(picture, problem)


class _Index:
    """Finds a file as Windows and macOS would: whatever the slashes, case and accent encoding."""

    def __init__(self, files: list[Path]) -> None:
        self._here = str(Path.cwd())
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            self._files[self._key(str(file))].append(file)

    def _key(self, *parts: str) -> str:
        path = os.path.join(self._here, *(p.replace("\\", "/") for p in parts))  # noqa: PTH118
        return unicodedata.normalize("NFC", os.path.normpath(path)).casefold()

    def find(self, folder: Path, name: str, by_stem: bool = False) -> Path | None:
        key = self._key(str(folder), name)
        matches = self._files.get(key, [])
        if len(matches) > 1:
            matches = [file for file in matches if file == folder / name]
        if not matches and by_stem:
            matches = self._stems.get(key, [])
        return matches[0] if len(matches) == 1 else None

    def ending_in(self, name: str, folder: Path) -> list[Path]:
        """The file `name` in `folder`, or else those whose paths end so, with or without suffix."""
        if found := self.find(folder, name):
            return [found]
        return self._endings.get(
            unicodedata.normalize("NFC", name.replace("\\", "/")).casefold(), []
        )

    @cached_property
    def _stems(self) -> dict[str, list[Path]]:
        stems: dict[str, list[Path]] = defaultdict(list)
        for key, files in self._files.items():
            stems[key.rpartition(".")[0]] += files
        return stems

    @cached_property
    def _endings(self) -> dict[str, list[Path]]:
        endings: dict[str, list[Path]] = defaultdict(list)
        for key, files in (*self._files.items(), *self._stems.items()):
            parts = Path(key).parts
            for start in range(1, len(parts)):
                endings["/".join(parts[start:])] += files
        return endings


def _sidecar_captions(picture: Path, sidecar: Path) -> list[str]:
    if not sidecar.is_file():  # a pipe would never end
        raise SprigError(f"{sidecar} cannot be read: it is not a file")
    text = read_text(sidecar)
    try:
        return _captions(text)
    except SprigError as error:
        raise SprigError(f"{picture} ({sidecar.name}) {error}") from error


def _captions(value: Any) -> list[str]:
    """One caption or a list of them, each with its white space and accents in one form."""
    texts = [text for text in (value if isinstance(value, list) else [value]) if text is not None]
    if fault := next(filter(None, map(caption_fault, texts)), None):
        raise SprigError(f"has a caption that {fault}")
    captions = (unicodedata.normalize("NFC", " ".join(text.split())) for text in texts)
    return list(filter(None, captions))
