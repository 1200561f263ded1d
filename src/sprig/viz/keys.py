"""Heat maps, and the colour bars and keys that go under pictures."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from sprig.viz.picture import Pixels, to_picture
from sprig.viz.text import LINE_HEIGHT, PAPER, font, plain

PICTURE_SHARE = 0.2
BAR_HEIGHT = 8
MARGIN = 3
SWATCH = 12
# Dark to bright, with lightness rising steadily so that it also reads in grey.
RAMP = np.array([(0, 0, 8), (84, 18, 110), (186, 54, 86), (248, 140, 14), (252, 252, 170)])


def ramp(levels: NDArray[np.float64]) -> NDArray[np.uint8]:
    """[...] from 0 (black) to 1 (pale yellow) -> [..., 3]."""
    stops = np.linspace(0, 1, len(RAMP))
    colours = [np.interp(np.nan_to_num(levels), stops, channel) for channel in RAMP.T]
    return np.stack(colours, axis=-1).round().astype(np.uint8)


def heat_map(image: Pixels, values: NDArray[np.float64], most: float, scale: int) -> Image.Image:
    """`values` [H, W] from 0 to `most`, with the picture showing faintly."""
    grey = to_picture(image, scale).convert("L").convert("RGB")
    return Image.blend(to_picture(ramp(values / (most or 1.0)), scale), grey, PICTURE_SHARE)


def with_colour_bar(picture: Image.Image, most: float) -> Image.Image:
    sheet = _extended(picture, MARGIN + BAR_HEIGHT + LINE_HEIGHT)
    bar = ramp(np.linspace(0, 1, picture.width)[None].repeat(BAR_HEIGHT, 0))
    sheet.paste(Image.fromarray(bar), (0, picture.height + MARGIN))
    draw, y = ImageDraw.Draw(sheet), picture.height + MARGIN + BAR_HEIGHT
    for share in (0, 0.5, 1) if picture.width >= 128 else (0, 1):
        text = f"{share * most:,.0f}" if most >= 100 else f"{share * most:.3g}"
        x = share * (picture.width - font().getlength(text))
        draw.text((x, y), text, fill="white", font=font())
    return sheet


def with_key(picture: Image.Image, key: Mapping[str, tuple[int, ...]]) -> Image.Image:
    """A swatch and a word for each colour, on as many lines as they need."""
    places, x, y = [], 0.0, picture.height + MARGIN
    for text in key:
        width = SWATCH + MARGIN + font().getlength(plain(text))
        if x and x + width > picture.width:
            x, y = 0, y + LINE_HEIGHT
        places.append((x, y))
        x += width + 3 * MARGIN
    sheet = _extended(picture, y + LINE_HEIGHT - picture.height)
    draw = ImageDraw.Draw(sheet)
    for (x, y), (text, colour) in zip(places, key.items(), strict=True):
        draw.rectangle((x, y + 4, x + SWATCH - 1, y + 8), colour[:3])
        draw.text((x + SWATCH + MARGIN, y - 1), plain(text), fill="white", font=font())
    return sheet


def _extended(picture: Image.Image, rows: int) -> Image.Image:
    sheet = Image.new("RGB", (picture.width, picture.height + rows), PAPER)
    sheet.paste(picture)
    return sheet
