"""The leaves of a low-rank grammar on a GPU, with no table of leaves × nonterminals in float64."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from sprig.kernels.inside import log_matmul
from sprig.kernels.inside import triton_mixing_loops as loops
from sprig.kernels.inside.problem import Wiring
from sprig.kernels.inside.triton import tables_for
from sprig.kernels.inside.triton_sweep import Sizes
from sprig.kernels.triton_launch import as_float, launch, target
from sprig.lattice import Lattice, Level

MOST_RULES = 64
"""A leaf's messages must fit in registers."""
# With larger tiles or fewer threads, the gradient would spill registers.
_LEAVES_PER_TILE, _SYMBOLS_PER_STEP, _THREADS = 16, 32, 256


def mix_leaves(
    lattice: Lattice, scores: Tensor, prior: Tensor, *tables: Tensor
) -> tuple[Tensor, Tensor] | None:
    if len(prior) > MOST_RULES:
        return None
    _, _, rules, children, _, _ = tables = tuple(map(as_float, tables))
    transfer = log_matmul(children[None], rules).flatten(1)[:, None].float()
    return _Mixing.apply(lattice, log_matmul(scores, prior.T[None]), *tables), transfer


def _launch(kernel: Any, lattice: Lattice, levels: Sequence[Level], *tensors: Tensor) -> None:
    (batch, leaves, rank), symbols = tensors[0].shape, tensors[1].shape[2]
    tables = tables_for(lattice, Wiring.dense(rank, lattice.rects.device))
    sizes = Sizes(leaves, leaves, lattice.n_classes, lattice.n_cuts, rank, 2 * rank, 0, 0)
    for level in levels:
        begin, end = level.regions.start, level.regions.stop
        if level.is_leaf:
            launch(
                kernel,
                (batch, cdiv(end - begin, _LEAVES_PER_TILE)),
                *(tables, sizes, *tensors, begin, end, level.fan),
                SYMBOLS=symbols,
                RULES=max(16, next_power_of_2(rank)),
                REGIONS=_LEAVES_PER_TILE,
                STEP=_SYMBOLS_PER_STEP,
                num_warps=_THREADS // target().warp_size,
                num_stages=1,
                registers=255,
            )


class _Mixing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, lattice: Lattice, emitted: Tensor, *scores: Tensor) -> Tensor:
        batch, leaves, rank = emitted.shape
        splits, messages = (scores[0].new_empty(batch, leaves, n) for n in (rank, 2 * rank))
        scale = emitted.new_empty(batch, leaves, 1)
        _launch(loops.mix, lattice, lattice.levels, emitted, *scores, splits, messages, scale)
        ctx.lattice = lattice
        ctx.save_for_backward(emitted, *scores, splits, messages, scale)
        return messages + scale

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved, lattice = ctx.saved_tensors, ctx.lattice
        grad = grad.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        grads = *map(torch.empty_like, saved[:3]), *map(torch.zeros_like, saved[3:7])
        _launch(loops.mix_gradient, lattice, lattice.levels[::-1], *saved, grad, *grads)
        return None, *grads
