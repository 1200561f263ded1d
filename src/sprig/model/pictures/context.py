"""The earlier neighbours of a pixel, in raster order. Every texel predicts from these alone."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

REACH = 3
OFFSETS = sorted(
    ((y, x) for y in range(-REACH, 1) for x in range(-REACH, REACH + 1) if (y, x) < (0, 0)),
    key=lambda offset: (offset[0] ** 2 + offset[1] ** 2, -offset[0], offset[1]),
)
"""(down, across), nearest first: west, north, north-west, north-east, ..."""
GREY = 128


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # the cached table must stay usable in training
def neighbour_table(canvas: tuple[int, int], device: torch.device) -> Tensor:
    """int64 [neighbours, H·W]. Off the canvas, a nearby earlier pixel stands in.

    The first pixel has none, and reads the grey that `planes_of` puts at H·W.
    """
    height, width = canvas
    own = torch.arange(height * width, device=device)
    y, x = own // width, own % width
    down, across = torch.tensor(OFFSETS, device=device).T[..., None]
    nearest = (y + down).clamp(min=0) * width + (x + across).clamp(0, width - 1)
    fallback = (own - 1).where(x > 0, own - width).where(own > 0, len(own))
    return nearest.where(nearest < own, fallback)


def planes_of(image: Tensor) -> Tensor:
    """uint8 [B, H, W, 3] -> uint8 [3, B, H·W + 1], in the order of drawing: green, red, blue."""
    red, green, blue = image.flatten(1, 2).unbind(2)
    return F.pad(torch.stack([green, red, blue]), (0, 1), value=GREY)


def image_of(planes: Tensor, canvas: tuple[int, int]) -> Tensor:
    green, red, blue = planes[..., :-1]
    return torch.stack([red, green, blue], 2).unflatten(1, canvas)


def neighbours_of(planes: Tensor, table: Tensor, picture: Tensor, place: Tensor) -> Tensor:
    """float32 [3, neighbours, n] for n pixels, each a `place` in a `picture`."""
    index = (table.index_select(1, place) + picture * planes.shape[2]).flatten()
    found = torch.stack([plane.index_select(0, index) for plane in planes.flatten(1)])
    return found.view(3, len(table), -1).float()


def less_green(colours: Tensor) -> Tensor:
    """(G, R, B) -> (G, R − G, B − G) along the first dimension."""
    return torch.cat([colours[:1], colours[1:] - colours[:1]])
