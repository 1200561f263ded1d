"""What figures gain in the leaves of a lossy picture, for 16 fills at a time.

A fill is a pattern of an ink. `sprig.model.bind.lossy_figures` has the definition.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.kernels.ground.mixture import FAR, bin_mass
from sprig.kernels.lanes import LANES, load, on_stack, splat, store
from sprig.kernels.matmul import PANEL
from sprig.kernels.simd import LOG_ZERO, LOWEST, Array, aligned, as_array, exp, kernel, log, maximum
from sprig.kernels.threads import for_each

_PIXELS = 256
_GROUPS = PANEL // LANES


def gains(
    terms: Sequence[Tensor],
    flat: Tensor,
    counted: Tensor,
    fills: Tensor,
    phase: Tensor,
    corners: Tensor,
    bags: Sequence[Tensor],
    stencils: int,
) -> Tensor:
    """[leaves, stencils, fills].

    `terms` are the fields of a `Covered`. A pixel's fills have the colours `fills[its phase]`,
    [3, fills]. `bags` are each placement's rows of the table, counted from a leaf's corner; where
    they start and end; its stencil; and its log-prior.
    """
    count, covers = fills.shape[2], terms[1].shape[1]
    colours = as_array(F.pad(fills, (0, -count % PANEL)))
    table = aligned(len(flat) * covers, colours.shape[2])
    given = [*map(as_array, (*terms, flat)), counted.numpy(), colours, phase.numpy(), table]
    for_each(lambda task: _ratios(task * _PIXELS, *given), -(-len(flat) // _PIXELS))
    found = torch.empty(len(corners), stencils, table.shape[1], dtype=torch.float32)
    out, starts, placed = found.numpy(), (corners * covers).tolist(), [x.numpy() for x in bags]
    for_each(lambda leaf: _sums(table[starts[leaf] :], *placed, out[leaf]), len(starts))
    return found[..., :count]


@kernel
def _ratios(
    begin: int,
    levels: Array,
    errors: Array,
    pull: Array,
    log_scales: Array,
    gate: Array,
    rest: Array,
    flat: Array,
    counted: Array,
    fills: Array,
    phase: Array,
    table: Array,
) -> None:
    covers = errors.shape[1]
    for p in range(begin, min(begin + _PIXELS, len(flat))):
        for cover in range(covers):
            row, own = p * covers + cover, phase[p]
            for at in range(0, table.shape[1], LANES):
                store(table, (row, at), 1.0)
            for c in range(3):
                level, sharpness = splat(levels[c, p]), exp(splat(-log_scales[c, cover, p]))
                for at in range(0, table.shape[1], LANES):
                    error = splat(errors[c, cover, p])
                    for i in range(3):
                        error -= load(fills, (own, i, at)) * pull[i, c, cover, p]
                    chance = (
                        bin_mass(error, level, sharpness, FAR) * gate[c, cover, p]
                        + rest[c, cover, p]
                    )
                    store(table, (row, at), load(table, (row, at)) * chance)
            for at in range(0, table.shape[1], LANES):
                store(
                    table,
                    (row, at),
                    log(load(table, (row, at))) - flat[p] if counted[p] else splat(0),
                )


@kernel
def _sums(
    table: Array, rows: Array, starts: Array, stencil: Array, log_prior: Array, out: Array
) -> None:
    """A running logsumexp over each stencil's placements, which are side by side."""
    scores, peak, total = on_stack(_GROUPS), on_stack(_GROUPS), on_stack(_GROUPS)
    out[:] = LOG_ZERO
    for column in range(0, table.shape[1], PANEL):
        for placement in range(len(stencil)):
            for j in range(_GROUPS):
                store(scores, j, log_prior[placement])
                if placement == 0 or stencil[placement - 1] != stencil[placement]:
                    store(peak, j, LOWEST)
                    store(total, j, 0.0)
            for entry in range(starts[placement], starts[placement + 1]):
                for j in range(_GROUPS):
                    store(
                        scores, j, load(scores, j) + load(table, (rows[entry], column + j * LANES))
                    )
            for j in range(_GROUPS):
                score, old = load(scores, j), load(peak, j)
                new = maximum(score, old)
                store(total, j, load(total, j) * exp(old - new) + exp(score - new))
                store(peak, j, new)
                if placement + 1 == len(stencil) or stencil[placement + 1] != stencil[placement]:
                    store(out, (stencil[placement], column + j * LANES), log(load(total, j)) + new)
