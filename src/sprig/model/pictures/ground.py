"""The ground network: a pixel's distribution, from its earlier neighbours and its place.

Neighbours are taken relative to the mean of the pixels to the west and north, in units of how much
they vary. Centres and scales come out in the same units, so one network serves every contrast.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.kernels.dispatch import is_fused
from sprig.kernels.ground import CLOSE, LIMIT
from sprig.kernels.linear import Linear
from sprig.model.pictures.context import (
    GREY,
    OFFSETS,
    less_green,
    neighbour_table,
    neighbours_of,
    planes_of,
)
from sprig.model.pictures.hues import head_of
from sprig.model.pictures.mixture import Mixture
from sprig.model.precision import network_precision

BLOCK = 8  # px: JPEG's blocks
COPIES = 3  # the pixel to the west, the one to the north, and the usual one
FEATURES = 3 * len(OFFSETS) + 36 + 2 * BLOCK + 4
PIXELS_AT_ONCE = {"cpu": 2**14, "cuda": 2**20}


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # the cached table must stay usable in training
def _place_features(canvas: tuple[int, int], device: torch.device) -> Tensor:
    """[2·BLOCK + 4, H·W]: a pixel's place in its block, on the canvas, and at an edge."""
    height, width = canvas
    own = torch.arange(height * width, device=device)
    y, x, phase = own // width, own % width, torch.arange(1, BLOCK, device=device)[:, None]
    edges = torch.stack([y == 0, y == 1, x == 0, x == width - 1])
    coordinates = torch.stack([y / height, x / width]) * 2 - 1
    return torch.cat([y % BLOCK == phase, x % BLOCK == phase, edges, coordinates])


class Context(NamedTuple):
    """What the network makes of the neighbours of n pixels."""

    state: Tensor  # [n, width]
    base: Tensor  # [3, n] like the next two
    unit: Tensor
    shift: Tensor
    copies: Tensor  # [3, COPIES, n]

    def take(self, index: Tensor) -> "Context":
        return Context(self.state[index], *(field[..., index] for field in self[1:]))


class Ground(nn.Module):
    usual: Tensor  # uint8 [3, 1, H·W + 1]: the median picture, which a fixed camera repeats

    def __init__(
        self, canvas: tuple[int, int], width: int, depth: int, components: int, heads: int
    ) -> None:
        super().__init__()
        self.canvas, self.components = canvas, components
        self.first = Linear(FEATURES, width)
        self.hidden = nn.ModuleList(Linear(width, width) for _ in range(depth - 1))
        self.last = Linear(width, 10 * self.components + COPIES)
        # Each is added to the last layer, for the pixels of one hue of blob.
        self.heads = nn.Parameter(torch.zeros(heads, *self.last.weight.shape))
        self.direct = nn.Parameter(torch.zeros(3, 3 * len(OFFSETS)))
        with torch.no_grad():
            self.last.weight.mul_(0.1)
        size = 3, 1, self.canvas[0] * self.canvas[1] + 1
        self.register_buffer("usual", torch.full(size, GREY, dtype=torch.uint8))

    def matrices(self) -> list[nn.Parameter]:
        return [layer.get_parameter("weight") for layer in (self.first, *self.hidden)]

    def forward(
        self, planes: Tensor, picture: Tensor, place: Tensor, bf16: bool = False
    ) -> Context:
        """For n pixels, each a `place` in a `picture` of `planes`. It reads only earlier ones."""
        table, dtype = neighbour_table(self.canvas, place.device), self.direct.dtype
        by_place = _place_features(self.canvas, place.device)
        if is_fused(self.direct):
            from sprig.kernels.ground.network import STATE, contexts

            pixels, tables = (planes, picture, place), (table, self.usual[:, 0], by_place)
            found = contexts(pixels, tables, self.direct, [self.first, *self.hidden])
            base, unit, shift, copies = found[:STATE].split([3, 3, 3, 3 * COPIES])
            return Context(found[STATE:].T, base, unit, shift, copies.unflatten(0, (3, COPIES)))
        near = neighbours_of(planes, table, picture, place).to(dtype)  # [3, neighbours, n]
        usual = self.usual[:, 0].index_select(1, place).to(dtype)  # [3, n]
        usual_near = neighbours_of(self.usual, table[:3], picture.new_zeros(()), place)
        base = (near[:, 0] + near[:, 1]) / 2
        around = near - base[:, None]
        around[1:] -= around[:1]
        distance, to_usual = around.abs(), less_green(usual - base)
        unit = distance[:, :CLOSE].mean(1) + 0.5  # [3, n]
        # Whether two pixels are exactly alike, which tells a drawing from a photograph.
        steps = [around[:, :2] - around[:, 2:3], around[:, :2] - around[:, 4:6]]
        steps += [around[:, 1:2] - around[:, 0:4:3], near[:, :3] - usual_near]
        features = [
            (around / distance.mul_(1 / LIMIT).add_(unit[:, None])).flatten(0, 1),
            to_usual / (unit + to_usual.abs() / LIMIT),
            F.softsign(torch.cat(steps, 1) / 2).flatten(0, 1),
            unit.log() - 1,
            less_green(base - GREY) / 64,
            by_place.index_select(1, place).to(dtype),
        ]
        with network_precision(place.device, bf16):
            state = self.first(torch.cat(features).T).relu_()
            for layer in self.hidden:
                state = state + layer(state).relu_()
        return Context(
            state,
            base,
            unit,
            self.direct @ around.flatten(0, 1),
            torch.cat([near[:, :2], usual[:, None]], 1),
        )

    def mixture(self, context: Context, head: Tensor | None = None) -> Mixture:
        """From the ground's own last layer, or from a head [n] for each pixel."""
        state, base, unit, shift, copies = context
        with network_precision(state.device, state.dtype == torch.bfloat16):
            out = torch.addmm(self.last.bias[:, None], self.last.weight, state.T)
            if head is not None:
                more = (self.heads.flatten(0, 1) @ state.T).unflatten(0, self.heads.shape[:2])
                out = out + more.gather(0, head.expand_as(more[:1]))[0]
        out = out.to(base.dtype)
        logits, rest = out.split([self.components + COPIES, 9 * self.components])
        shifts, log_scales, couplings = rest.unflatten(0, (3, 3, self.components))
        shifts = shifts * unit[:, None] + shift[:, None]
        ladder = torch.linspace(-2, 0, self.components, device=out.device)[:, None]
        return Mixture(
            logits + F.pad(torch.zeros_like(ladder), (0, 0, 0, COPIES), value=-3.0),
            base[:, None] + torch.cat([shifts[:1], shifts[1:] + shifts[:1]]),
            (log_scales + (unit.log()[:, None] + ladder)).clamp(-3, 5),
            couplings + out.new_tensor([1, 1, 0.3])[:, None, None],
            copies,
        )

    def is_open(self, planes: Tensor, picture: Tensor, place: Tensor, hues: Tensor) -> Tensor:
        """bool [heads, n]: whether an earlier neighbour has that head's hue.

        A head continues a thing. Where none has begun it knows nothing, and its pixel is uniform.
        """
        table = neighbour_table(self.canvas, place.device)
        usual = neighbours_of(self.usual, table, picture.new_zeros(()), place)
        heads = head_of(neighbours_of(planes, table, picture, place), usual, hues)
        return (heads == torch.arange(len(hues), device=place.device)[:, None, None]).any(1)

    def log_prob(self, image: Tensor, bf16: bool = False, hues: Tensor | None = None) -> Tensor:
        """log p(subpixel | all before it) of uint8 [B, H, W, 3]: [B, 3 · (1 + heads), H, W].

        Green, red and blue come for the ground, and then for the head of each of the `hues`.
        """
        planes, area, parts = planes_of(image), self.canvas[0] * self.canvas[1], []
        pixels = torch.arange(len(image) * area, device=image.device)
        for part in pixels.split(PIXELS_AT_ONCE[image.device.type]):
            picture, place = part // area, part % area
            context = self(planes, picture, place, bf16)
            colours = planes[:, picture, place].to(context.base.dtype)
            log_p = self.mixture(context).log_prob(colours)
            if hues is not None and len(hues):
                head, its = self.is_open(planes, picture, place, hues).nonzero().T
                others = colours.new_full((len(hues), 3, len(part)), -math.log(256))
                mixture = self.mixture(context.take(its), head)
                others[head, :, its] = mixture.log_prob(colours[:, its]).T
                log_p = torch.cat([log_p, others.flatten(0, 1)])
            parts.append(log_p)
        return torch.cat(parts, 1).view(-1, len(image), *self.canvas).transpose(0, 1)
