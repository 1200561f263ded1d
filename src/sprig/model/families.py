"""Texels as a list of families, which any grammar can use.

A family is one way to draw a leaf, such as a flat colour or a stencilled figure. A leaf with
nonterminal A chooses a family that fits its shape, and then one of that family's texels:

    p(texel, pixels | A) = p(family | A, shape) · p(texel | family, A) · p(pixels | texel)

Texels are numbered through the list. Priors have K *rows*: one, or one for each nonterminal, or
one for each group of nonterminals that choose alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.errors import SprigError
from sprig.grammar.base import Grammar, Nodes, ScoreOffsets, gained
from sprig.kernels.inside import log_matmul
from sprig.kernels.semiring import log_sum
from sprig.model.patches import Observed, Patches, fill_hidden, pack, unpack
from sprig.model.seam import Evidence, PartialImage, Texels, of_shape, pixels_of


class Scores(NamedTuple):
    """log p(a leaf's visible pixels | texel), for each of a family's t texels."""

    values: Tensor  # [B, n_leaves, t], or [n, t] with `where`
    where: tuple[Tensor, Tensor] | None = None  # the image and region of n leaves; others get -inf


@dataclass(frozen=True)
class Family(ABC):
    """t texels under B captions."""

    prior: Tensor  # log p(texel | family, row); broadcasts to [B, K, t]

    def fits(self, size: tuple[int, int]) -> bool:
        """Whether it can draw a leaf of this height and width in pixels."""
        return True

    @abstractmethod
    def score(self, observed: Observed) -> Scores:
        """Score every possible leaf."""

    @abstractmethod
    def paint(
        self, leaves: Nodes, texels: Tensor, given: Patches, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        """Packed colours [n, h, w] for n leaves of one shape, whose `texels` run from 0 to t − 1.

        The pixels that are visible in `given` are put back afterwards.
        """


class FamilyTexels(Texels):
    """The texels of F families, for the nonterminals of a grammar.

    `logits` choose the family, and broadcast to [B, leaf shapes, K, F]; without them, all that fit
    are equally likely. `rows` [S] gives each nonterminal's row; without it, K is 1 or S.
    A pixel's weight only says whether it is visible.
    """

    def __init__(
        self,
        grammar: Grammar,
        families: Sequence[Family],
        logits: Tensor | None = None,
        rows: Tensor | None = None,
    ) -> None:
        self.lattice, self.families = grammar.lattice, families
        shapes, (batch, n_symbols) = self.lattice.leaf_shapes, grammar.start.shape
        fits = [[f.fits(self.lattice.size_of(shape)) for f in families] for shape in shapes]
        if not all(map(any, fits)):
            raise SprigError("every shape of leaf needs a texel family that fits it")
        logits = grammar.start.new_zeros(()) if logits is None else logits
        mixture = logits.where(logits.new_tensor(fits).bool()[:, None], -torch.inf).log_softmax(-1)
        n_rows = max(mixture.shape[-2], *(torch.atleast_2d(f.prior).shape[-2] for f in families))
        self.mixture = mixture.expand(batch, -1, n_rows, -1)  # log p(family | shape, row)
        self.priors = [family.prior.expand(batch, n_rows, -1) for family in families]
        self.sizes = [prior.shape[2] for prior in self.priors]
        own = torch.arange(n_rows, device=logits.device)
        self.rows = own.expand(n_symbols) if rows is None else rows

    def prior(self, leaves: Nodes) -> Tensor:
        row = self.rows[leaves.symbol]
        weights = self.mixture[leaves.owner, self.lattice.region_shape[leaves.region], row]
        parts = zip(self.priors, weights.split(1, 1), strict=True)
        return torch.cat([prior[leaves.owner, row].add_(weight) for prior, weight in parts], 1)

    def observe(self, image: Tensor, weights: Tensor | None) -> Evidence:
        observed = Observed(self.lattice, image, None if weights is None else weights > 0)
        return self.evidence(observed)

    def evidence(self, observed: Observed) -> Evidence:
        return FamilyEvidence(self, [family.score(observed) for family in self.families])

    def paint(
        self,
        leaves: Nodes,
        texels: Tensor,
        canvas: PartialImage,
        generator: torch.Generator,
        noisy: bool,
    ) -> Tensor:
        codes = pack(fill_hidden(canvas.image, canvas.known))
        self.paint_into(codes, canvas.known, leaves, texels, generator, noisy)
        return unpack(codes)

    def paint_into(
        self,
        codes: Tensor,
        known: Tensor,
        leaves: Nodes,
        texels: Tensor,
        generator: torch.Generator,
        noisy: bool,
        grounds: Tensor | None = None,
    ) -> None:
        """Paint packed pictures [trees, H, W]. `grounds` [n] are for leaves with no known pixel."""
        for shape in self.lattice.leaf_shapes:
            if not len(index := of_shape(leaves, shape)):
                continue
            own = leaves.take(index)
            pixels = pixels_of(self.lattice, own, shape)
            given = Patches.of(codes[pixels], known[pixels])
            if grounds is not None:
                seen = given.visible.flatten(1).any(1)
                given = given._replace(ground=given.ground.where(seen, grounds[index]))
            painted = self._paint_shape(own, texels[index], given, generator, noisy)
            codes[pixels] = given.codes.where(given.visible, painted)

    def _paint_shape(
        self, leaves: Nodes, texels: Tensor, given: Patches, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        """Each family paints its own leaves. Most often one has them all, and nothing is copied."""
        lowest, highest = map(int, texels.aminmax())
        painted = torch.empty_like(given.codes)
        spans = pairwise(accumulate(self.sizes, initial=0))
        for family, (first, end) in zip(self.families, spans, strict=True):
            if first <= lowest and highest < end:
                return family.paint(leaves, texels - first, given, generator, noisy)
            if lowest < end and first <= highest:
                its = ((first <= texels) & (texels < end)).nonzero()[:, 0]
                if len(its):
                    job = leaves.take(its), texels[its] - first, given.take(its)
                    painted[its] = family.paint(*job, generator, noisy)
        return painted


@dataclass(frozen=True)
class FamilyEvidence(Evidence):
    texels: FamilyTexels
    scores: Sequence[Scores]  # one for each family

    def by_symbol(self, maximum: bool = False, offsets: ScoreOffsets | None = None) -> Tensor:
        texels, lattice, scores = self.texels, self.texels.lattice, self.scores
        if offsets is not None:
            scores = [
                part._replace(values=gained(part.values, offsets.emit_gain) + offset)
                for part, offset in zip(scores, offsets.texel.split(texels.sizes), strict=True)
            ]
        parts = zip(scores, texels.priors, strict=True)
        by_family = torch.stack([self._by_row(part, prior, maximum) for part, prior in parts])
        mixture = texels.mixture.index_select(1, lattice.region_shape[: lattice.n_leaves])
        by_row = log_sum(by_family + mixture.movedim(3, 0), 0, maximum)  # [B, n_leaves, K]
        return by_row.gather(2, texels.rows.expand(*by_row.shape[:2], -1))

    def joint(self, leaves: Nodes) -> Tensor:
        emitted = torch.cat([self._at(part, leaves).double() for part in self.scores], 1)
        return self.texels.prior(leaves) + emitted

    def _by_row(self, scores: Scores, prior: Tensor, maximum: bool) -> Tensor:
        """⊕ over a family's texels of prior + score: float64 [B, n_leaves, K]."""
        values, where = scores
        if where is None:
            if prior.shape[2] == 1:
                return values.double() + prior.mT
            return log_matmul(values, prior.mT, maximum)
        found = log_sum(values[:, None] + prior.index_select(0, where[0]), 2, maximum).double()
        size = len(prior), self.texels.lattice.n_leaves, prior.shape[1]
        return found.new_full(size, -torch.inf).index_put(where, found)

    def _at(self, scores: Scores, leaves: Nodes) -> Tensor:
        """[n, t]"""
        values, where = scores
        if where is None:
            return values[leaves.owner, leaves.region]
        row = leaves.owner.new_full((len(self.texels.mixture), self.texels.lattice.n_leaves), -1)
        row[where] = torch.arange(len(values), device=row.device)
        return F.pad(values, (0, 0, 0, 1), value=-torch.inf)[row[leaves.owner, leaves.region]]
