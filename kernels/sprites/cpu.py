"""Stamps' gains on a CPU, 64 positions at a time.

The sum of logarithms is kept as a product, whose exponent is split off after every term.
"""

import torch
from torch import Tensor

from sprig.kernels.lanes import LANES, Lanes, largest, load, splat, split_exponent, store, where
from sprig.kernels.simd import (
    LN_2,
    LOG_ZERO,
    Array,
    as_array,
    inlined,
    kernel,
    log2,
    maximum,
    zeros,
)
from sprig.kernels.sprites.problem import GIVE_UP, SLACK, Stamps
from sprig.kernels.threads import for_each

_TASKS = 16


def gains(planes: Tensor, stamps: Stamps, canvas: tuple[int, int], patience: int) -> Tensor:
    found = torch.empty(len(planes), len(stamps.size), *canvas, dtype=torch.float32)
    tables = (*(as_array(table, torch.int64) for table in stamps[:3]), as_array(stamps.terms))
    given, out, step = as_array(planes), found.numpy(), max(1, len(planes) // _TASKS)

    def task(index: int) -> None:
        rows = slice(index * step, (index + 1) * step)
        _gains(given[rows], *tables, patience, out[rows])

    for_each(task, -(-len(planes) // step))
    return found.to(planes.dtype)


@inlined
def _times_ratio(
    mantissa: Lanes, exponent: Lanes, planes: Array, at: int, reads: Array, terms: Array, j: int
) -> tuple[Lanes, Lanes]:
    error = load(planes, at + reads[j, 0]) * terms[j, 0] - terms[j, 1]
    boost, spread = load(planes, at + reads[j, 1]), error * error + 1
    ratio = where(boost < 0, 1, boost / (spread * spread) * terms[j, 2] + terms[j, 3])
    mantissa, more = split_exponent(mantissa * maximum(ratio, splat(terms[j, 4])))
    return mantissa, exponent + more


@kernel
def _gains(
    pictures: Array,
    start: Array,
    size: Array,
    reads: Array,
    terms: Array,
    patience: int,
    out: Array,
) -> None:
    height, width = out.shape[2:]
    flat = zeros(height * width + SLACK)
    for picture in range(len(pictures)):
        planes = pictures[picture]
        for stamp in range(len(size)):
            down, across = height - size[stamp, 0] + 1, width - size[stamp, 1] + 1
            for at in range(0, (down - 1) * width + across, 4 * LANES):
                m0 = m1 = m2 = m3 = splat(1)
                e0 = e1 = e2 = e3 = splat(0)
                check = start[stamp] + patience - 1
                for j in range(start[stamp], start[stamp + 1]):
                    m0, e0 = _times_ratio(m0, e0, planes, at, reads, terms, j)
                    m1, e1 = _times_ratio(m1, e1, planes, at + LANES, reads, terms, j)
                    m2, e2 = _times_ratio(m2, e2, planes, at + 2 * LANES, reads, terms, j)
                    m3, e3 = _times_ratio(m3, e3, planes, at + 3 * LANES, reads, terms, j)
                    if j == check:
                        check += patience
                        if largest(maximum(maximum(e0, e1), maximum(e2, e3))) < GIVE_UP:
                            e0 = e1 = e2 = e3 = splat(LOG_ZERO)
                            break
                store(flat, at, (log2(m0) + e0) * LN_2)
                store(flat, at + LANES, (log2(m1) + e1) * LN_2)
                store(flat, at + 2 * LANES, (log2(m2) + e2) * LN_2)
                store(flat, at + 3 * LANES, (log2(m3) + e3) * LN_2)
            for y in range(height):
                fits = across if y < down else 0
                for x in range(fits):
                    out[picture, stamp, y, x] = flat[y * width + x]
                for x in range(fits, width):
                    out[picture, stamp, y, x] = LOG_ZERO
