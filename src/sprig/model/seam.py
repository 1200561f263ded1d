"""The texel side of a model. The rule side is `sprig.grammar.base.Grammar`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor

from sprig.grammar.base import Grammar, Nodes, ScoreOffsets
from sprig.grammar.choices import choose
from sprig.lattice import Lattice, Shape


class Evidence(ABC):
    """How well the texels explain every possible leaf of B images."""

    @abstractmethod
    def by_symbol(self, maximum: bool = False, offsets: ScoreOffsets | None = None) -> Tensor:
        """log p(pixels | nonterminal), float64 [B, n_leaves, S].

        It sums over texels, or with `maximum` takes the best one.
        """

    @abstractmethod
    def joint(self, leaves: Nodes) -> Tensor:
        """log p(texel, pixels | nonterminal), [n, T]."""

    def by_pixel(self, leaves: Nodes, texels: Tensor) -> Tensor | None:
        """Each pixel's term [B, H, W] in one derivation of each image, if there are such terms."""
        return None

    @property
    def paintable(self) -> "Evidence":
        """The evidence of those texels that `Texels.paint` can complete."""
        return self

    def log_z(self, grammar: Grammar) -> Callable[[ScoreOffsets | None], Tensor]:
        """The sum over all derivations, float64 [B], as a function of score offsets."""
        return lambda offsets: grammar.log_z(self.by_symbol(offsets=offsets), offsets)


class PartialImage(NamedTuple):
    """One picture per derivation, and which of its pixels are already fixed."""

    image: Tensor  # uint8 [trees, H, W, 3]
    known: Tensor  # bool [trees, H, W]

    @classmethod
    def blank(cls, count: int, lattice: Lattice) -> Self:
        image = lattice.rects.new_zeros(count, *lattice.canvas, 3, dtype=torch.uint8)
        return cls(image, torch.zeros_like(image[..., 0], dtype=torch.bool))


class Texels(ABC):
    """The texels under B captions."""

    @abstractmethod
    def prior(self, leaves: Nodes) -> Tensor:
        """log p(texel | nonterminal), [n, T]."""

    def draw(self, leaves: Nodes, generator: torch.Generator) -> Tensor:
        """A texel for each leaf, from the prior."""
        return choose(self.prior(leaves), generator)

    @property
    def pruned(self) -> "Texels":
        """Texels whose `observe` may give a mere bound for one that cannot matter to a leaf."""
        return self

    @abstractmethod
    def observe(self, image: Tensor, weights: Tensor | None) -> Evidence:
        """Score uint8 [B, H, W, 3]. A weight [B, H, W] of 0 hides a pixel."""

    @abstractmethod
    def paint(
        self,
        leaves: Nodes,
        texels: Tensor,
        canvas: PartialImage,
        generator: torch.Generator,
        noisy: bool,
    ) -> Tensor:
        """The canvas with the leaves' unknown pixels filled in, uint8 [trees, H, W, 3].

        Pixels take their texel's central colour, or with `noisy` are drawn from the likelihood.
        """


def of_shape(leaves: Nodes, shape: Shape) -> Tensor:
    """The indices of the leaves that have this shape."""
    inside = (leaves.region >= shape.regions.start) & (leaves.region < shape.regions.stop)
    return inside.nonzero()[:, 0]


def pixels_of(lattice: Lattice, leaves: Nodes, shape: Shape) -> tuple[Tensor, Tensor, Tensor]:
    """An index into [trees, H, W, ...] that gives [n, height, width, ...] for leaves of a shape."""
    x, y = lattice.rects[leaves.region, :2].T
    down, across = (torch.arange(side, device=x.device) for side in lattice.size_of(shape))
    return (
        leaves.tree[:, None, None],
        (y[:, None] + down)[..., None],
        (x[:, None] + across)[:, None],
    )
