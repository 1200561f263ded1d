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
from sprig.kernels.simd import Array, aligned, as_array
from sprig.kernels.threads import for_each
from sprig.lattice import Lattice


def mix_leaves(
    lattice: Lattice,
    emitted: Tensor,  # [B, n_leaves, R]
    stop: Tensor,  # [B, n_leaves, S]
    expand: Tensor,  # [B, n_leaves, S]
    rules: Tensor,  # [B, S, R]
    children: Tensor,  # [2R, S]
    cuts: Tensor,  # [B, n_classes, R]
    cut_bias: Tensor,  # [B, n_cuts]
) -> tuple[Tensor, Tensor] | None:
    """A `Sweep`'s leaves and transfer, or None where the rules are too sharp for this way."""
    last = lattice.leaf_shapes[-1]
    own = cuts[:, : last.classes.stop], cut_bias[:, : last.cuts.stop]
    messages, transfer, is_exact = _Mixing.apply(
        lattice, emitted, stop, expand, rules, children, *own
    )
    return (messages, transfer.flatten(1)[:, None]) if is_exact else None


@lru_cache(maxsize=8)
def _layout(lattice: Lattice, rank: int) -> tuple[tuple[Array, ...], Array]:
    """The index tables, and runs of leaves that have one shape."""
    blocks = [
        (begin, min(begin + loops.BLOCK, shape.regions.stop))
        for shape in lattice.leaf_shapes
        for begin in range(shape.regions.start, shape.regions.stop, loops.BLOCK)
    ]
    wiring = Wiring.dense(rank, lattice.rects.device)
    return tables_for(lattice, wiring), np.array(blocks)


def _rows(*size: int) -> Array:
    """Uninitialised, with the last axis padded for `product`."""
    return aligned(*size[:-1], padded.py_func(size[-1]))


class _Mixing(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, lattice: Lattice, emitted: Tensor, *scores: Tensor
    ) -> tuple[Tensor, Tensor, bool]:
        (batch, leaves, rank), symbols = emitted.shape, scores[0].shape[2]
        stop, expand, rules, children, cuts, cut_bias = map(as_array, scores)
        by_rule, layout = as_array(emitted, torch.float64), _layout(lattice, rank)
        messages = np.empty((batch, leaves, 2 * rank), np.float32)
        scale, transfer = np.empty((batch, leaves)), np.empty((batch, 2 * rank, rank), np.float32)
        factors, is_exact = loops.factors(children), [False] * batch
        saved: list[Any] = [None] * batch

        def one_image(b: int) -> None:
            chart = np.empty((leaves, rank), np.float32), messages[b], scale[b]
            kept = (
                *(_rows(2, leaves, width) for width in (rank, symbols)),
                np.empty((2, leaves), np.float32),
                *(_rows(*size) for size in ((leaves, 2 * rank), (2 * rank, rank))),
            )
            tables, given = (loops.factors(rules[b]), factors), (cuts[b], cut_bias[b], chart, kept)
            gates = stop[b], expand[b]
            is_exact[b] = loops.forward(*layout, *tables, by_rule[b], gates, *given, transfer[b])
            if any(ctx.needs_input_grad):
                saved[b] = *layout, *tables, gates, *given

        for_each(one_image, batch)
        ctx.saved = saved
        ctx.save_for_backward(emitted, *scores)
        whole = torch.from_numpy(messages) + torch.from_numpy(scale)[..., None]
        return whole, torch.from_numpy(transfer), all(is_exact)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(
        ctx: Any, grad_messages: Tensor, grad_transfer: Tensor, _: None
    ) -> tuple[Tensor | None, ...]:
        inputs, batch = ctx.saved_tensors, len(grad_messages)
        # The pass is linear in the incoming gradient; at unit size nothing in it underflows.
        incoming = as_array(grad_messages), as_array(grad_transfer)
        unit = np.maximum(*(np.abs(grad).max((1, 2), initial=1e-30) for grad in incoming))
        given = [grad / unit[:, None, None] for grad in incoming]
        sizes = [tensor.shape for tensor in inputs]
        sizes[4] = (batch, *sizes[4])  # `children`, which the images share
        grads = [torch.empty(size, dtype=torch.float32, device="cpu") for size in sizes]
        arrays = [grad.numpy() for grad in grads]

        def one_image(b: int) -> None:
            messages, transfer, emitted, stop, expand, *rest = (a[b] for a in given + arrays)
            loops.backward(
                *ctx.saved[b], unit[b], messages, transfer, emitted, (stop, expand), *rest
            )

        for_each(one_image, batch)
        grads[4] = grads[4].sum(0)
        return None, *(grad.to(tensor.dtype) for grad, tensor in zip(grads, inputs, strict=True))
