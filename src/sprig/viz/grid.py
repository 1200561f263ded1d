"""Pictures laid out in rows, with optional labels."""

import math
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw

from sprig.errors import SprigError
from sprig.viz.picture import Pixels, to_picture
from sprig.viz.text import LINE_HEIGHT, PAPER, font, wrapped

GAP = 4
ROW_GAP = 10  # more, above labels, so that each is clearly nearer to its own picture
MAX_LINES = 5


def image_grid(
    images: Iterable[Pixels], columns: int, labels: Sequence[str] | None = None, scale: int = 1
) -> Image.Image:
    """Tile `images` row by row, each enlarged by `scale`.

    `labels` has one entry per image or one per row, and ends right above the image or the row.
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
    lines = {text: wrapped(text, span * step_x - GAP, MAX_LINES) for text in set(labels or ())}
    above = {index * span: lines[text] for index, text in enumerate(labels or ())}

    tops, bottom = [], GAP
    for first in range(0, len(tiles), columns):
        most = max(len(above.get(index, ())) for index in range(first, first + columns))
        tops.append(bottom + most * LINE_HEIGHT + ROW_GAP * bool(most and first))
        bottom = tops[-1] + max(tile.height for tile in tiles[first : first + columns]) + GAP

    sheet = Image.new("RGB", (GAP + columns * step_x, bottom), PAPER)
    draw = ImageDraw.Draw(sheet)
    for index, tile in enumerate(tiles):
        x, y = GAP + index % columns * step_x, tops[index // columns]
        sheet.paste(tile, (x, y))
        for up, line in enumerate(reversed(above.get(index, [])), 1):
            draw.text((x, y - 2 - up * LINE_HEIGHT), line, fill="white", font=font())
    return sheet
