"""What sprites predict: a channel's level, less one of a few fixed forecasts of it, modulo 256.

Given the earlier pixels and channels, a residual and a level determine each other. So any
distribution over the 256 residuals is one over the levels.
"""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.kernels.sprites import SLACK
from sprig.model.pictures.context import GREY, less_green, neighbour_table, planes_of

PREDICTORS = ((0, 0, 0), (4, 4, 0), (9, 9, -5), (13, 13, -10), (16, 16, -16))
"""Sixteenths of the pixels to the west, north and north-west."""
LUMA = 19 / 64, 7 / 64  # luma = G + these shares of R − G and B − G
BOOST = 3 * len(PREDICTORS)
"""The first of three planes of 1 / p(subpixel | ground). They follow the residuals."""
FIRST_HEAD = len(PREDICTORS) + 1
"""Each head has three planes of p(subpixel | head) / p(subpixel | ground), from 3 × this on."""


def forecasts(near: Tensor, green: Tensor) -> Tensor:
    """Levels [predictors, 3, ...] from the three nearest neighbours [3 channels, 3, ...].

    The first leaves the colour itself. The others forecast red and blue as differences from the
    pixel's own `green` [...]. The last one's green leaves the luma, which JPEG keeps best.
    Every sum is exact in float32, so scoring and sampling agree.
    """
    weights = near.new_tensor(PREDICTORS) / 16
    levels = torch.tensordot(weights, less_green(near - GREY), ([1], [1]))
    levels[-1, 0] = -LUMA[0] * levels[-1, 1] - LUMA[1] * levels[-1, 2]
    levels = levels.add_(GREY + 0.5).floor_()
    levels[1:, 1:] += green - GREY
    return levels


def wrapped(difference: Tensor) -> Tensor:
    return difference - 256 * ((difference + GREY) / 256).floor_()


class Planes(NamedTuple):
    """What `stamp_gains` reads, for B pictures with a margin on each side. The last is all ones."""

    flat: Tensor  # [B, planes · height · width + SLACK]
    size: tuple[int, int]

    @classmethod
    def of(
        cls, image: Tensor, log_ground: Tensor, visible: Tensor | None = None, margin: int = 0
    ) -> Self:
        """`log_ground` is [B, 3 · (1 + heads), H, W].

        A pixel that is hidden, or that is forecast from a hidden one, is left to the ground.
        """
        batch, height, width, _ = image.shape
        nearest = neighbour_table((height, width), image.device)[:3]
        levels = planes_of(image).to(log_ground.dtype)
        own = levels[..., :-1]
        near = levels.index_select(2, nearest.flatten()).unflatten(2, (3, -1)).transpose(1, 2)
        residuals = wrapped(own - forecasts(near, own[0])).view(BOOST, batch, height, width)
        own, heads = log_ground[:, None, :3], log_ground[:, 3:].unflatten(1, (-1, 3))
        boost = torch.cat([-own, heads - own], 1).flatten(1, 2).exp()
        if visible is not None:
            seen = F.pad(visible.flatten(1), (0, 1), value=True)
            seen = seen[:, :-1] & seen[:, nearest].all(1)
            boost = boost.where(seen.view(batch, 1, height, width), -1)
        size = height + 2 * margin, width + 2 * margin
        count = BOOST + boost.shape[1] + 1
        planes = cls(boost.new_full((batch, count * size[0] * size[1] + SLACK), -1), size)
        inner = planes.maps[..., margin : margin + height, margin : margin + width]
        inner[:, :BOOST], inner[:, BOOST:-1], inner[:, -1] = residuals.transpose(0, 1), boost, 1
        return planes

    @property
    def maps(self) -> Tensor:
        """A view, [B, planes, height, width]."""
        return self.flat[:, :-SLACK].unflatten(1, (-1, *self.size))

    def take(self, rows: slice) -> "Planes":
        return Planes(self.flat[rows], self.size)
