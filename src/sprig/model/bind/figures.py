"""Figures: a stencil at some place in a full-size leaf, filled with a pattern of one ink.

A figure's rim, and whatever lies outside its stencil, is exactly the ground. So few placements can
explain a given leaf, and summing over those alone is exact.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.grammar.base import segment_log_sum
from sprig.grammar.choices import choose
from sprig.kernels.dispatch import is_fused
from sprig.kernels.figures import bits
from sprig.model.bind.config import BindConfig
from sprig.model.bind.ink import WILD, Inks
from sprig.model.bind.stencils import CORE, Placements, Stencils
from sprig.model.objects import ground_of
from sprig.model.patches import Patches, interior, pack
from sprig.model.pixels import to_bytes

# Leaves scored at once: enough to hide torch's overhead, few enough to stay in a CPU's cache.
GROUP = {"cpu": 8, "cuda": 64}
FAINT = 0.2  # of a pixel: a placement is not known well enough to count less as covered


class Figures(nn.Module):
    """Figure (stencil · patterns + pattern) · inks + ink. All of it is fitted, none is trained."""

    patterns: Tensor  # uint8 [patterns, grid, grid] shade indices; they repeat with the grid

    def __init__(self, config: BindConfig) -> None:
        super().__init__()
        self.sizes = config.stencils, config.patterns, config.inks
        self.stencils = Stencils(config)
        self.inks = Inks(config)
        tiles = config.patterns, config.grid, config.grid
        self.register_buffer("patterns", torch.randint(config.shades, tiles, dtype=torch.uint8))

    def tile_index(self) -> Tensor:
        """Where each pixel of a leaf's interior reads a flattened pattern, [pixels]."""
        grid = self.patterns.shape[1]
        axis = torch.arange(1, self.stencils.side + 1, device=self.patterns.device) % grid
        return (axis[:, None] * grid + axis).flatten()

    def parts[Index: (int, Tensor)](self, figure: Index) -> tuple[Index, Index, Index]:
        """Its stencil, pattern and ink. `torch.unravel_index` would import sympy."""
        _, patterns, inks = self.sizes
        return figure // (patterns * inks), figure // inks % patterns, figure % inks

    def nearest(self, figure: int, patch: Tensor, placements: Placements) -> Tensor:
        """The levels [pixels] of the placement that looks most like a leaf, uint8 [h, w, 3].

        By least squares, with the colours of its light and dark parts free: blur changes those.
        """
        stencil, pattern, _ = self.parts(figure)
        ground = patch.new_tensor(ground_of(patch.cpu().numpy()))
        seen = patch[1:-1, 1:-1].flatten(0, 1).to(self.inks.shades.dtype) - ground
        levels = placements.levels[placements.stencil == stencil]
        coverage, shades = self.stencils.coverage(levels), self.inks.shades[self._shades()[pattern]]
        basis = torch.stack([coverage, coverage * (1 - shades)], 1)  # [placements, 2, pixels]
        along, gram = basis @ seen, basis @ basis.mT + 0.1 * torch.eye(2).to(seen)
        return levels[(along * torch.linalg.solve(gram, along)).sum((1, 2)).argmax()]

    def ink_of(self, figure: int, patch: Tensor) -> Tensor:
        """bool [h, w]: a figure's pixels in its leaf. In a lossy one, those of its `nearest`."""
        leaf = Patches.of(pack(patch), torch.ones_like(patch[..., 0], dtype=torch.bool))
        placements, inked = self.stencils.placements, interior(leaf.inked).flatten()
        own = (placements.stencil == self.parts(figure)[0]).cpu().numpy()
        clashes = placements.clash_bits[own] & bits(torch.cat([inked, ~inked])[None])
        is_exact = not clashes.any(1).all()
        if (is_exact and leaf.could_be_figure) or not leaf.inked.any():
            return leaf.inked
        covered = self.stencils.coverage(self.nearest(figure, patch, placements)) > FAINT
        return F.pad(covered.view(self.stencils.side, -1), (1, 1, 1, 1))

    def log_prob(self, leaves: Patches) -> Tensor:
        """log p(pixels | ground, figure), [n, figures], for leaves that could be figures."""
        if is_fused(self.inks.tolerances.bare):
            return self._fused_log_prob(leaves)
        n_stencils, n_patterns, n_inks = self.sizes
        result = self.inks.shades.new_empty(len(leaves.ground), n_stencils * n_patterns * n_inks)
        for rows in _groups(leaves):
            leaf, placement, scores = self._placed(leaves.take(rows))
            cell = leaf * n_stencils + self.stencils.placements.stencil[placement]
            result[rows] = segment_log_sum(scores, cell, len(rows) * n_stencils).view(len(rows), -1)
        return result

    def _fused_log_prob(self, leaves: Patches) -> Tensor:
        from sprig.kernels.figures.exact import log_prob

        grounds, row = leaves.ground.unique(return_inverse=True)
        logistic, alpha = self.inks.every_logistic(grounds)
        inside = (interior(x).flatten(1) for x in (leaves.codes, leaves.inked, leaves.visible))
        placed = self.stencils.placements
        return log_prob(
            (*inside, leaves.ground, row),
            torch.cat(logistic).transpose(0, 1),
            (alpha, self.inks.copies, WILD),
            (placed.stencil, placed.log_prior, placed.levels, placed.clash_bits),
            (self._outline(), self._shades()),
            self.sizes,
        ).flatten(1)

    def draw(
        self, figure: Tensor, leaves: Patches, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        """The packed interior [n, side, side] of each figure, placed to suit any visible pixels."""
        stencil, pattern, ink = self.parts(figure)
        placements = self.stencils.placements
        odds = placements.log_prior.where(placements.stencil == stencil[:, None], -torch.inf)
        seen = interior(leaves.visible).flatten(1).any(1).nonzero()[:, 0]
        for rows in (seen[group] for group in _groups(leaves.take(seen))):
            leaf, placement, scores = self._placed(leaves.take(rows))
            fit = torch.full_like(odds[rows], -torch.inf)
            fill = (pattern * self.sizes[2] + ink)[rows[leaf]]
            fit[leaf, placement] = scores.gather(1, fill[:, None])[:, 0]
            odds[rows] = fit.where(odds[rows] > -torch.inf, -torch.inf)
        levels = placements.levels[choose(odds, generator)].long()
        codes = self._fill(levels, pattern, ink, leaves, generator if noisy else None)
        return codes.unflatten(1, (self.stencils.side, -1))

    def _fill(
        self,
        levels: Tensor,
        pattern: Tensor,
        ink: Tensor,
        leaves: Patches,
        generator: torch.Generator | None,
    ) -> Tensor:
        """[n, pixels]: drawn one after another, or with no generator their central colours."""
        step, shade = (levels - 1).clamp(min=0), self._shades()[pattern]
        ground, ink = leaves.ground[:, None], ink[:, None]
        if generator is None:
            return pack(to_bytes(self.inks.logistic(ground, step, shade, ink).means.movedim(0, -1)))
        chance = torch.rand(levels.shape, generator=generator, device=levels.device)
        visible = interior(leaves.visible).flatten(1)
        inked = (chance < self._outline()[1, levels].exp()) & ~visible
        codes = interior(leaves.codes).flatten(1).where(visible, ground)
        for pixel in inked.any(0).nonzero()[:, 0].tolist():
            rows, here = inked[:, pixel], slice(pixel, pixel + 1)
            logistic = self.inks.logistic(
                ground[rows], step[rows, here], shade[rows, here], ink[rows]
            )
            codes[rows, pixel] = self.inks.draw(
                logistic, step[rows, here], codes[rows, :pixel], ground[rows, 0], generator
            )
        return codes

    def _shades(self) -> Tensor:
        """[patterns, pixels]"""
        return self.patterns.flatten(1)[:, self.tile_index()].long()

    def _outline(self) -> Tensor:
        """log p(ground | level), log p(inked | level) and a row of 0 for hidden: [3, levels]."""
        bare = self.inks.tolerances.bare
        levels = torch.arange(1, len(bare) + 1, device=bare.device)
        logits = bare.where(self.stencils.coverage(levels) < CORE, -torch.inf)
        logits = F.pad(logits, (1, 0), value=torch.inf)
        return F.pad(F.logsigmoid(torch.stack([logits, -logits])), (0, 0, 0, 1))

    def _placed(self, leaves: Patches) -> tuple[Tensor, Tensor, Tensor]:
        """The m possible (leaf, placement), and log p(place, pixels): [m, patterns · inks].

        With `level` what the placed stencil has at a pixel, the score is

            log p(place | stencil) + Σ over visible pixels:  log p(inked or ground | level)
                                   + Σ over inked pixels:    log q(colour | level, shade, ink)
        """
        placements = self.stencils.placements
        inked = interior(leaves.inked).flatten(1)  # [n, pixels]
        visible = interior(leaves.visible).flatten(1)
        # Ink outside the stencil, or ground in its core, rules a placement out.
        clashes = torch.cat([inked, visible & ~inked], 1).float() @ placements.clashes.T
        leaf, placement = (clashes == 0).nonzero().T  # [m] each
        levels = placements.levels[placement]  # [m, pixels]

        outline = self._outline()  # [ground, inked or hidden; level]
        row = inked.int().where(visible, 2) * outline.shape[1]
        terms = outline.flatten().index_select(0, (row[leaf] + levels).flatten())
        scores = placements.log_prior[placement] + terms.view(levels.shape).sum(1)  # [m]
        return leaf, placement, scores[:, None] + self._colour_scores(leaves, inked, leaf, levels)

    def _colour_scores(
        self, leaves: Patches, inked: Tensor, leaf: Tensor, levels: Tensor
    ) -> Tensor:
        """Σ over inked pixels of log q(colour | level, shade, ink), [m, patterns · inks].

        Each pixel is scored once for every coverage, shade and ink. A placement then only picks a
        coverage for each pixel, and a pattern a shade, so the sum is a look-up of rows.
        """
        longest = max(1, int(inked.sum(1).max()))
        pixel = (~inked).byte().argsort(dim=1, stable=True)[:, :longest]  # inked first, in order
        codes = interior(leaves.codes).flatten(1).gather(1, pixel)  # [n, longest]
        table = self.inks.log_prob(codes, inked.gather(1, pixel), leaves.ground)
        n, _, coverages, shades, n_inks = table.shape

        # One row per (leaf, pixel, coverage), with the shade that each pattern has at that pixel.
        first_row = torch.arange(n * longest, device=leaf.device).view(n, longest) * coverages
        rows = first_row[..., None] + torch.arange(coverages, device=leaf.device)
        shade = self._shades().T[pixel]  # [n, longest, patterns]
        entry = rows[..., None] * shades + shade[:, :, None]  # [n, longest, coverages, patterns]
        by_fill = F.embedding(entry, table.view(-1, n_inks)).view(rows.numel(), -1)

        coverage = (levels.gather(1, pixel[leaf]).long() - 1).clamp(min=0)  # [m, longest]
        return F.embedding_bag(first_row[leaf] + coverage, by_fill, mode="sum")


def _groups(leaves: Patches) -> list[Tensor]:
    """Indices of leaves with about as many inked pixels, so that little is padding."""
    order = leaves.inked.flatten(1).sum(1).argsort(stable=True)
    return list(order.split(GROUP[order.device.type])) if len(order) else []
