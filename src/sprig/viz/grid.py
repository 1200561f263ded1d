"""Pictures laid out in rows, with optional labels."""

import math
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw, ImageFont

from sprig.errors import SprigError
from sprig.viz.picture import Pixels, to_picture

GAP = 4
# No scene background has this colour, so a tile's edge always shows.
PAPER = (64, 68, 78)
FONT_SIZE = 11
LINE_HEIGHT = 13
CHARACTER_WIDTH = 5.6
MAX_LINES = 5


def image_grid(
    images: Iterable[Pixels], columns: int, labels: Sequence[str] | None = None, scale: int = 1
) -> Image.Image:
    """Tile `images` row by row, each enlarged by `scale`.

    `labels` has one entry per image or one per row, and is written above the image or the row.
    """
    tiles = [to_picture(image, scale) for image in images]
    if not tiles or columns < 1:
        raise SprigError("a grid needs at least one image and one column")
    rows = math.ceil(len(tiles) / columns)
    if labels is not None and len(labels) not in (len(tiles), rows):
        raise SprigError(f"got {len(labels)} labels for {len(tiles)} images in {rows} rows")
    columns = min(columns, len(tiles))
    span = 1 if labels is None or len(labels) == len(tiles) else columns
    step_x = max(tile.width for tile in tiles) + GAP
    characters = max(int((span * step_x - GAP) / CHARACTER_WIDTH), 4)
    wrapped = [
        textwrap.wrap(_unaccented(label), characters, max_lines=MAX_LINES, placeholder="...")
        for label in labels or ()
    ]
    header = LINE_HEIGHT * max(map(len, wrapped), default=0)
    step_y = max(tile.height for tile in tiles) + header + GAP

    def corner(index: int) -> tuple[int, int]:
        return GAP + index % columns * step_x, GAP + index // columns * step_y

    sheet = Image.new("RGB", (GAP + columns * step_x, GAP + rows * step_y), PAPER)
    for index, tile in enumerate(tiles):
        x, y = corner(index)
        sheet.paste(tile, (x, y + header))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(FONT_SIZE)
    for index, lines in enumerate(wrapped):
        x, y = corner(index * span)
        for number, line in enumerate(lines):
            draw.text((x, y - 1 + number * LINE_HEIGHT), line, fill="white", font=font)
    return sheet


def _unaccented(label: str) -> str:
    """Pillow's own font, the only one on every machine, draws a box for an accented letter."""
    letters = unicodedata.normalize("NFKD", label)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
