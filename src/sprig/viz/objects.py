"""The kinds of object that a model has discovered, as a sheet."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PIL import Image

from sprig.viz.grid import image_grid

if TYPE_CHECKING:
    from torch import Tensor

BACKDROP = (150, 150, 150)
TILE_PX = 64


def object_sheet(objects: Mapping[int, "Tensor"], columns: int = 12) -> Image.Image:
    """Each RGBA picture [h, w, 4] under the number of its kind."""
    side, tiles = 2 + max(max(pixels.shape[:2]) for pixels in objects.values()), []
    for pixels in objects.values():
        picture, tile = (
            Image.fromarray(pixels.cpu().numpy()),
            Image.new("RGB", (side,) * 2, BACKDROP),
        )
        tile.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2), picture)
        tiles.append(tile)
    return image_grid(tiles, columns, list(map(str, objects)), max(1, TILE_PX // side))
