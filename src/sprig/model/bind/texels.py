"""The binding model's texels under a caption: a ground, and on it a flat, smooth or figure body."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.base import Nodes, ScoreOffsets
from sprig.kernels.semiring import log_add, log_sum
from sprig.lattice import Lattice
from sprig.model.bind.figures import Figures
from sprig.model.bind.ground import CORNERS, Ground, corner_colours, turns
from sprig.model.bind.patches import Patches, fill_hidden, interior, pack, unpack
from sprig.model.bind.smooth import Smooth
from sprig.model.bind.symbols import Inventory
from sprig.model.seam import Evidence, PartialImage, Texels, of_shape, pixels_of

FLAT, SMOOTH, FIRST_FIGURE = range(3)
"""Texel numbers."""


@dataclass(frozen=True)
class BindEvidence(Evidence):
    texels: "BindTexels"
    grounds: Tensor  # [B, n_leaves, states]
    plain: Tensor  # [B, n_leaves, 2] the flat and the smooth body
    where: tuple[Tensor, Tensor]  # the image and the region of n leaves that could be figures
    figures: Tensor  # [n, figures]

    def by_symbol(self, maximum: bool = False, offsets: ScoreOffsets | None = None) -> Tensor:
        grounds, plain, figures = self.grounds, self.plain, self.figures
        if offsets is not None:
            grounds, plain, figures = (
                part + offsets.emit_gain * part.detach().nan_to_num(neginf=0.0)
                for part in (grounds, plain, figures)
            )
            plain = plain + offsets.texel[:FIRST_FIGURE]
            figures = figures + offsets.texel[FIRST_FIGURE:]
        prior, inventory = self.texels.by_holder, self.texels.inventory
        # Only a symbol with no slot can be flat or smooth.
        n_small = self.texels.lattice.leaf_shapes[-1].regions.start
        small = plain[:, :n_small] + self.texels.when_small
        full = plain[:, n_small:] + prior[:, :1, :FIRST_FIGURE]
        bodies = log_sum(torch.cat([small, full], 1), 2, maximum)[..., None]
        bodies = F.pad(bodies, (0, prior.shape[1] - 1), value=-torch.inf)
        drawn = log_sum(figures[:, None] + prior[self.where[0], :, FIRST_FIGURE:], 2, maximum)
        bodies = bodies.index_put(self.where, log_add(bodies[self.where], drawn, maximum))
        wanted = (*bodies.shape[:2], -1)
        holder, state = inventory.holder.expand(wanted), inventory.state.expand(wanted)
        return bodies.gather(2, holder) + grounds.gather(2, state)

    def joint(self, leaves: Nodes) -> Tensor:
        place, state = (leaves.owner, leaves.region), self.texels.inventory.state[leaves.symbol]
        row = torch.full(self.plain.shape[:2], -1, device=state.device)
        row[self.where] = torch.arange(len(self.figures), device=state.device)
        figures = F.pad(self.figures, (0, 0, 0, 1), value=-torch.inf)[row[place]]
        bodies = torch.cat([self.plain[place], figures], 1)
        return self.texels.prior(leaves) + bodies + self.grounds[(*place, state)][:, None]


@dataclass(frozen=True)
class BindTexels(Texels):
    """Hidden pixels are left out and stand-ins take their place as context, which is not exact.

    A pixel's weight only says whether it is visible.
    """

    lattice: Lattice
    inventory: Inventory
    ground: Ground
    smooth: Smooth
    figures: Figures
    palettes: Tensor  # [B, states, palette + 1] log-weights
    by_holder: Tensor  # [B, 1 + slots, T] log p(texel) in a full-size leaf: no slot, then each
    when_small: Tensor  # [2] log p(flat) and log p(smooth) in a leaf too small for a figure

    def prior(self, leaves: Nodes) -> Tensor:
        prior = self.by_holder[leaves.owner, self.inventory.holder[leaves.symbol]]
        small = leaves.region < self.lattice.leaf_shapes[-1].regions.start
        without_figures = F.pad(
            self.when_small, (0, prior.shape[1] - FIRST_FIGURE), value=-torch.inf
        )
        return without_figures.where(small[:, None], prior)

    def observe(self, image: Tensor, weights: Tensor | None) -> BindEvidence:
        lattice, full = self.lattice, self.lattice.leaf_shapes[-1]
        visible = torch.ones_like(image[..., 0], dtype=torch.bool)
        if weights is not None:
            visible = weights > 0
            image = fill_hidden(image, visible)
        codes = pack(image)
        patches = [Patches.cut(codes, visible, lattice, shape) for shape in lattice.leaf_shapes]
        colours = torch.cat([part.ground for part in patches], 1)
        inked = torch.cat([part.inked.flatten(2).any(2) for part in patches], 1)
        seen = torch.cat([part.visible.flatten(2).any(2) for part in patches], 1)
        grounds = self.ground.log_prob(
            colours, corner_colours(codes), turns(lattice), self.palettes
        )
        smooth = self.smooth.log_prob(image, visible, lattice)
        flat = torch.zeros_like(smooth).where(~inked, -torch.inf)
        owner, nth = patches[-1].could_be_figure.nonzero().T
        return BindEvidence(
            self,
            grounds * seen[..., None],
            torch.stack([flat, smooth], 2),
            (owner, full.regions.start + nth),
            self.figures.log_prob(patches[-1].take((owner, nth))),
        )

    def paint(
        self,
        leaves: Nodes,
        texels: Tensor,
        canvas: PartialImage,
        generator: torch.Generator,
        noisy: bool,
    ) -> Tensor:
        if canvas.known.all():
            return canvas.image.clone()
        codes = pack(fill_hidden(canvas.image, canvas.known))
        has_stand_ins = canvas.known.flatten(1).any(1)
        turn, state = turns(self.lattice)[leaves.region], self.inventory.state[leaves.symbol]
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
            for shape in self.lattice.leaf_shapes:
                if len(index := of_shape(own, shape)):
                    pixels = pixels_of(self.lattice, own.take(index), shape)
                    given = Patches.of(codes[pixels], canvas.known[pixels])
                    codes[pixels] = self._bodies(
                        texels[due[index]], given, grounds[index], generator, noisy
                    )
        return unpack(codes)

    def _bodies(
        self, texels: Tensor, given: Patches, drawn: Tensor, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        """Packed leaves [n, h, w]. One with a visible pixel keeps its ground, not the `drawn`."""
        seen = given.visible.flatten(1).any(1)
        given = given._replace(ground=given.ground.where(seen, drawn))
        codes = given.ground[:, None, None].expand_as(given.codes).clone()
        smooth, figure = texels == SMOOTH, texels >= FIRST_FIGURE
        codes[smooth & seen] = given.codes[smooth & seen]
        if noisy and (blank := smooth & ~seen).any():
            size = codes.shape[1], codes.shape[2]
            offsets = self.smooth.draw(int(blank.sum()), size, generator)
            codes[blank] = pack(unpack(codes[blank]) + offsets)
        if figure.any():
            interior(codes)[figure] = self.figures.draw(
                texels[figure] - FIRST_FIGURE, given.take(figure), generator, noisy
            )
        return given.codes.where(given.visible, codes)
