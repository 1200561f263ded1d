"""Where a command's results go. They wait in a hidden folder until it has finished."""

import io
import json
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import typer

from sprig.cli.results_folder import Result, ResultsFolder, numbered
from sprig.cli.terminal import say
from sprig.errors import SprigError
from sprig.files import atomic_file, errors_named, hidden_path, is_stream

if TYPE_CHECKING:
    from PIL import Image

PATH_KEYS = ("out", "picture", "tree_file", "masks_file")
"""In a JSON object these hold what `write` gave, and are printed as the files' final paths."""

_TABLE, _HELD = "table", "held"


class Outputs:
    """`--out`: one file if it ends like a file's name, else a folder.

    With no `--out` it is the first free name like `default`; with neither, results are only
    printed. Use it in a `with`, and end with `finish`, before which nothing is changed.
    """

    def __init__(
        self,
        command: str,
        out: Path | None,
        inputs: Iterable[str | Path | None] = (),
        model: Path | None = None,
        as_json: bool = False,
        suffixes: Sequence[str] = (".png",),
        default: str = "",
    ) -> None:
        self.wanted, self._is_default = bool(out or default), out is None
        self.out = out = out or Path(default)
        self._command, self._as_json, self._inputs = command, as_json, (inputs, model)
        self._is_stream = not self._is_default and is_stream(out)
        self.suffix = None
        if out.suffix[1:].isalpha() and (self._is_default or not out.is_dir()):
            self.suffix = out.suffix.lower()
        elif self._is_stream:
            self.suffix = suffixes[0]
        self.is_file = self.suffix is not None
        self._results: list[Result] = []
        self._files = 0
        if self.suffix not in (None, *suffixes):
            raise SprigError(f"--out must be a folder or a {' or '.join(suffixes)} file, not {out}")
        beside = Path() if self._is_default else out.resolve().parent if self.is_file else out
        self._staging = hidden_path(Path(tempfile.gettempdir()) if self._is_stream else beside)
        if not self._staging.parent.is_dir():
            raise SprigError(f"cannot write to {out}: {self._staging.parent} is a file")
        if not self._is_default and self.is_file and self._is_input(out):
            raise SprigError(f"{out} is an input, and is never overwritten: choose another --out")

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        if self.wanted:
            with errors_named(self.out, self._staging):
                self._staging.mkdir()
            if threading.current_thread() is threading.main_thread():
                # `kill` and a scheduler's time limit then tidy up, as Ctrl-C does.
                before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
                self._cleanup.callback(signal.signal, signal.SIGTERM, before)
            self._cleanup.callback(shutil.rmtree, self._staging, ignore_errors=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def require_folder(self, pictures: int) -> None:
        if self.is_file and pictures > 1:
            raise SprigError(
                f"--out must be a folder, not {self.out}: there are {pictures} pictures"
            )

    def begin(self, stem: str, source: Path | None = None) -> None:
        """Start a result. In a folder it replaces this command's earlier one for `source`."""
        self._results.append(Result(ResultsFolder(self.out).owner(self._command, source), stem))

    def write(self, ending: str, content: Image.Image | str) -> str:
        """Add a file, named by the result's stem and `ending`. See `PATH_KEYS` for the value."""
        if isinstance(content, str):
            data = content.encode()
        else:
            content.save(buffer := io.BytesIO(), "PNG")
            data = buffer.getvalue()
        self._files += 1
        self._results[-1].files[ending] = file = str(self._files)
        self._append(file, data)
        return file

    def report(self, record: Mapping[str, Any], *lines: str) -> None:
        """One result, for a program or for a person. File names wait until they are true."""
        if self.suffix == ".jsonl":
            self._append(_TABLE, f"{json.dumps(record)}\n".encode())
        elif self._as_json and self.wanted:
            self._append(_HELD, f"{json.dumps(record)}\n".encode())
            return
        for line in [json.dumps(record)] if self._as_json else lines:
            if not say(line) and not self.wanted:
                raise typer.Exit(1)

    def finish(self, failures: int = 0) -> None:
        """Put the results in place. After `failures` they may add files, but replace none."""
        paths: dict[str, str] | None = {}
        if self._files or (self._staging / _TABLE).exists():
            with self._reserved(), errors_named(self.out, self._staging):
                put = self._put_file if self.is_file else self._put_folder
                paths = put(replace=not failures)
        if (self._staging / _HELD).exists():
            with (self._staging / _HELD).open("rb") as held:
                for line in held:
                    say(json.dumps(json.loads(line, object_hook=lambda o: _named(o, paths))))
        if paths is None:
            say(
                f"error: {self.out} keeps its earlier results, since not every input could be "
                "read; mend those, or choose another --out",
                err=True,
            )
        elif paths:
            say(f"Wrote {self.out}", err=self._as_json or self._is_stream)
        if failures:
            raise typer.Exit(1)

    def _append(self, file: str, data: bytes) -> None:
        path = self._staging / file
        with errors_named(self.out, path), path.open("ab") as sink:
            sink.write(data)

    def _put_file(self, replace: bool) -> dict[str, str] | None:
        if not replace and not self._is_default and not self._is_stream and self.out.exists():
            return None
        file = _TABLE if self.suffix == ".jsonl" else str(self._files)
        with atomic_file(self.out) as partial:
            shutil.copyfile(self._staging / file, partial)
        return {file: str(self.out)}

    def _put_folder(self, replace: bool) -> dict[str, str] | None:
        # Samples are one result, which numbering beside older ones would make a mix of two runs.
        renumber = all(result.owner != self._command for result in self._results)
        names = ResultsFolder(self.out).put(
            self._results, self._staging, self._is_input, replace, renumber
        )
        if names is None:
            return None
        moved = [
            (result.stem + ending, names[file])
            for result in self._results
            for ending, file in result.files.items()
            if renumber and names[file] != result.stem + ending
        ]
        if moved:
            more = f", and {len(moved) - 1:,} more files are renamed too" if moved[1:] else ""
            say(f"note: the name {moved[0][0]} is not free, so it is {moved[0][1]}{more}", err=True)
        return {file: str(self.out / name) for file, name in names.items()}

    @contextmanager
    def _reserved(self) -> Iterator[None]:
        """Take a default name by creating it, which only one of two commands can do."""
        if not self._is_default:
            yield
            return
        for stem in numbered(self.out.stem):
            path = self.out.with_stem(stem)
            with suppress(FileExistsError):
                path.touch(exist_ok=False) if self.is_file else path.mkdir()
                break
        self.out = path
        try:
            yield
        except BaseException:
            path.unlink() if self.is_file else path.rmdir()
            raise

    def _is_input(self, path: Path) -> bool:
        return path.is_file() and _identity(path) in self._input_identities

    @cached_property
    def _input_identities(self) -> set[tuple[int, int] | None]:
        inputs, model = self._inputs
        ours = [model, model / "config.json", model.parent / "config.json"] if model else []
        return {_identity(path) for path in (*inputs, *ours) if path}


def _named(record: dict[str, Any], paths: Mapping[str, str] | None) -> dict[str, Any]:
    """A file that was not written is not named."""
    if not paths:
        return {key: value for key, value in record.items() if key not in PATH_KEYS}
    return record | {key: paths[record[key]] for key in PATH_KEYS if key in record}


def _identity(path: str | Path) -> tuple[int, int] | None:
    """The same through every link and spelling."""
    if not Path(path).exists():
        return None
    status = Path(path).stat()
    return status.st_dev, status.st_ino
