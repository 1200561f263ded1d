"""How commands tell of readings and refusals."""

from collections.abc import Iterator
from contextlib import contextmanager

from sprig.errors import SprigError, Undrawable


def reading_lines(words: str | None, reading: str | None) -> list[str]:
    return [f'Read "{words}" as: {reading}'] if reading else []


@contextmanager
def offering_anyway() -> Iterator[None]:
    try:
        yield
    except Undrawable as refusal:
        raise SprigError(f"{refusal} Give --anyway to draw what it makes of that.") from refusal
