"""Scoring and painting leaves with the atlas."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from sprig.grammar.base import Grammar, Nodes, Probe
from sprig.grammar.choices import Urns, choose
from sprig.grammar.dense import DenseGrammar, gained
from sprig.kernels.emission import Emission, problem, score_leaves
from sprig.kernels.emission.problem import COUPLINGS, LOG_SCALES, MEANS, WEIGHT
from sprig.kernels.inside import log_matmul
from sprig.lattice import Lattice, Shape
from sprig.model.pixels import logistic_noise, to_bytes, to_unit
from sprig.model.seam import Canvas, Evidence, Texels, of_shape
from sprig.model.v01.atlas import coarse_for, full_channels, resampled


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
    kappa: Tensor | None  # [n_leaves, 1] divides them

    def by_symbol(self, maximum: bool = False, probe: Probe | None = None) -> Tensor:
        rules = self.prior.rules
        if maximum:
            prior = log_matmul(self.prior.by_rule.T[None], rules.mT)
            return log_matmul(self._tempered(), prior, maximum=True)
        return log_matmul(self._by_rule(probe), gained(rules, probe).mT)

    def log_z(self, grammar: Grammar) -> Callable[[Probe | None], Tensor]:
        if not isinstance(grammar, DenseGrammar) or grammar.rules is not self.prior.rules:
            return super().log_z(grammar)
        log_z = grammar.log_z_by_rule()
        return lambda probe: log_z(self._by_rule(probe), probe)

    def joint(self, leaves: Nodes) -> Tensor:
        return self.prior.of(leaves) + self._tempered()[leaves.owner, leaves.region]

    def _by_rule(self, probe: Probe | None) -> Tensor:
        scores = self._tempered()
        if probe is not None:
            scores = scores + (probe.texel + probe.emit_gain * self.scores.detach())
        return log_matmul(scores, self.prior.by_rule.T[None])

    def _tempered(self) -> Tensor:
        return self.scores.double() if self.kappa is None else self.scores.double() / self.kappa


@dataclass(frozen=True)
class AtlasTexels(Texels):
    lattice: Lattice
    texel_prior: TexelPrior
    light: Tensor  # [B, n_leaves, 6]
    bias_grid: Tensor  # [T, 40, 16, 16]
    render: Callable[[Tensor | slice], Tensor]  # texel ids -> [B, ids, 40, 8, 8]

    def prior(self, leaves: Nodes) -> Tensor:
        return self.texel_prior.of(leaves)

    def draw(self, leaves: Nodes, generator: torch.Generator) -> Tensor:
        return self.texel_prior.draw(leaves, generator)

    def observe(self, image: Tensor, weights: Tensor | None, eta: Tensor | None) -> AtlasEvidence:
        lattice, rendered = self.lattice, self.render(slice(None))
        weights = self.light.new_ones(image.shape[:3]) if weights is None else weights
        scores = []
        for shape in lattice.leaf_shapes:
            coarse, source = coarse_for(rendered, self._size(shape))
            emission = Emission(
                lattice.patches(image, shape),
                lattice.patches(weights[..., None], shape)[:, :, 0],
                source,
                self.light[:, shape.regions],
                coarse,
                resampled(self.bias_grid, self._size(shape)),
            )
            scores.append(score_leaves(emission))
        kappa = None if eta is None else (lattice.leaf_areas[:, None] ** eta).clamp(min=1.0)
        return AtlasEvidence(self.texel_prior, torch.cat(scores, 1), kappa)

    def paint(
        self, leaves: Nodes, texels: Tensor, canvas: Canvas, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        image = canvas.image.clone()
        if canvas.known.all():
            return image
        used, slot = texels.unique(return_inverse=True)
        rendered = self.render(used).flatten(0, 1)
        for shape in self.lattice.leaf_shapes:
            index = of_shape(leaves, shape)
            if not len(index):
                continue
            own, size = leaves.take(index), self._size(shape)
            # Many leaves share a caption and a texel, and so all but their light and their noise.
            pairs, pair = (own.owner * len(used) + slot[index]).unique(return_inverse=True)
            grids = self._grids(used[pairs % len(used)], size)
            channels = full_channels(rendered.index_select(0, pairs), grids, size)
            if noisy:
                component = chosen_component(channels.index_select(0, pair), generator)
            else:
                component = chosen_component(channels, None).index_select(0, pair)
            light = self.light[own.owner, own.region]
            colours = paint_pixels(component, light, generator if noisy else None)
            x, y = self.lattice.rects[own.region, :2].T
            windows = image.unfold(1, size[0], 1).unfold(2, size[1], 1)
            windows[own.tree, y, x] = colours.unflatten(2, size)
        return canvas.image.where(canvas.known[..., None], image) if canvas.known.any() else image

    def _grids(self, texels: Tensor, size: tuple[int, int]) -> Tensor:
        if 2 * len(texels) > len(self.bias_grid):  # shrinking all of them is the smaller job
            return resampled(self.bias_grid, size).index_select(0, texels)
        return resampled(self.bias_grid.index_select(0, texels), size)

    def _size(self, shape: Shape) -> tuple[int, int]:
        return shape.rows * self.lattice.grid, shape.columns * self.lattice.grid


def chosen_component(channels: Tensor, generator: torch.Generator | None) -> Tensor:
    """[n, 40, P] -> each pixel's drawn component, or with no generator its heaviest: [n, 10, P].

    Its couplings have been through their tanh.
    """
    parts = channels.unflatten(1, (problem.COMPONENTS, problem.PER_COMPONENT))
    index = choose(parts[:, :, WEIGHT].mT.flatten(0, 1), generator).view(len(parts), 1, 1, -1)
    own = parts.gather(1, index.expand_as(parts[:, :1]))[:, 0]
    own[:, COUPLINGS:] = own[:, COUPLINGS:].contiguous().tanh()
    return own


def paint_pixels(own: Tensor, light: Tensor, generator: torch.Generator | None) -> Tensor:
    """A component [n, 10, P] and light [n, 6] -> uint8 [n, 3, P]: a draw, or else its mean."""
    values = own[:, MEANS:LOG_SCALES] * (1 + light[:, :3, None]) + light[:, 3:, None]
    if generator is not None:
        log_scales = own[:, LOG_SCALES:COUPLINGS].clamp(
            problem.MIN_LOG_SCALE, problem.MAX_LOG_SCALE
        )
        values = values + log_scales.exp() * logistic_noise(values, generator)

    def settled(value: Tensor) -> Tensor:
        # The likelihood couples through 8-bit values, so a true draw must too.
        return value.clamp(-1, 1) if generator is None else to_unit(to_bytes(value))

    g_r, b_r, b_g = own[:, COUPLINGS:].unbind(1)
    red = settled(values[:, 0])
    green = settled(values[:, 1] + g_r * red)
    return to_bytes(torch.stack([red, green, values[:, 2] + b_r * red + b_g * green], 1))
