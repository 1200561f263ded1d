"""What a sweep takes and gives."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import torch
from torch import Tensor

from sprig.lattice import Lattice


@dataclass(frozen=True, eq=False)
class Wiring:
    """How R rules and M messages feed each other. All tables are int64.

    Message m sums a *band* of consecutive rules, from `first[m]`, with the weights
    `transfer[..., start[m] : start[m + 1]]`. Bands may overlap, and none is empty.
    """

    left: Tensor  # [R] the message a rule reads from its low child
    right: Tensor  # [R] and from its high child
    first: Tensor  # [M]
    start: Tensor  # [M + 1]
    widest: int  # the longest band
    # [M], rising: a count that a rule's two children add up to. A CPU then leaves out the messages
    # of a greater load than a region's leaves can have.
    load: Tensor | None = None

    @classmethod
    @lru_cache(maxsize=8)
    @torch.inference_mode(False)
    def dense(cls, rank: int, device: torch.device) -> Self:
        """Two messages per rule, each a sum over all rules: transfer is a [2R, R] matrix."""
        steps = torch.arange(2 * rank + 1, device=device)
        return cls(steps[:rank], steps[rank:-1], 0 * steps[:-1], steps * rank, rank)


def index_tables(lattice: Lattice, wiring: Wiring) -> tuple[Tensor, ...]:
    """What a fused kernel reads."""
    return (
        *(lattice.region_shape, lattice.class_start, lattice.cut_start),
        *(lattice.cut_lo, lattice.cut_hi),
        *(wiring.left, wiring.right, wiring.first, wiring.start),
    )


@dataclass(frozen=True)
class Sweep:
    """Scores for B images. Any of them may be -inf."""

    lattice: Lattice
    wiring: Wiring
    # If false, `leaves` already sums over the ways to split a leaf, and is its final message.
    leaves_split: bool
    leaves: Tensor  # float64 [B, n_leaves, M]
    cuts: Tensor  # [B, n_classes, R]
    transfer: Tensor  # [B, n_shapes or 1, sum of band lengths]
    cut_bias: Tensor  # [B, n_cuts]; its gradient is each cut's posterior

    @property
    def scores(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.leaves, self.cuts, self.transfer, self.cut_bias

    @property
    def first_split(self) -> int:
        """The first region that the sweep splits."""
        return self.lattice.shapes[0].n_regions if self.leaves_split else self.lattice.n_leaves


class Chart(NamedTuple):
    """The CKY chart: inside or Viterbi scores, relative to one float64 `scale` per region.

    Image likelihoods reach -1e5 nats, where float32 steps by 0.01; the differences inside a
    region are small, and float32 holds them well.
    """

    splits: Tensor  # [B, N, R]; -inf for a region that is not split here
    messages: Tensor  # [B, N, M]
    scale: Tensor  # float64 [B, N]

    def root_splits(self) -> Tensor:
        return self.splits[:, -1].double() + self.scale[:, -1:]
