"""Printing. File names and captions are the user's text, and never reach a terminal as codes."""

import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from sprig.errors import CaptionChanged


def say(line: str, err: bool = False) -> bool:
    """False when the reader of a pipe is found to have left, which is no reason to lose work."""
    stream = sys.stderr if err else sys.stdout
    if not line.isprintable():
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    try:
        print(line, file=stream, flush=True)
    except BrokenPipeError:
        silence(stream.fileno())
        return False
    return True


def silence(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, descriptor)
    os.close(null)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Each warning is said once. Of captions that lost the same, the first is named."""
    said: set[str] = set()
    changed: dict[str, set[int]] = defaultdict(set)

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if isinstance(message, CaptionChanged):
            changed[message.loss].add(hash(message.caption))
            if len(changed[message.loss]) > 1:
                return
        if str(message) not in said:
            said.add(str(message))
            say(f"note: {message}", err=True)

    with warnings.catch_warnings(action="always", category=CaptionChanged):
        warnings.showwarning = show
        try:
            yield
        finally:
            for loss, captions in changed.items():
                if len(captions) > 1:
                    say(f"note: each of {len(captions):,} captions {loss}", err=True)
