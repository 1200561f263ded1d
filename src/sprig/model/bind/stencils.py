"""Stencils: outlines kept at a quarter of a pixel, and the places they may take in a leaf.

A stencil is a map of *levels*. Level 0 is outside the figure, where a pixel is always ground.
Level 1 + j says that about j / (coverages − 1) of a pixel centred there is covered.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sprig.kernels.figures import bits
from sprig.model.bind.config import BindConfig

STEPS = 4
"""Places per pixel, along each axis."""
CORE = 0.6
"""From this coverage up, a pixel is never ground."""


def n_places(side: int) -> int:
    """Along one axis of an interior of `side` pixels. A map has 2 · places − 1 entries a side."""
    return STEPS * (side - 1) + 1


def map_index(place: Tensor, side: int) -> Tensor:
    """Where each pixel reads a flattened map whose centre is at `place` [..., 2]: [..., side²]."""
    places = n_places(side)
    pixels = STEPS * torch.arange(side, device=place.device) + places - 1
    y, x = (pixels - place[..., None]).clamp(0, 2 * places - 2).unbind(-2)
    return (y[..., None] * (2 * places - 1) + x[..., None, :]).flatten(-2)


class Placements(NamedTuple):
    """Every stencil at each of its places."""

    stencil: Tensor  # [N]
    log_prior: Tensor  # [N] log p(place | stencil)
    levels: Tensor  # uint8 [N, pixels]
    clashes: Tensor  # [N, 2 · pixels] 1 where a pixel may not be inked, then may not be ground
    clash_bits: NDArray[np.uint64]  # the same, packed
    covered: tuple[Tensor, ...]  # the placement, pixel and level wherever it covers something


class Stencils(nn.Module):
    maps: Tensor  # uint8 [K, 2 · places − 1, 2 · places − 1]
    places: Tensor  # [K, 2, places] the weight of each row and column for the map's centre

    def __init__(self, config: BindConfig) -> None:
        super().__init__()
        self.side, self.coverages = config.leaf - 2, config.coverages
        places = n_places(self.side)
        # Until they are fitted, stencils are blobs in the middle of the leaf.
        axis = (torch.arange(2 * places - 1) - (places - 1)) / STEPS
        radii = 1 + torch.rand(2, config.stencils, 1, 1) * self.side / 3
        reach = (axis[:, None] / radii[0]).square() + (axis / radii[1]).square()
        self.register_buffer("maps", self.quantised((2 - 2 * reach).clamp(0, 1), reach < 1))
        middle = torch.arange(places) == STEPS * ((self.side - 1) // 2)
        self.register_buffer("places", middle.float().repeat(config.stencils, 2, 1))
        self._cached: tuple[Tensor, Tensor, dict[int, Placements]] | None = None

    def quantised(self, coverage: Tensor, inside: Tensor) -> Tensor:
        return ((1 + (coverage * (self.coverages - 1)).round()) * inside).to(torch.uint8)

    def coverage(self, levels: Tensor) -> Tensor:
        return (levels.to(self.places.dtype) - 1).clamp(min=0) / (self.coverages - 1)

    @property
    def placements(self) -> Placements:
        return self._placements(1)

    @property
    def rough_placements(self) -> Placements:
        """At every half of a pixel."""
        return self._placements(STEPS // 2)

    def _placements(self, every: int) -> Placements:
        """Kept until the buffers change, whatever changes them."""
        now = self.maps, self.places
        if self._cached is None or not all(map(_same, now, self._cached[:2])):
            self._cached = now[0].clone(), now[1].clone(), {}
        if every not in self._cached[2]:
            self._cached[2][every] = self._place(every)
        return self._cached[2][every]

    @torch.inference_mode(False)
    def _place(self, every: int) -> Placements:
        index = torch.arange(self.places.shape[2], device=self.places.device) // every * every
        places = torch.zeros_like(self.places).index_add(2, index, self.places)
        weights = places[:, 0, :, None] * places[:, 1, None]
        where = weights.nonzero()
        levels = self.maps.flatten(1)[where[:, :1], map_index(where[:, 1:], self.side)]
        core = self.coverage(levels) >= CORE
        # With a core, a figure is never a flat leaf, and flat leaves need no scoring as figures.
        kept = core.any(1)
        stencil, weight = where[kept, 0], weights[tuple(where[kept].T)]
        total = weight.new_zeros(len(weights)).index_add(0, stencil, weight)
        clashes = torch.cat([levels == 0, core], 1)[kept]
        levels = levels[kept]
        covered = (*(levels > 1).nonzero().T, levels[levels > 1])
        return Placements(
            stencil,
            (weight / total[stencil]).log(),
            levels,
            clashes.float(),
            bits(clashes),
            covered,
        )


def _same(a: Tensor, b: Tensor) -> bool:
    return a.device == b.device and a.dtype == b.dtype and torch.equal(a, b)
