"""Inside, outside and the log-domain matrix product on a GPU. Nothing waits for the device."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from sprig.kernels.inside import triton_matmul, triton_sweep
from sprig.kernels.inside.problem import Chart, Sweep, Wiring, index_tables
from sprig.kernels.inside.triton_sweep import Sizes, Tables
from sprig.kernels.triton_launch import as_float, launch
from sprig.kernels.triton_math import LOWEST
from sprig.lattice import Lattice, Level

_TILE = 64
_MATMUL = {"TILE": _TILE, "STEP": 16, "num_warps": 8}
# Left alone, the assembler would spill a few registers to stay at 128. Given all 255, it takes the
# product to the edge of spilling.
_PRODUCT_REGISTERS, _GRADIENT_REGISTERS = 208, 255
REGIONS_PER_TILE = 16
_COLUMNS, _WEIGHTS = 64, 128  # per tile: rules, and transfer weights


def _peaks(matrix: Tensor, batch: int) -> Tensor:
    return matrix.amax(2).clamp(min=LOWEST.value).expand(batch, -1).contiguous()


def _operand(matrix: Tensor, peaks: Tensor) -> tuple[Tensor, tuple[int, ...], Tensor]:
    return matrix, matrix.expand(len(peaks), -1, -1).stride(), peaks


def _product(x: Tensor, w: Tensor, maximum: bool) -> tuple[Tensor, Tensor, Tensor]:
    """x [B, N, K] and w [B, M, K] -> [B, N, M], and the peaks of their rows."""
    batch, height, width = max(len(x), len(w)), x.shape[1], w.shape[1]
    x_peaks, w_peaks = _peaks(x, batch), _peaks(w, batch)
    out = x.new_empty(batch, height, width)
    launch(
        triton_matmul.product,
        (batch, cdiv(height, _TILE), cdiv(width, _TILE)),
        *(*_operand(x, x_peaks), *_operand(w, w_peaks), out, height, width, x.shape[2]),
        MAXIMUM=maximum,
        registers=_PRODUCT_REGISTERS,
        **_MATMUL,
    )
    return out, x_peaks, w_peaks


def _gradient(
    x: Tensor, x_peaks: Tensor, w: Tensor, w_peaks: Tensor, out: Tensor, grad_out: Tensor
) -> Tensor:
    """The gradient in x. `out` and `grad_out` have the same strides."""
    (batch, height, width), depth = out.shape, x.shape[2]
    grad = x.new_empty(batch, height, depth)
    launch(
        triton_matmul.gradient,
        (batch, cdiv(height, _TILE), cdiv(depth, _TILE)),
        *(*_operand(x, x_peaks), *_operand(w, w_peaks), out, grad_out, out.stride(), grad),
        *(height, width, depth),
        registers=_GRADIENT_REGISTERS,
        **_MATMUL,
    )
    return grad.sum_to_size(x.shape)


class _LogMatmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor) -> Tensor:
        out, x_peaks, w_peaks = _product(x, w, False)
        ctx.save_for_backward(x, x_peaks, w, w_peaks, out)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, x_peaks, w, w_peaks, out = ctx.saved_tensors
        grad, (of_x, of_w) = grad.contiguous(), ctx.needs_input_grad
        return (
            _gradient(x, x_peaks, w, w_peaks, out, grad) if of_x else None,
            _gradient(w, w_peaks, x, x_peaks, out.mT, grad.mT) if of_w else None,
        )


def log_matmul(x: Tensor, w: Tensor) -> Tensor:
    return _LogMatmul.apply(x, w.mT)


def max_matmul(x: Tensor, w: Tensor) -> Tensor:
    return _product(x.detach(), w.detach().mT, True)[0]


def tables_for(lattice: Lattice, wiring: Wiring) -> Tables:
    return Tables(*(table.contiguous() for table in index_tables(lattice, wiring)))


def _layout(sweep: Sweep) -> tuple[Tables, Sizes, bool]:
    """The index tables, the sizes, and whether every band holds every rule."""
    lattice, wiring = sweep.lattice, sweep.wiring
    rules, messages = len(wiring.left), len(wiring.first)
    counts = lattice.n_regions, lattice.n_leaves, lattice.n_classes, lattice.n_cuts
    sizes = Sizes(*counts, rules, messages, *sweep.transfer.shape[1:])
    return tables_for(lattice, wiring), sizes, sweep.transfer.shape[2] == rules * messages


def _split_levels(sweep: Sweep) -> list[Level]:
    return [level for level in sweep.lattice.levels if level.regions.start >= sweep.first_split]


def inside(sweep: Sweep, maximum: bool) -> Chart:
    tables, sizes, dense = _layout(sweep)
    rules, messages = len(sweep.wiring.left), len(sweep.wiring.first)
    leaves = sweep.leaves.double().contiguous()
    transfer = sweep.transfer.unflatten(2, (messages, rules)).mT if dense else sweep.transfer
    cuts, transfer, cut_bias = map(as_float, (sweep.cuts, transfer, sweep.cut_bias))
    size = len(leaves), sweep.lattice.n_regions
    chart = Chart(
        cuts.new_empty(*size, rules), cuts.new_empty(*size, messages), leaves.new_empty(size)
    )
    all_rules = next_power_of_2(rules)
    regions = max(1, REGIONS_PER_TILE * _COLUMNS // max(all_rules, _COLUMNS))
    for level in [Level(slice(0, sweep.first_split), 0, True), *_split_levels(sweep)]:
        begin, stop = level.regions.start, level.regions.stop
        launch(
            triton_sweep.forward_level,
            (len(leaves), cdiv(stop - begin, regions)),
            *(tables, sizes, leaves, cuts, transfer, cut_bias, *chart, begin, stop, level.fan),
            MAXIMUM=maximum,
            DENSE=dense,
            REGIONS=regions,
            RULES=all_rules,
            MESSAGES=min(next_power_of_2(messages), 2 * _COLUMNS),
        )
    return chart


@lru_cache(maxsize=8)
def _weight_tables(lattice: Lattice, wiring: Wiring, groups: int, weights: int) -> list[Tensor]:
    """Where each group's regions start, and the message and the rule of each transfer weight."""
    device = wiring.start.device
    shapes = torch.arange(groups + 1, device=device) * (len(lattice.shapes) // groups)
    weight = torch.arange(weights, device=device)
    message = torch.searchsorted(wiring.start.contiguous(), weight, right=True) - 1
    rule = wiring.first[message] + weight - wiring.start[message]
    return [torch.searchsorted(lattice.region_shape, shapes), message, rule]


def outside(sweep: Sweep, chart: Chart, grad_root: Tensor) -> list[Tensor]:
    tables, sizes, dense = _layout(sweep)
    cuts, transfer, cut_bias = map(as_float, sweep.scores[1:])
    grad_messages, grad_cuts, grad_bias = map(torch.zeros_like, (chart.messages, cuts, cut_bias))
    grads = as_float(grad_root), grad_messages, grad_cuts, grad_bias
    batch, rules = grad_root.shape
    for level in reversed(_split_levels(sweep)):
        begin, stop = level.regions.start, level.regions.stop
        launch(
            triton_sweep.backward_level,
            (batch, cdiv(stop - begin, REGIONS_PER_TILE), cdiv(rules, _COLUMNS)),
            *(tables, sizes, cuts, transfer, cut_bias, *chart, *grads, begin, stop, level.fan),
            DENSE=dense,
            REGIONS=REGIONS_PER_TILE,
            RULES=min(next_power_of_2(rules), _COLUMNS),
        )

    grad_transfer = torch.empty_like(transfer)
    _, groups, weights = transfer.shape
    launch(
        triton_sweep.transfer_gradient,
        (batch, groups, cdiv(weights, _WEIGHTS)),
        *(sizes, *_weight_tables(sweep.lattice, sweep.wiring, groups, weights)),
        *(transfer, chart.splits, chart.messages, grad_messages, grad_transfer),
        REGIONS=REGIONS_PER_TILE // 2,
        WEIGHTS=_WEIGHTS,
    )
    leaf = slice(sweep.lattice.n_leaves)
    alone = (sweep.leaves - chart.scale[:, leaf, None]).float()
    whole = chart.messages[:, leaf].clamp(min=LOWEST.value)
    grad_leaves = grad_messages[:, leaf] * (alone - whole).exp()
    results = grad_leaves, grad_cuts, grad_transfer, grad_bias
    return [grad.to(score.dtype) for grad, score in zip(results, sweep.scores, strict=True)]
