"""The messages of a dense grammar's leaves, in plain probabilities with one scale per leaf.

This spares every exp and log over leaves × nonterminals. Whether it was exact shows only in the
result, which a GPU would have to wait for, so it is for CPUs.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from sprig.lattice import Lattice, Shape

# A term has four factors of about 1 at most. Each is raised to exp(_FLOOR), so that no product is
# a (slow) subnormal. That adds under 1e-73 a term, which rounding loses in a sum above _TRUSTED.
_FLOOR = -170.0
_TRUSTED = 1e-50


def factors(scores: Tensor, scale: Tensor | None = None) -> Tensor:
    """exp(scores - scale) in float64."""
    shifted = scores.to(torch.float64, copy=True) if scale is None else scores - scale
    shifted.detach().clamp_(min=_FLOOR)  # unseen by autograd: the gradient there is as good as 0
    return shifted.exp_()


def by_shape(lattice: Lattice, table: Tensor) -> tuple[Tensor, ...]:
    """[B, n_leaves, ...] -> the rows of each leaf shape."""
    return table.split([shape.n_regions for shape in lattice.leaf_shapes], 1)


class ScaledLeaves(NamedTuple):
    stop: list[Tensor]  # [B, regions, S] for each leaf shape
    expand: list[Tensor]
    children: Tensor  # [S, 2R]

    @classmethod
    def of(cls, lattice: Lattice, stop: Tensor, expand: Tensor, children: Tensor) -> Self:
        stops, expands = ([factors(part) for part in by_shape(lattice, t)] for t in (stop, expand))
        return cls(stops, expands, factors(children).T)

    def messages(
        self, shape: Shape, rules: Tensor, emitted: Tensor, splits: Tensor | None
    ) -> Tensor:
        """Log-messages [B, regions, 2R], or NaN where they might not be exact.

        `rules` [B, R, S] are `factors`; `emitted` and `splits` are scores by rule, [B, regions, R].
        """
        both = emitted if splits is None else torch.maximum(emitted.detach(), splits.detach())
        scale = both.detach().amax(2, keepdim=True)
        mass = self.stop[shape.index] * (factors(emitted, scale) @ rules)
        if splits is not None:
            mass = mass.addcmul(self.expand[shape.index], factors(splits, scale) @ rules)
        total = mass @ self.children
        return total.log() + scale.where(total.detach().amin(2, keepdim=True) > _TRUSTED, torch.nan)
