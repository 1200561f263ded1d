"""What every task gives back: a picture with its tree."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

from PIL import Image
from torch import Tensor

from sprig.grammar.tree import ParseNode, tree_html
from sprig.viz.overlay import parse_overlay


@dataclass(frozen=True)
class ParsedImage:
    """A picture of the canvas's size, a derivation of it, and the caption that both are under.

    A sample or an edit also has the `reading` of its words, from a model that can say.
    """

    image: Image.Image
    tree: ParseNode
    caption: str
    reading: str | None = field(default=None, compare=False)

    def overlay(self, scale: int = 4) -> Image.Image:
        return parse_overlay(self.image, self.tree, scale)

    def _repr_html_(self) -> str:
        file = io.BytesIO()
        self.image.save(file, "PNG")
        url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
        return f"<div><pre>{escape(self.caption)}</pre>{tree_html(self.tree, url)}</div>"


def parsed_images(pixels: Tensor, trees: Sequence[ParseNode], caption: str) -> list[ParsedImage]:
    """`pixels` is uint8 [n, H, W, 3]."""
    pairs = zip(pixels.cpu().numpy(), trees, strict=True)
    return [ParsedImage(Image.fromarray(picture), tree, caption) for picture, tree in pairs]
