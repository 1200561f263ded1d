"""A derivation's cuts drawn over its image."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from sprig.grammar.tree import ParseNode
from sprig.model.objects import Found
from sprig.viz.picture import Pixels, to_picture
from sprig.viz.text import font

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
    for found in objects:
        x0, y0, x1, y1 = (side * scale for side in found.ink)
        draw.rectangle((x0, y0, x1 - 1, y1 - 1), outline="white")
        if scale > 2:
            kind = str(found.kind)
            draw.text((x0 + 2, y0), kind, "white", font(), stroke_width=1, stroke_fill="black")
    return picture
