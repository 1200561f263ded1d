"""A derivation's cuts, and boxes, drawn over an image."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from sprig.grammar.tree import ParseNode
from sprig.model.objects import Found
from sprig.viz.picture import Pixels, to_picture
from sprig.viz.text import LINE_HEIGHT, font, plain

# Colour and width by depth. The last entry, a faint hairline, serves all deeper cuts.
STYLES = (
    ((255, 32, 96, 255), 3),
    ((255, 128, 0, 255), 2),
    ((0, 160, 130, 255), 2),
    ((70, 90, 255, 150), 1),
)
CUT_KEY = dict(zip(("1st cut", "2nd", "3rd", "later"), (s[0] for s in STYLES), strict=True))


def parse_overlay(
    image: Pixels, tree: ParseNode, scale: int = 4, objects: Sequence[Found] = ()
) -> Image.Image:
    """`image` enlarged by `scale` under the cuts of `tree`; cuts near the root are boldest.

    Each of the `objects` gets a box with its kind.
    """
    picture = to_picture(image, scale)
    draw = ImageDraw.Draw(picture, "RGBA")

    def draw_cuts(node: ParseNode, depth: int) -> None:
        if node.cut_px is None:
            return
        for child in node.children:
            draw_cuts(child, depth + 1)
        x0, y0, x1, y1 = (side * scale for side in node.rect)
        cut = node.cut_px * scale
        ends = (cut, y0, cut, y1 - 1) if node.axis == "V" else (x0, cut, x1 - 1, cut)
        colour, width = STYLES[min(depth, len(STYLES) - 1)]
        draw.line(ends, colour, min(width, scale))

    draw_cuts(tree, 0)
    return draw_boxes(picture, [(found.ink, str(found.kind)) for found in objects], scale)


def draw_boxes(
    picture: Image.Image, boxes: Sequence[tuple[Sequence[int], str]], scale: int
) -> Image.Image:
    """Draw on a picture that is enlarged by `scale`, and give it back.

    A label goes above its box or below. With no room there, its first word goes in the box.
    """
    draw, taken = ImageDraw.Draw(picture, "RGBA"), np.zeros(picture.size[::-1], bool)
    scaled = [([edge * scale for edge in box], plain(text)) for box, text in boxes]
    for (x0, y0, x1, y1), _ in scaled:
        draw.rectangle((x0 - 2, y0 - 2, x1 + 1, y1 + 1), outline="black")
        draw.rectangle((x0 - 1, y0 - 1, x1, y1), outline="white")
        taken[y0:y1, x0:x1] = True
    for (x0, y0, x1, y1), text in (each for each in scaled if each[1]):
        width = int(font().getlength(text)) + 3
        x = max(0, min((x0 + x1 - width) // 2, picture.width - width))
        for y in (y0 - 2 - LINE_HEIGHT, y1 + 2):
            room = taken[max(0, y) : y + LINE_HEIGHT, x : x + width]
            if room.shape == (LINE_HEIGHT, width) and not room.any():
                room[:] = True
                break
        else:
            x, y, text = x0, y0, text.split()[0]
            width = int(font().getlength(text)) + 3
        draw.rectangle((x, y, x + width - 1, y + LINE_HEIGHT - 1), (0, 0, 0, 190))
        draw.text((x + 1, y - 1), text, "white", font())
    return picture
