"""A folder of results, and its record of which files are ours to replace.

The record maps each file's name to its owner, which is a command and the input that it was given,
and to the SHA-256 of what was written. A file that it does not list, or that has changed since,
is the user's.
"""

import hashlib
import json
import os
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from sprig.errors import SprigError
from sprig.files import PARTIAL, copy_permissions, parents_made, rename_all, sync

RECORD = ".sprig-results.json"
FORMAT = "sprig-results"
VERSION = 1
MAX_STEM_BYTES = 200
LOCK_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Result:
    """Files that share a stem: by the rest of its name, where each waits to be moved in."""

    owner: str
    stem: str
    files: dict[str, str] = field(default_factory=dict)


class ResultsFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def owner(self, command: str, source: Path | None) -> str:
        """The same for every spelling of `source`, and when both are moved together."""
        if source is None:
            return command
        here, there = self.folder.resolve(), source.parent.resolve() / source.name
        way = there.relative_to(here, walk_up=True) if here.anchor == there.anchor else there
        return f"{command} {hashlib.sha256(os.fsencode(way.as_posix())).hexdigest()[:16]}"

    def written_by(self, command: str) -> set[Path]:
        folder = self.folder.resolve()
        owners = {name: owner.partition(" ")[0] for name, (owner, _) in self._record().items()}
        return {folder / name for name, owner in owners.items() if owner == command}

    def _record(self) -> dict[str, list[str]]:
        """[owner, digest] by name."""
        path = self.folder / RECORD
        try:
            document = json.loads(path.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            return {}
        except ValueError, RecursionError:
            document = None
        match document:
            case {"format": name, "version": version, "files": dict(files)} if (
                name == FORMAT and version == VERSION and all(map(_is_entry, files.values()))
            ):
                return files
        raise SprigError(
            f"{path} is damaged, or from a later SPRIG: delete it, or choose another --out"
        )

    def put(
        self,
        results: Sequence[Result],
        staging: Path,
        is_input: Callable[[Path], bool],
        replace: bool,
        renumber: bool,
    ) -> dict[str, str] | None:
        """Move `results` in from `staging`, in place of their owners' earlier files: all or none.

        Gives each staged file's new name, or None if it would take `replace` and that is not
        allowed. Someone else's file in the way is an error, unless we may `renumber` ours.
        """
        from filelock import SoftFileLock

        sync(staging)
        lock = self.folder / f"{PARTIAL}lock"
        with parents_made(lock), SoftFileLock(lock, timeout=LOCK_SECONDS):
            present = {path.name for path in self.folder.iterdir()}
            record = {name: entry for name, entry in self._record().items() if name in present}
            owners = {result.owner for result in results}
            others = {name: entry for name, entry in record.items() if entry[0] not in owners}
            earlier = {
                name: digest
                for name, (owner, digest) in record.items()
                if owner in owners and self._holds(name, digest)
                if not is_input(self.folder / name)
            }
            digests = {file: _digest(staging / file) for r in results for file in r.files.values()}
            names = self._names(results, digests, present - earlier.keys(), others, renumber)
            if not replace and earlier.items() - {(names[f], digests[f]) for f in names}:
                return None
            new = {
                names[file]: (file, result.owner)
                for result in results
                for file in result.files.values()
                if names[file] in earlier or names[file] not in present
            }
            files = others | {name: [owner, digests[file]] for name, (file, owner) in new.items()}
            document = {"format": FORMAT, "version": VERSION, "files": files}
            (staging / RECORD).write_text(json.dumps(document, sort_keys=True) + "\n", "ascii")
            sync(staging / RECORD)
            # The record moves last, so after a kill it claims nothing that is not ours.
            arriving = {name: file for name, (file, _) in new.items()} | {RECORD: RECORD}
            leaving = [*earlier, *({RECORD} & present)]
            for name in arriving.keys() & leaving:
                copy_permissions(self.folder / name, staging / arriving[name])
            rename_all(
                [(self.folder / name, staging / f"old{i}") for i, name in enumerate(leaving)]
                + [(staging / file, self.folder / name) for name, file in arriving.items()]
            )
        return names

    def _names(
        self,
        results: Sequence[Result],
        digests: dict[str, str],
        staying: set[str],
        others: dict[str, list[str]],
        renumber: bool,
    ) -> dict[str, str]:
        """No two alike on a disk that ignores case and accents.

        A file that no command owns, and that already holds the very same bytes, serves as it is.
        """
        theirs, ours = set(map(folded, staying)), set[str]()
        stems: dict[tuple[str, ...], Iterator[str]] = {}
        names: dict[str, str] = {}

        def is_free(name: str, file: str) -> bool:
            if folded(name) in ours:
                return False
            if folded(name) not in theirs:
                return True
            if name in staying and name not in others and self._holds(name, digests[file]):
                return True
            if renumber:
                return False
            raise SprigError(
                f"{self.folder / name} is in the way, and is not known as this command's own "
                "unchanged result: move it, or choose another --out"
            )

        for result in results:
            stem = _storable(result.stem)
            for choice in stems.setdefault((stem, *result.files), numbered(stem)):
                wanted = {file: choice + ending for ending, file in result.files.items()}
                if all(is_free(name, file) for file, name in wanted.items()):
                    break
            names |= wanted
            ours.update(map(folded, wanted.values()))
        return names

    def _holds(self, name: str, digest: str) -> bool:
        """A file that was made a link, or read-only, has been changed too."""
        path = self.folder / name
        plain = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK | os.W_OK)
        return plain and _digest(path) == digest


def numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _storable(stem: str) -> str:
    """Short enough for a file's name, and without the signs that this locale lacks."""
    encoding = sys.getfilesystemencoding()
    return stem.encode(encoding, "ignore")[:MAX_STEM_BYTES].decode(encoding, "ignore") or "image"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_entry(entry: object) -> bool:
    return isinstance(entry, list) and list(map(type, entry)) == [str, str]
