"""What emission scoring and painting take."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

COMPONENTS = 4
PER_COMPONENT = 10
CHANNELS = COMPONENTS * PER_COMPONENT
WEIGHT, MEANS, LOG_SCALES, COUPLINGS = 0, 1, 4, 7
"""Where each group starts among a component's channels."""
MIN_LOG_SCALE, MAX_LOG_SCALE = -7.0, 2.0
HALF_BIN = 1 / 255
"""Pixels are value / 127.5 - 1."""
TAIL = 0.999
"""Only bins 0 and 255 lie beyond this."""
Tiles = tuple[Tensor, Tensor]


class Emission(NamedTuple):
    """n leaves of P pixels each, in B images, against T texels.

    Texel t's channels at pixel p are `coarse[b, t, :, source[p]] + bias[t, :, p]`, so the
    full-resolution atlas is never stored. The leaf's light then turns each raw mean of colour c
    into `mean * (1 + light[c]) + light[3 + c]`.
    """

    pixels: Tensor  # uint8 [B, n, 3, P]
    weights: Tensor  # [B, n, P]; 0 sums a pixel out
    source: Tensor  # int64 [P]
    light: Tensor  # [B, n, 6]
    coarse: Tensor  # [B, T, 40, Q]
    bias: Tensor  # [T, 40, P]

    def tiles(self, size: int) -> Tiles:
        """Colours and weight as float32 [B, tiles, n, 4, size], padded with weight 0, and which
        of [B, tiles, n] hold a tail bin."""
        planes = torch.cat([self.pixels / 127.5 - 1, self.weights[:, :, None].float()], 2)
        planes = F.pad(planes, (0, -planes.shape[-1] % size))
        tiles = planes.unflatten(3, (-1, size)).permute(0, 3, 1, 2, 4).contiguous()
        return tiles, tiles[:, :, :, :3].abs().amax((3, 4)) > TAIL


class Painting(NamedTuple):
    """n leaves of one size to paint. A leaf's channels are made as in `Emission`."""

    size: tuple[int, int]  # height and width, whose product is P
    source: Tensor  # int64 [P]
    coarse: Tensor  # [rows, 40, Q]
    bias: Tensor  # [T, 40, P]
    row: Tensor  # int64 [n]; leaves of one row have one texel
    texel: Tensor  # int64 [n]
    light: Tensor  # [n, 6]
    corner: Tensor  # int64 [n, 3]: the picture, the top and the left
