"""Progress of long loops. Nothing is shown unless the caller asks with `showing_progress`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import Progress

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


class PipeSafeConsole(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit. The reader has left, but the result files are still wanted."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
        self.quiet = True


@contextmanager
def showing_progress() -> Iterator[None]:
    console = PipeSafeConsole(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def announce(text: str) -> None:
    """A line that stays, so that a log file shows progress too."""
    if display := _display.get():
        display.console.print(text, markup=False, highlight=False)


def track[T](items: Sequence[T], description: str) -> Iterator[T]:
    display = _display.get()
    if display is None:
        yield from items
        return
    task = display.add_task(description)
    yield from display.track(items, task_id=task)
    display.remove_task(task)


def chunks(count: int, size: int, description: str) -> Iterator[slice]:
    return track([slice(at, at + size) for at in range(0, count, size)], description)
