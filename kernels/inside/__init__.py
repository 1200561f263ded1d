"""The inside algorithm as a CKY sweep over rectangles, and the log-domain matrix product.

A region stands where a string grammar has a span, and a cut where it has a split point. The sweep
fills a chart from small regions to large, in one of two semirings: (logsumexp, +) gives inside
scores, and (max, +), chosen by `maximum`, gives Viterbi scores. The backward pass of the first is
the outside algorithm: the gradient of log Z in a score is the expected count of what it scores.

The chart is in rank space. It holds no score per nonterminal, but one per rule (`splits`), and the
sums over nonterminals that a parent's rules will read (`messages`).

For a region r of shape g, a rule k and a message m:

    splits[r, k]   = ⊕ over cuts e of r:  cuts[class(e), k] + cut_bias[e]
                                          + messages[lo(e), left[k]] + messages[hi(e), right[k]]
    messages[r, m] = leaves[r, m]  ⊕  (⊕ over the band of m:  transfer[g, j] + splits[r, rule(j)])

where ⊕ is the semiring's sum. A backend module has `log_matmul`, `max_matmul` and `inside`; a
fused one also has `outside`.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from sprig.kernels.dispatch import backend_for, implementation
from sprig.kernels.inside.problem import Chart, Sweep, Wiring
from sprig.lattice import Lattice

__all__ = ["Chart", "Sweep", "Wiring", "fill_chart", "log_matmul", "mix_leaves", "root_splits"]


def _backend(tensor: Tensor) -> ModuleType:
    return implementation(__name__, backend_for(tensor.device))


def log_matmul(x: Tensor, w: Tensor, maximum: bool = False) -> Tensor:
    """⊕ over k of x[b, n, k] + w[b, k, m], in float64: [B, N, M]. Either batch size may be 1.

    Exact at any dynamic range, -inf included. With `maximum` there is no gradient.
    """
    backend = _backend(x)
    return (backend.max_matmul if maximum else backend.log_matmul)(x.double(), w.double())


def mix_leaves(lattice: Lattice, scores: Tensor, *tables: Tensor) -> tuple[Tensor, Tensor] | None:
    """A low-rank grammar's `Sweep.leaves` and `transfer`, or None if the backend has no quick way.

    `scores` is float64 [B, n_leaves, T]. `tables` are the log-probabilities prior [R, T], stop and
    expand [B, n_leaves, S], rules [B, S, R] and children [2R, S], then a sweep's cuts and bias.
    """
    name = backend_for(scores.device)
    if name == "reference":
        return None
    return implementation(__name__, f"{name}_mixing").mix_leaves(lattice, scores, *tables)


@torch.no_grad()
def fill_chart(sweep: Sweep, maximum: bool = False) -> Chart:
    """Every region's inside or Viterbi scores, for reading derivations top-down."""
    return _backend(sweep.leaves).inside(sweep, maximum)


def root_splits(sweep: Sweep) -> Tensor:
    """splits[root], float64 [B, R], differentiable once in the sweep's four score tensors."""
    backend = _backend(sweep.leaves)
    if backend_for(sweep.leaves.device) == "reference":
        return backend.inside(sweep, False).root_splits()
    return _FusedSweep.apply(backend, sweep, *sweep.scores)


class _FusedSweep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, backend: ModuleType, sweep: Sweep, *scores: Tensor) -> Tensor:
        chart = backend.inside(sweep, False)
        ctx.backend, ctx.layout = backend, (sweep.lattice, sweep.wiring, sweep.leaves_split)
        ctx.save_for_backward(*scores, *chart)
        return chart.root_splits()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_root: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        sweep = Sweep(*ctx.layout, *saved[:4])
        return None, None, *ctx.backend.outside(sweep, Chart(*saved[4:]), grad_root)
