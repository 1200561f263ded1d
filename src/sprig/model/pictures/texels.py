"""The texels of the picture model: bare ground, or the ground with one sprite somewhere on it.

    p(a leaf's pixels | kind) = p(them | ground) · Σ over corners:  p(corner) · exp(the gain there)

Every pixel is predicted from those before it in raster order over the whole canvas. They are
observed, so a leaf's score does not depend on the rest of the tree.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from sprig.grammar.base import Nodes, ScoreOffsets, gained, segment_log_sum
from sprig.grammar.choices import choose
from sprig.kernels.semiring import log_sum
from sprig.model.pictures.filling import smooth_fill
from sprig.model.pictures.ground import Ground
from sprig.model.pictures.painting import draw_exactly, draw_plainly
from sprig.model.pictures.placing import Held, Placed, Placing, rectangle_sums
from sprig.model.pictures.residuals import Planes
from sprig.model.seam import Evidence, PartialImage, Texels

BARE, FIRST_SPRITE = 0, 1
"""Texel FIRST_SPRITE + k has the sprite of kind k."""
OVERHANG = 6.0  # nats a pixel, in a calm sample


class SpriteTexels(Texels):
    """`logits` [B, K, T] choose a texel, among those that fit the leaf. `rows` [S] index K."""

    def __init__(self, ground: Ground, placing: Placing, logits: Tensor, rows: Tensor) -> None:
        self.ground, self.placing, self.logits, self.rows = ground, placing, logits.double(), rows
        fits = placing.log_norms.isfinite()
        self.fits = torch.cat([torch.ones_like(fits[:, :1]), fits], 1)  # [shapes, T]
        self.log_norms = (self.fits.double() @ self.logits.exp().mT).log()  # [B, shapes, K]

    def prior(self, leaves: Nodes) -> Tensor:
        shape, row = self.placing.lattice.region_shape[leaves.region], self.rows[leaves.symbol]
        scores = self.logits[leaves.owner, row] - self.log_norms[leaves.owner, shape, row, None]
        return scores.where(self.fits[shape], -torch.inf)

    def observe(self, image: Tensor, weights: Tensor | None) -> Evidence:
        log_ground, planes = self._read(image, None if weights is None else weights > 0)
        owner = torch.arange(len(image), device=image.device)[:, None]
        bare = rectangle_sums(log_ground.sum(1), owner, self.placing.lattice.rects)
        return SpriteEvidence(self, bare, self.placing.held(planes), (log_ground, planes))

    def paint(
        self,
        leaves: Nodes,
        texels: Tensor,
        canvas: PartialImage,
        generator: torch.Generator,
        noisy: bool,
    ) -> Tensor:
        lattice, hidden = self.placing.lattice, (~canvas.known).float()
        is_open = rectangle_sums(hidden, leaves.tree, lattice.rects[leaves.region]) > 0
        wanted = (is_open & (texels != BARE)).nonzero()[:, 0]
        leaves = leaves.take(wanted)
        placed = self.place(leaves, texels[wanted], canvas, generator, whole=not noisy)
        if noisy:
            rects = lattice.rects[leaves.region]
            return draw_exactly(self.ground, self.placing.bank, placed, rects, canvas, generator)
        return draw_plainly(self.ground, self.placing.bank, placed, canvas, generator)

    def place(
        self,
        leaves: Nodes,
        texels: Tensor,
        canvas: PartialImage,
        generator: torch.Generator | None,
        whole: bool = False,
    ) -> Placed:
        """Where each leaf's sprite is, given the known pixels: drawn, or else the likeliest.

        With `whole`, sprites keep inside their leaves if they can, and off the canvas's edge.
        """
        seen = len(texels) > 0 and bool(canvas.known.any())
        planes = self._read(*canvas)[1] if seen else None
        return self.place_on(planes, leaves, texels, generator, whole)

    def place_on(
        self,
        planes: Planes | None,
        leaves: Nodes,
        texels: Tensor,
        generator: torch.Generator | None,
        whole: bool = False,
    ) -> Placed:
        chosen = [torch.stack([texels[:0]] * 4)]
        for tree, texel, region in zip(leaves.tree, texels, leaves.region, strict=True):
            options = self.placing.within(int(tree), int(texel) - FIRST_SPRITE, int(region))
            if planes is not None and generator is None:
                options = self.placing.shortlist(planes, options)
            which = torch.arange(len(options.y), device=region.device)
            if planes is None:
                scores = self.placing.log_prior(options, region.expand_as(which))
            else:
                scores = self.placing.scores(planes, options, which, region.expand_as(which))
            if whole:
                scores = scores - OVERHANG * self.placing.overhang(options, int(region))
            chosen.append(torch.stack(options.take(choose(scores[None], generator))))
        return Placed(*torch.cat(chosen, 1))

    def _read(self, image: Tensor, visible: Tensor | None) -> tuple[Tensor, Planes]:
        """log p(subpixel | ground), which is 0 for a hidden one, and what the sprites read."""
        if visible is not None:
            image = smooth_fill(image.float(), visible, 128.0).round().to(torch.uint8)
        log_ground = self.ground.log_prob(image, hues=self.placing.bank.hues)
        planes = Planes.of(image, log_ground.detach(), visible, self.placing.margin)
        log_ground = log_ground[:, :3]
        return log_ground if visible is None else log_ground * visible[:, None], planes


@dataclass(frozen=True)
class SpriteEvidence(Evidence):
    texels: SpriteTexels
    bare: Tensor  # float64 [B, n_leaves] log p(pixels | ground)
    held: Held
    read: tuple[Tensor, Planes] | None = None  # as `SpriteTexels._read` gives

    def by_symbol(self, maximum: bool = False, offsets: ScoreOffsets | None = None) -> Tensor:
        texels, bare, (batch, n_leaves) = self.texels, self.bare, self.bare.shape
        owner, region, kind, gain = self._merged() if maximum else self.held
        logits = texels.logits
        if offsets is not None:
            logits = logits + offsets.texel
            bare, gain = gained(bare, offsets.emit_gain), gained(gain, offsets.emit_gain)
        scores = logits[owner, :, FIRST_SPRITE + kind] + gain[:, None]  # [n, K]
        sprites = segment_log_sum(scores, owner * n_leaves + region, bare.numel(), maximum)
        options = torch.broadcast_tensors(
            sprites.view(batch, n_leaves, -1), logits[:, None, :, BARE]
        )
        norms = texels.log_norms.index_select(1, texels.placing.lattice.region_shape)
        by_row = log_sum(torch.stack(options), 0, maximum) - norms + bare[..., None]
        return by_row.gather(2, texels.rows.expand(batch, n_leaves, -1))

    def joint(self, leaves: Nodes) -> Tensor:
        n_leaves, held = self.bare.shape[1], self.held
        wanted, nth = (leaves.owner * n_leaves + leaves.region).unique(return_inverse=True)
        row = torch.full_like(self.bare, -1, dtype=torch.long).flatten()
        row[wanted] = torch.arange(len(wanted), device=row.device)
        row, n_texels = row[held.owner * n_leaves + held.region], self.texels.logits.shape[2]
        slot = (row * n_texels + FIRST_SPRITE + held.kind)[row >= 0]
        gains = segment_log_sum(held.score[row >= 0], slot, len(wanted) * n_texels)
        gains = gains.view(-1, n_texels)
        gains[:, BARE] = 0
        return self.texels.prior(leaves) + gains[nth] + self.bare[leaves.owner, leaves.region, None]

    def by_pixel(self, leaves: Nodes, texels: Tensor) -> Tensor:
        """With each sprite at its likeliest place."""
        assert self.read is not None
        (log_ground, planes), placing = self.read, self.texels.placing
        margin, scores = placing.margin, log_ground.sum(1)
        leaves, texels = leaves.take(texels != BARE), texels[texels != BARE]
        placed = self.texels.place_on(planes, leaves, texels, None)
        for nth, (x0, y0, x1, y1) in enumerate(placing.lattice.rects[leaves.region].tolist()):
            one = placed.take(slice(nth, nth + 1))
            own, gains = placing.gains(planes, one)[0], scores.new_zeros(planes.size)
            gains[margin + one.y :, margin + one.x :][: len(own), : own.shape[1]] = own
            scores[int(one.owner), y0:y1, x0:x1] += gains[margin:, margin:][y0:y1, x0:x1]
        return scores

    def _merged(self) -> Held:
        """One entry for each leaf and kind: the best texel still sums over its corners."""
        (owner, region, kind, score), n_leaves = self.held, self.bare.shape[1]
        n_kinds = self.texels.logits.shape[2]
        key, nth = ((owner * n_leaves + region) * n_kinds + kind).unique(return_inverse=True)
        leaf, total = key // n_kinds, segment_log_sum(score, nth, len(key))
        return Held(leaf // n_leaves, leaf % n_leaves, key % n_kinds, total)
