"""Scoring and painting leaves with the atlas."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sprig.grammar.base import Grammar, Nodes, ScoreOffsets
from sprig.grammar.choices import Urns
from sprig.grammar.dense import DenseGrammar, mix_texels
from sprig.kernels.emission import Emission, score_leaves
from sprig.kernels.emission.problem import Painting
from sprig.kernels.inside import log_matmul
from sprig.lattice import Lattice
from sprig.model.seam import Evidence, PartialImage, Texels, of_shape
from sprig.model.v01.atlas import coarse_for, resampled
from sprig.model.v01.painting import paint_leaves

SLACK = 17.0
"""Nats. Texels with mere bounds for scores change a leaf's probability by under e^−SLACK of it."""


@dataclass(frozen=True)
class TexelPrior:
    """p(texel | symbol) is a mixture over the symbol's rules."""

    rules: Tensor  # [B, S, R]
    by_rule: Tensor  # [R, T]

    def of(self, leaves: Nodes) -> Tensor:
        return log_matmul(self.rules[leaves.owner, leaves.symbol][None], self.by_rule[None])[0]

    def draw(self, leaves: Nodes, generator: torch.Generator) -> Tensor:
        pairs, row = (leaves.owner * self.rules.shape[1] + leaves.symbol).unique(
            return_inverse=True
        )
        # Whatever underflows here is too unlikely ever to be drawn.
        shares = self.rules.flatten(0, 1)[pairs].exp() @ self.by_rule.exp()
        return Urns(shares).draw(row, generator)


@dataclass(frozen=True)
class AtlasEvidence(Evidence):
    prior: TexelPrior
    scores: Tensor  # [B, n_leaves, T] log p(pixels | texel)
    kappa: Tensor | None = None  # [n_leaves, 1] divides them

    def by_symbol(self, maximum: bool = False, offsets: ScoreOffsets | None = None) -> Tensor:
        rules = self.prior.rules
        if maximum:
            prior = log_matmul(self.prior.by_rule.T[None], rules.mT)
            return log_matmul(self._tempered(), prior, maximum=True)
        return mix_texels(self._offset(offsets), self.prior.by_rule, rules, offsets)

    def log_z(self, grammar: Grammar) -> Callable[[ScoreOffsets | None], Tensor]:
        if not isinstance(grammar, DenseGrammar) or grammar.rules is not self.prior.rules:
            return super().log_z(grammar)
        prior = self.prior.by_rule
        return lambda offsets: grammar.log_z_by_texel(self._offset(offsets), prior, offsets)

    def joint(self, leaves: Nodes) -> Tensor:
        return self.prior.of(leaves) + self._tempered()[leaves.owner, leaves.region]

    def _offset(self, offsets: ScoreOffsets | None) -> Tensor:
        if offsets is None:
            return self._tempered()
        return self._tempered() + (offsets.texel + offsets.emit_gain * self.scores.detach())

    def _tempered(self) -> Tensor:
        return self.scores.double() if self.kappa is None else self.scores.double() / self.kappa


@dataclass(frozen=True)
class AtlasTexels(Texels):
    lattice: Lattice
    texel_prior: TexelPrior
    light: Tensor  # [B, n_leaves, 6]
    bias_grid: Tensor  # [T, 40, 16, 16]
    render: Callable[[Tensor | slice], Tensor]  # texel ids -> [B, ids, 40, 8, 8]
    eta: Tensor  # [] the most that the scores may be tempered
    slack: float = math.inf

    @property
    def pruned(self) -> "AtlasTexels":
        return replace(self, slack=SLACK)

    def prior(self, leaves: Nodes) -> Tensor:
        return self.texel_prior.of(leaves)

    def draw(self, leaves: Nodes, generator: torch.Generator) -> Tensor:
        return self.texel_prior.draw(leaves, generator)

    def observe(self, image: Tensor, weights: Tensor | None) -> AtlasEvidence:
        lattice, rendered = self.lattice, self.render(slice(None))
        weights = self.light.new_ones(image.shape[:3]) if weights is None else weights
        # Under any rule, all texels together are at most 1 / p(t | rule) times as likely as t.
        scores, margins = [], self.slack - self.texel_prior.by_rule.detach().amin(0)
        for shape in lattice.leaf_shapes:
            coarse, source = coarse_for(rendered, self.lattice.size_of(shape))
            emission = Emission(
                lattice.patches(image, shape),
                lattice.patches(weights[..., None], shape)[:, :, 0],
                source,
                self.light[:, shape.regions],
                coarse,
                resampled(self.bias_grid, self.lattice.size_of(shape)),
            )
            kappa = (len(source) ** self.eta).clamp(min=1)
            scores.append(score_leaves(emission, kappa * margins))
        return AtlasEvidence(self.texel_prior, torch.cat(scores, 1))

    def paint(
        self,
        leaves: Nodes,
        texels: Tensor,
        canvas: PartialImage,
        generator: torch.Generator,
        noisy: bool,
    ) -> Tensor:
        image = canvas.image.clone(memory_format=torch.contiguous_format)
        if canvas.known.all():
            return image
        used, slot = texels.unique(return_inverse=True)
        rendered = self.render(used).flatten(0, 1)
        for shape in self.lattice.leaf_shapes:
            index = of_shape(leaves, shape)
            if not len(index):
                continue
            own, size = leaves.take(index), self.lattice.size_of(shape)
            coarse, source = coarse_for(rendered, size)
            row, light = own.owner * len(used) + slot[index], self.light[own.owner, own.region]
            x, y = self.lattice.rects[own.region, :2].T
            corner, grids = torch.stack([own.tree, y, x], 1), resampled(self.bias_grid, size)
            job = Painting(size, source, coarse, grids, row, texels[index], light, corner)
            paint_leaves(image, job, generator if noisy else None)
        return canvas.image.where(canvas.known[..., None], image) if canvas.known.any() else image
