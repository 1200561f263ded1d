"""Lettering, in Pillow's own font: the only one on every machine."""

import unicodedata
from functools import cache

from PIL import ImageFont

# No scene background has this colour, so a tile's edge always shows.
PAPER = (64, 68, 78)
FONT_SIZE = 11
LINE_HEIGHT = 13


@cache
def font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(FONT_SIZE)


def plain(text: str) -> str:
    """On one line, and without the accents for which the font would draw a box."""
    letters = unicodedata.normalize("NFKD", " ".join(text.replace("×", "x").split()))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def wrapped(text: str, width: int, most: int) -> list[str]:
    """At most `most` lines, none wider than `width` pixels."""
    rest, lines = plain(text), list[str]()
    while rest and len(lines) < most:
        end = min(len(rest), width // 2)
        while end > 1 and font().getlength(rest[:end]) > width:
            end -= 1
        if end < len(rest) and " " in rest[: end + 1]:
            end = rest.rindex(" ", 0, end + 1)
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    if rest:
        while lines[-1] and font().getlength(lines[-1] + "...") > width:
            lines[-1] = lines[-1][:-1]
        lines[-1] += "..."
    return lines
