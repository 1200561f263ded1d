"""The leaves of a low-rank grammar on a CPU, with no table of leaves × nonterminals in float64.

Whether the result is exact shows only once it is there, which a GPU would have to wait for.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sprig.kernels.inside import cpu_mixing_loops as loops
from sprig.kernels.inside.cpu import tables_for
from sprig.kernels.inside.problem import Wiring
from sprig.kernels.matmul import padded
from sprig.kernels.simd import LOWEST, Array, aligned, as_array
from sprig.kernels.threads import for_each
from sprig.lattice import Lattice


def mix_leaves(
    lattice: Lattice,
    scores: Tensor,  # [B, n_leaves, T]
    prior: Tensor,  # [R, T]
    stop: Tensor,  # [B, n_leaves, S]
    expand: Tensor,  # [B, n_leaves, S]
    rules: Tensor,  # [B, S, R]
    children: Tensor,  # [2R, S]
    cuts: Tensor,  # [B, n_classes, R]
    cut_bias: Tensor,  # [B, n_cuts]
) -> tuple[Tensor, Tensor] | None:
    """A `Sweep`'s leaves and transfer, or None where the rules are too sharp for this way."""
    tables = prior, stop, expand, rules, children, cuts, cut_bias
    messages, transfer, is_exact = _Mixing.apply(lattice, scores, *tables)
    return (messages, transfer.flatten(1)[:, None]) if is_exact else None


@lru_cache(maxsize=8)
def _layout(lattice: Lattice, rank: int) -> tuple[tuple[Array, ...], Array]:
    """The index tables, and runs of leaves that have one level."""
    blocks = [
        (begin, min(begin + loops.BLOCK, level.regions.stop))
        for level in lattice.levels
        if level.is_leaf
        for begin in range(level.regions.start, level.regions.stop, loops.BLOCK)
    ]
    wiring = Wiring.dense(rank, lattice.rects.device)
    return tables_for(lattice, wiring), np.array(blocks)


def _rows(*size: int) -> Array:
    """Uninitialised, with the last axis padded for `product`."""
    return aligned(*size[:-1], padded.py_func(size[-1]))


class _Mixing(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, lattice: Lattice, scores: Tensor, *tables: Tensor
    ) -> tuple[Tensor, Tensor, bool]:
        prior, stop, expand, rules, children, cuts, cut_bias = map(as_array, tables)
        (batch, leaves, symbols), (rank, texels) = stop.shape, prior.shape
        by_texel, layout = as_array(scores, torch.float64), _layout(lattice, rank)
        whole = np.empty((batch, leaves, 2 * rank))
        transfer = np.empty((batch, 2 * rank, rank), np.float32)
        likeliest = prior.max(0, initial=LOWEST)
        shared = loops.factors(prior - likeliest), loops.factors(children)
        is_exact = [False] * batch
        saved: list[Any] = [None] * batch

        def one_image(b: int) -> None:
            splits, messages = (np.empty((leaves, n), np.float32) for n in (rank, 2 * rank))
            kept = (
                *(_rows(2, leaves, width) for width in (rank, symbols)),
                np.empty((2, leaves), np.float32),
                *(
                    _rows(*size)
                    for size in ((leaves, texels), (leaves, 2 * rank), (2 * rank, rank))
                ),
            )
            given = (
                *(*layout, *shared, loops.factors(rules[b]), (stop[b], expand[b])),
                *(cuts[b], cut_bias[b], (splits, messages, np.empty(leaves)), kept),
            )
            is_exact[b] = loops.forward(*given, by_texel[b], likeliest, whole[b], transfer[b])
            if any(ctx.needs_input_grad):
                saved[b] = given

        for_each(one_image, batch)
        ctx.saved = saved
        ctx.save_for_backward(scores, *tables)
        return torch.from_numpy(whole), torch.from_numpy(transfer), all(is_exact)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(
        ctx: Any, grad_messages: Tensor, grad_transfer: Tensor, _: None
    ) -> tuple[Tensor | None, ...]:
        inputs, batch = ctx.saved_tensors, len(grad_messages)
        given = grad_messages.numpy(), grad_transfer.numpy()
        is_shared = [i in (1, 5) for i in range(len(inputs))]  # prior and children have no batch
        grads = [
            torch.empty(batch, *tensor.shape[not shared :], dtype=torch.float32, device="cpu")
            for tensor, shared in zip(inputs, is_shared, strict=True)
        ]
        arrays = [grad.numpy() for grad in grads]

        def one_image(b: int) -> None:
            incoming = [np.array(grad[b], np.float32, order="C") for grad in given]
            # The pass is linear in the incoming gradient; at unit size nothing in it underflows.
            unit = max(np.float32(1e-30), *(np.abs(grad).max() for grad in incoming))
            scores, prior, stop, expand, *rest = (array[b] for array in arrays)
            scaled = (np.divide(grad, unit, out=grad) for grad in incoming)
            loops.backward(*ctx.saved[b], unit, *scaled, scores, prior, (stop, expand), *rest)

        for_each(one_image, batch)
        return None, *(
            (grad.sum(0) if shared else grad).to(tensor.dtype)
            for grad, tensor, shared in zip(grads, inputs, is_shared, strict=True)
        )
