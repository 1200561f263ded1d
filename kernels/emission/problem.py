"""What emission scoring takes."""

from typing import NamedTuple

from torch import Tensor

COMPONENTS = 4
PER_COMPONENT = 10
CHANNELS = COMPONENTS * PER_COMPONENT
WEIGHT, MEANS, LOG_SCALES, COUPLINGS = 0, 1, 4, 7
"""Where each group starts among a component's channels."""
MIN_LOG_SCALE, MAX_LOG_SCALE = -7.0, 2.0
HALF_BIN = 1 / 255
"""Pixels are value / 127.5 - 1."""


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
