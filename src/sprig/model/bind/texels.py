"""The binding model's texels: a ground, and on it a flat, smooth or figure body.

    p(pixels | A, texel) = p(ground | A's state, earlier corners) · p(the rest | ground, texel)

Hidden pixels are left out and stand-ins take their place as context, which is not exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sprig.grammar.base import Grammar, Nodes, ScoreOffsets, gained
from sprig.model.bind.figures import Figures
from sprig.model.bind.ground import CORNERS, Ground, corner_colours, turns
from sprig.model.bind.smooth import Smooth
from sprig.model.families import Family, FamilyTexels, Scores
from sprig.model.patches import Observed, Patches, fill_hidden, interior, pack, unpack
from sprig.model.seam import Evidence, PartialImage

FLAT, SMOOTH, FIRST_FIGURE = range(3)
"""The families, and the number of each one's first texel."""


@dataclass(frozen=True)
class FlatFamily(Family):
    """One texel: every pixel is the ground."""

    def score(self, observed: Observed) -> Scores:
        inked = torch.cat([part.inked.flatten(2).any(2) for part in observed.patches], 1)
        return Scores(self.prior.new_zeros(()).where(~inked, -torch.inf)[..., None])

    def paint(
        self, leaves: Nodes, texels: Tensor, given: Patches, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        return given.bare()


@dataclass(frozen=True)
class SmoothFamily(Family):
    """One texel, which can draw anything."""

    smooth: Smooth

    def score(self, observed: Observed) -> Scores:
        scores = self.smooth.log_prob(observed.image, observed.visible, observed.lattice)
        return Scores(scores[..., None])

    def paint(
        self, leaves: Nodes, texels: Tensor, given: Patches, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        """A leaf with a visible pixel keeps its stand-ins."""
        blank = ~given.visible.flatten(1).any(1)
        codes = given.bare().where(blank[:, None, None], given.codes)
        if noisy and blank.any():
            errors = self.smooth.draw(int(blank.sum()), (codes.shape[1], codes.shape[2]), generator)
            codes[blank] = pack(unpack(codes[blank]) + errors)
        return codes


@dataclass(frozen=True)
class FigureFamily(Family):
    """Every stencil × pattern × ink, in leaves of the largest shape."""

    figures: Figures

    def fits(self, size: tuple[int, int]) -> bool:
        return size == (self.figures.stencils.side + 2,) * 2

    def score(self, observed: Observed) -> Scores:
        largest = observed.patches[-1]
        owner, nth = largest.could_be_figure.nonzero().T
        region = observed.lattice.leaf_shapes[-1].regions.start + nth
        return Scores(self.figures.log_prob(largest.take((owner, nth))), (owner, region))

    def paint(
        self, leaves: Nodes, texels: Tensor, given: Patches, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        codes = given.bare().clone()
        interior(codes)[:] = self.figures.draw(texels, given, generator, noisy)
        return codes


class GroundedTexels(FamilyTexels):
    """Families that take each leaf's ground as given, and the ground itself.

    `states` [S] is each nonterminal's `State`; `palettes` are from `Ground.weights`.
    """

    def __init__(
        self,
        grammar: Grammar,
        families: Sequence[Family],
        logits: Tensor | None = None,
        rows: Tensor | None = None,
        *,
        ground: Ground,
        states: Tensor,
        palettes: Tensor,
    ) -> None:
        super().__init__(grammar, families, logits, rows)
        self.ground, self.states, self.palettes = ground, states, palettes

    def evidence(self, observed: Observed) -> "GroundedEvidence":
        colours = torch.cat([part.ground for part in observed.patches], 1)
        seen = torch.cat([part.visible.flatten(2).any(2) for part in observed.patches], 1)
        corners = corner_colours(observed.codes)
        grounds = self.ground.log_prob(colours, corners, turns(self.lattice), self.palettes)
        return GroundedEvidence(super().evidence(observed), grounds * seen[..., None], self.states)

    def paint(
        self,
        leaves: Nodes,
        texels: Tensor,
        canvas: PartialImage,
        generator: torch.Generator,
        noisy: bool,
    ) -> Tensor:
        """In turns: the leaf of each corner, then all the others."""
        if canvas.known.all():
            return canvas.image.clone()
        codes = pack(fill_hidden(canvas.image, canvas.known))
        has_stand_ins = canvas.known.flatten(1).any(1)
        turn, state = turns(self.lattice)[leaves.region], self.states[leaves.symbol]
        for now in range(CORNERS + 1):
            due = (turn == now).nonzero()[:, 0]
            own = leaves.take(due)
            seen = (torch.arange(CORNERS, device=due.device) < now) | has_stand_ins[own.tree, None]
            log_alpha = self.ground.log_alpha[state[due]]
            grounds = self.ground.draw(
                corner_colours(codes)[own.tree],
                seen,
                log_alpha[:, CORNERS].where(has_stand_ins[own.tree], log_alpha[:, now]),
                self.palettes[own.owner, state[due]],
                generator,
                noisy,
            )
            self.paint_into(codes, canvas.known, own, texels[due], generator, noisy, grounds)
        return unpack(codes)


@dataclass(frozen=True)
class GroundedEvidence(Evidence):
    bodies: Evidence
    grounds: Tensor  # [B, n_leaves, states] log p(the leaf's ground | state)
    states: Tensor  # [S]

    def by_symbol(self, maximum: bool = False, offsets: ScoreOffsets | None = None) -> Tensor:
        grounds = self.grounds if offsets is None else gained(self.grounds, offsets.emit_gain)
        states = self.states.expand(*grounds.shape[:2], -1)
        return self.bodies.by_symbol(maximum, offsets) + grounds.gather(2, states)

    def joint(self, leaves: Nodes) -> Tensor:
        grounds = self.grounds[leaves.owner, leaves.region, self.states[leaves.symbol]]
        return self.bodies.joint(leaves) + grounds[:, None]
