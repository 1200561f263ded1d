"""The pixels of a *lossy* picture: a photograph, or a scene that was resized or saved as JPEG.

Pixels come in raster order, and the picture model's ground network predicts each from those before
it. Its last layer is the *smooth* texel, which learned from photographs. Its one head is the *flat*
texel, which learned from what lies around the objects of lossy scenes. Where a figure covers part
of a pixel, with d the pixel's colour and t the figure's, both less that of the nearest neighbours:

    p(channel j) = a mixture of p(it | smooth), p(it | flat) and logistic(d_j; centre_j, scale_j)
    centre_j = shift_j + Σ over earlier channels i:  a_ij · d_i  +  Σ over all i:  w_ij · t_i

The network gives these terms for each step of cover, so it decides how far to trust the figure.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sprig.kernels.linear import Linear
from sprig.model.pictures.context import less_green
from sprig.model.pictures.ground import Context, Ground
from sprig.model.pictures.mixture import bin_masses

WIDTH, DEPTH, COMPONENTS = 128, 3, 4
COVERS = 4
"""A figure covers up to a quarter of a pixel, up to a half, and so on."""
TERMS = [2, 1, 1, 2, 3]  # weights, scale, shift, a and w
SCALE = 8.0  # levels, before training


class Pixels(NamedTuple):
    """What the network makes of n pixels. Channels are green, red and blue."""

    context: Context
    levels: Tensor  # [3, n]
    smooth: Tensor  # [3, n] log p(channel | smooth)


class Covered(NamedTuple):
    """n pixels under a figure whose colour is not chosen yet. Most fields are [3, covers, n]."""

    levels: Tensor  # [3, n]
    errors: Tensor  # from the centre, for a black figure
    pull: Tensor  # [3, 3, covers, n] w
    log_scales: Tensor
    gate: Tensor  # the logistic's weight
    rest: Tensor  # the other two parts of the mixture

    def chances(self, fills: Tensor) -> Tensor:
        """Of each channel, [3, covers, n, F]. `fills` [n, 3, F] are colours, `less_green`."""
        errors = self.errors[..., None] - torch.einsum("icvn,nif->cvnf", self.pull, fills)
        masses = bin_masses(errors, self.levels[:, None, :, None], self.log_scales[..., None])
        return self.rest[..., None].addcmul(self.gate[..., None], masses)

    def log_prob(self, fills: Tensor) -> Tensor:
        """[covers, n, F]"""
        green, red, blue = self.chances(fills)
        return (green * red * blue).log()

    def ceiling(self) -> Tensor:
        """The most that `log_prob` can be for any colour, [covers, n]."""
        is_tail = (self.levels == 0) | (self.levels == 255)
        peaks = ((-self.log_scales).exp() / 4).tanh().where(~is_tail[:, None], 1.0)
        return self.rest.addcmul(self.gate, peaks).log().sum(0)


class Lossy(nn.Module):
    def __init__(self, canvas: tuple[int, int]) -> None:
        super().__init__()
        self.ground = Ground(canvas, WIDTH, DEPTH, COMPONENTS, heads=1)
        self.figure = Linear(WIDTH, sum(TERMS) * 3 * COVERS)
        with torch.no_grad():
            self.figure.weight.mul_(0.1)

    def forward(self, planes: Tensor, picture: Tensor, place: Tensor, bf16: bool = False) -> Pixels:
        """For n pixels, each a `place` in a `picture` of `planes`."""
        context = self.ground(planes, picture, place, bf16)
        levels = planes[:, picture, place].to(context.base.dtype)
        return Pixels(context, levels, self.ground.mixture(context).log_prob(levels))

    def flat(self, pixels: Pixels) -> Tensor:
        """log p(channel | flat), [3, n]."""
        head = torch.zeros_like(pixels.levels[0], dtype=torch.long)
        return self.ground.mixture(pixels.context, head).log_prob(pixels.levels)

    def covered(self, pixels: Pixels, flat: Tensor) -> Covered:
        (state, base, unit, *_), levels = pixels.context, pixels.levels
        out = torch.addmm(self.figure.bias[:, None], self.figure.weight, state.T.to(base.dtype))
        logits, log_scales, shifts, a, w = out.unflatten(0, (-1, 3, COVERS)).split(TERMS)
        cover = (torch.arange(COVERS, device=out.device)[:, None] + 0.5) / COVERS
        w = (torch.eye(3, device=out.device)[..., None, None] * cover / 2).add(w, alpha=1 / 4)
        odds, base = logits.clamp(-8, 8).exp(), less_green(base)  # against smooth
        total = 1 + odds[0] + odds[1]
        own = less_green(levels) - base
        earlier = own[:2, None, None] * own.new_ones(2, 3).triu(1)[..., None, None] / 4
        centres = shifts[0] * (unit[:, None] + SCALE) + (a * earlier).sum(0)
        return Covered(
            levels,
            own[:, None] - centres + (w * base[:, None, None]).sum(0),
            w,
            (log_scales[0] + math.log(SCALE)).clamp(0, 5),
            odds[0] / total,
            pixels.smooth.exp()[:, None].addcmul(odds[1], flat.exp()[:, None]) / total,
        )
