"""The binding model's three views of a picture, which share its rules.

    p(x | c) = p(x | c, exact) + e^LOG_SHARE · (p(x | c, copy) + p(x | photograph))

The exact view is `GroundedTexels`, and samples come from it. A *copy* has the same texels under the
same priors, and its first pixel from the palette, but its other pixels are as `Lossy` says. In a
*photograph*, every leaf is that module's smooth texel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.base import Grammar, Nodes, ScoreOffsets, gained
from sprig.model.bind.figures import Figures
from sprig.model.bind.ground import turns
from sprig.model.bind.lossy import Lossy
from sprig.model.bind.lossy_figures import LossyFigures
from sprig.model.bind.texels import FIRST_FIGURE, SMOOTH, GroundedEvidence, GroundedTexels
from sprig.model.families import FamilyEvidence, Scores
from sprig.model.patches import Observed
from sprig.model.pictures.context import planes_of
from sprig.model.seam import Evidence, PartialImage, Texels

EXACT, COPY, PHOTOGRAPH = range(3)
LOG_SHARE = -25.0
LOG_ODD = -200.0
"""In a copy, a smooth leaf is flat but for this chance. Or it would take the faint objects."""
HOPELESS = -40.0
"""In a copy, a leaf has no figure if none would gain this many nats over the flat texel."""
FEW = 1 / 4  # of the pixels: to read more for a bound would cost as much as the bound saves


@dataclass(frozen=True)
class Views(Texels):
    grammar: Grammar
    exact: GroundedTexels
    lossy: Lossy
    figures: Figures

    def prior(self, leaves: Nodes) -> Tensor:
        return self.exact.prior(leaves)

    def observe(self, image: Tensor, weights: Tensor | None) -> Evidence:
        observed = Observed(self.grammar.lattice, image, None if weights is None else weights > 0)
        return ViewsEvidence(self, observed, self.exact.evidence(observed))

    def paint(
        self,
        leaves: Nodes,
        texels: Tensor,
        canvas: PartialImage,
        generator: torch.Generator,
        noisy: bool,
    ) -> Tensor:
        return self.exact.paint(leaves, texels, canvas, generator, noisy)


@dataclass(frozen=True)
class PhotographEvidence(Evidence):
    scores: Tensor  # float64 [B, n_leaves, 1]
    n_symbols: int
    n_texels: int

    def by_symbol(self, maximum: bool = False, offsets: ScoreOffsets | None = None) -> Tensor:
        scores = self.scores
        if offsets is not None:
            scores = gained(scores, offsets.emit_gain) + offsets.texel[SMOOTH]
        return scores.expand(-1, -1, self.n_symbols)

    def joint(self, leaves: Nodes) -> Tensor:
        scores = self.scores[leaves.owner, leaves.region]
        return F.pad(scores, (SMOOTH, self.n_texels - SMOOTH - 1), value=-torch.inf)


class _Weighed(NamedTuple):
    total: Tensor  # float64 [B] log p(x | c)
    likeliest: Tensor  # [B] views
    evidence: Sequence[Evidence]  # by view
    maps: Tensor | None  # [B, H, W, 2] log p(pixel | flat or smooth), as `Lossy` has them


@dataclass(frozen=True)
class ViewsEvidence(Evidence):
    """The likelihood sums over the views. A picture's derivations are those of its likeliest."""

    views: Views
    observed: Observed
    exact: GroundedEvidence

    def by_symbol(self, maximum: bool = False, offsets: ScoreOffsets | None = None) -> Tensor:
        return self._from(self._weighed.likeliest, lambda view: view.by_symbol(maximum, offsets))

    def joint(self, leaves: Nodes) -> Tensor:
        return self._from(self._weighed.likeliest[leaves.owner], lambda view: view.joint(leaves))

    def by_pixel(self, leaves: Nodes, texels: Tensor) -> Tensor | None:
        _, likeliest, _, maps = self._weighed
        if maps is None:
            return None
        is_bare = (likeliest[leaves.owner] != EXACT) & (texels < FIRST_FIGURE)
        rects, scores = self.observed.lattice.rects[leaves.region], torch.zeros_like(maps[..., 0])
        rows = torch.cat([leaves.owner[:, None], texels[:, None], rects], 1)[is_bare]
        for owner, texel, x0, y0, x1, y1 in rows.tolist():
            scores[owner, y0:y1, x0:x1] = maps[owner, y0:y1, x0:x1, texel]
        return scores

    def log_z(self, grammar: Grammar) -> Callable[[ScoreOffsets | None], Tensor]:
        """With offsets, or under other rules, it is that of the likeliest view."""
        likeliest, is_own = super().log_z(grammar), grammar is self.views.grammar
        return lambda more: self._weighed.total if is_own and more is None else likeliest(more)

    @property
    def paintable(self) -> Evidence:
        return self.exact

    def _from(self, chosen: Tensor, read: Callable[[Evidence], Tensor]) -> Tensor:
        """Each row from its `chosen` view."""
        first, *others = chosen.unique().tolist() or [EXACT]
        scores = read(self._weighed.evidence[first])
        for view in others:
            is_its = (chosen == view).view(-1, *[1] * (scores.ndim - 1))
            scores = read(self._weighed.evidence[view]).where(is_its, scores)
        return scores

    @cached_property
    def _weighed(self) -> _Weighed:
        """The lossy views are left out if each must be under e^LOG_SHARE of the exact one."""
        grammar, observed = self.views.grammar, self.observed
        exact = self.exact.log_z(grammar)(None)
        if not (matters := self._ceiling(exact) > exact).any():
            return _Weighed(exact, torch.full_like(matters, EXACT).long(), [self.exact], None)
        maps, figures = self._read(matters.nonzero()[:, 0])
        copy, smooth = self._copy(maps, figures), maps[..., SMOOTH, None]
        if torch.is_grad_enabled() and self.views.lossy.figure.weight.requires_grad:
            again = self.views.lossy.ground.log_prob(observed.image[matters]).sum(1)
            smooth = smooth.index_put((matters,), again[..., None])
        scores = observed.leaf_sums(smooth) + LOG_SHARE * self._is_first
        lossy = copy.log_z(grammar)(None), scores[:, observed.lattice.shapes[0].regions].sum((1, 2))
        totals = torch.stack([exact, *(each.where(matters, -torch.inf) for each in lossy)])
        photograph = PhotographEvidence(scores, grammar.start.shape[1], sum(self.views.exact.sizes))
        return _Weighed(totals.logsumexp(0), totals.argmax(0), [self.exact, copy, photograph], maps)

    @cached_property
    def _is_first(self) -> Tensor:
        """bool [n_leaves, 1]: it holds the first pixel, and so pays for its tree's view."""
        return turns(self.observed.lattice)[:, None] == 0

    @torch.no_grad()
    def _ceiling(self, goal: Tensor) -> Tensor:
        """At least log p(x | c, either lossy view), [B]: the best texel where colours change.

        Corners come first. Edges are read only of pictures that are still above their `goal`.
        """
        codes, lossy, visible = self.observed.codes, self.views.lossy, self.observed.visible
        down, across = ((codes != codes.roll(1, axis)) & visible for axis in (1, 2))
        is_plain = (down | across).flatten(1).float().mean(1) <= FEW
        ceiling, planes = torch.zeros_like(goal), planes_of(self.observed.image)
        for changes in (down & across, down ^ across):
            wanted = changes.flatten(1)[:, 1:] & (is_plain & (ceiling > goal))[:, None]
            picture, place = wanted.nonzero().T
            if len(place):
                pixels = lossy(planes, picture, place + 1)
                flat = lossy.flat(pixels)
                best = torch.cat(
                    [
                        torch.stack([flat, pixels.smooth]).sum(1),
                        lossy.covered(pixels, flat).ceiling(),
                    ]
                )
                ceiling = ceiling.index_add(0, picture, best.amax(0).double())
        return ceiling

    @torch.no_grad()
    def _read(self, rows: Tensor) -> tuple[Tensor, Scores]:
        """The `maps`, and the figures' gains, of some pictures. Other pictures get zeros."""
        lossy, lattice, image = self.views.lossy, self.observed.lattice, self.observed.image
        figures, planes = LossyFigures(self.views.figures, lattice), planes_of(image)
        visible, found = self.observed.visible.flatten(1), []
        maps = self.views.grammar.start.new_zeros(*visible.shape, 2)
        place = torch.arange(maps.shape[1], device=maps.device)
        for row in rows:
            pixels = lossy(planes, row.expand_as(place), place)
            flat = lossy.flat(pixels)
            maps[row] = torch.stack([flat, pixels.smooth], 2).sum(0) * visible[row, :, None]
            gains = figures.gains(lossy.covered(pixels, flat), flat.sum(0), visible[row])
            nth = (gains.amax(1) > HOPELESS).nonzero()[:, 0]
            found.append(
                (row.expand_as(nth), lattice.leaf_shapes[-1].regions.start + nth, gains[nth])
            )
        owner, region, gains = map(torch.cat, zip(*found, strict=True))
        return maps.unflatten(1, lattice.canvas), Scores(gains, (owner, region))

    def _copy(self, maps: Tensor, figures: Scores) -> Evidence:
        sums = self.observed.leaf_sums(maps) - maps[:, :1, 0] * self._is_first
        flat, smooth = sums.split(1, 2)
        scores = [
            Scores(flat),
            Scores(torch.logaddexp(flat, smooth + LOG_ODD)),
            figures._replace(values=flat[figures.where] + figures.values),
        ]
        first = (self.exact.grounds + LOG_SHARE).where(self._is_first, 0.0)
        return GroundedEvidence(FamilyEvidence(self.views.exact, scores), first, self.exact.states)
