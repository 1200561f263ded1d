"""What each figure gains over the flat texel, in each full-size leaf of a lossy picture.

    gain(figure) = log Σ over placements:  p(placement) · Π over the pixels that it covers:
                   p(pixel | cover, shade · ink) / p(pixel | flat)

A pattern repeats with the grid, so a pixel's ratios are the same in every leaf that holds it.

A figure stands on one ground. So on its leaf's rim, a pixel is uniform if the one before it has
strayed from the top row's median colour. That reads only earlier pixels, and so still sums to one.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.base import segment_log_sum
from sprig.kernels.dispatch import is_fused
from sprig.lattice import Lattice
from sprig.model.bind.figures import Figures
from sprig.model.bind.ground import LOG_UNIFORM
from sprig.model.bind.lossy import COVERS, Covered
from sprig.model.pictures.context import less_green

STRAY = 45  # levels, in some channel
AT_ONCE = 64  # leaves, in plain torch


def covers_of(figures: Figures, levels: Tensor) -> Tensor:
    """A stencil's levels as steps of cover, from 0; −1 where it covers nothing."""
    return (COVERS * figures.stencils.coverage(levels)).ceil().long() - 1


def fill_colours(figures: Figures) -> Tensor:
    """Each pattern of each ink at each pixel of the grid's cell: [grid², 3, patterns · inks]."""
    inks = less_green(127.5 * (figures.inks.colours.T[[1, 0, 2]] + 1))
    shades = figures.inks.shades[figures.patterns.flatten(1).T.long()]
    return (shades[:, None, :, None] * inks[:, None]).flatten(2)


def phase_of(place: Tensor, lattice: Lattice) -> Tensor:
    """Which pixel of its cell each place on the canvas is."""
    width, grid = lattice.canvas[1], lattice.grid
    return place // width % grid * grid + place % grid


class LossyFigures:
    def __init__(self, figures: Figures, lattice: Lattice) -> None:
        (height, width), self.n_stencils = lattice.canvas, figures.sizes[0]
        self.placements, self.fills = figures.stencils.rough_placements, fill_colours(figures)
        places = torch.arange(height * width, device=self.fills.device)
        self.phase, side = phase_of(places, lattice), figures.stencils.side
        x, y, *_ = lattice.rects[lattice.leaf_shapes[-1].regions].T
        self.corners = y * width + x
        self.inner = places.view(height, width)[1 : side + 1, 1 : side + 1].flatten()
        leaf = places.view(height, width)[: side + 2, : side + 2]
        self.top = leaf[0]
        self.rim = torch.cat([leaf[1:, 0], leaf[1:, -1], leaf[-1, 1:-1]])
        self.before_rim = torch.cat([leaf[:-1, 0], leaf[:-1, -1], leaf[-1, :-2]])
        placement, self.pixel, level = self.placements.covered
        self.cover = covers_of(figures, level)
        self.starts = F.pad(placement.bincount().cumsum(0), (1, 0))

    def gains(self, covered: Covered, flat: Tensor, counted: Tensor) -> Tensor:
        """[leaves, figures]. `flat` and `counted` are [H·W]."""
        top, rim, before = (
            self.corners[:, None] + x for x in (self.top, self.rim, self.before_rim)
        )
        ground = covered.levels[:, top].median(2, keepdim=True).values
        is_uniform = ((covered.levels[:, before] - ground).abs().amax(0) > STRAY) & counted[rim]
        on_rim = ((LOG_UNIFORM - flat[rim]) * is_uniform).sum(1, keepdim=True)
        return self._inside(covered, flat, counted) + on_rim

    def _inside(self, covered: Covered, flat: Tensor, counted: Tensor) -> Tensor:
        stencil, log_prior = self.placements[:2]
        if is_fused(covered.errors):
            from sprig.kernels.figures.lossy import gains

            bags = self.inner[self.pixel] * COVERS + self.cover, self.starts, stencil, log_prior
            given = covered, flat, counted, self.fills, self.phase, self.corners
            return gains(*given, bags, self.n_stencils).flatten(1)
        ratios = (covered.log_prob(self.fills[self.phase]) - flat[:, None]) * counted[:, None]
        rows, parts = self.cover * len(self.inner) + self.pixel, []
        for corners in self.corners.split(AT_ONCE):
            table = ratios[:, self.inner[:, None] + corners].flatten(0, 1).flatten(1)
            scores = F.embedding_bag(rows, table, self.starts[:-1], mode="sum") + log_prior[:, None]
            total = segment_log_sum(scores, stencil, self.n_stencils)  # [stencils, leaves · fills]
            parts.append(total.unflatten(1, (len(corners), -1)).transpose(0, 1).flatten(1))
        return torch.cat(parts)
