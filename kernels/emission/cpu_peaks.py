"""The most that a texel can score at a pixel that is in no tail, for pruning on a CPU.

    p(pixel) ≤ max over components:  Π over colours:  min(1, a bin / 4 scale)

A log-scale is `coarse` + `bias`, and `coarse` is taken at its least over the whole leaf.
"""

import numpy as np

from sprig.kernels.emission.problem import (
    COMPONENTS,
    HALF_BIN,
    LOG_SCALES,
    MAX_LOG_SCALE,
    PER_COMPONENT,
)
from sprig.kernels.lanes import LANES, largest, load, load_first, negated, splat
from sprig.kernels.simd import Array, inlined, kernel, maximum, minimum

_SURE = np.log(HALF_BIN / 2) + 1e-5  # the log-scale whose bound is 1, and room for rounding


@inlined
def _least(row: Array) -> float:
    least = splat(np.inf)
    for at in range(0, len(row), LANES):
        least = minimum(least, load_first(row, at, len(row) - at, np.inf))
    return -largest(negated(least))


@kernel
def fill_peaks(first: int, stop: int, coarse: Array, bias: Array, peaks: Array) -> None:
    """Texels first:stop of `peaks` [B, T, tiles]: the log of that bound, at a tile's best pixel."""
    least = np.empty((COMPONENTS, 3), np.float32)
    for t in range(first, stop):
        for b in range(len(coarse)):
            for j in range(COMPONENTS):
                for c in range(3):
                    least[j, c] = _least(coarse[b, t, j * PER_COMPONENT + LOG_SCALES + c])
            for tile in range(peaks.shape[2]):
                best = splat(-np.inf)
                for j in range(COMPONENTS):
                    mass = splat(0)
                    for c in range(3):
                        own = load(bias, (t, j * PER_COMPONENT + LOG_SCALES + c, tile * LANES))
                        mass += minimum(_SURE - minimum(own + least[j, c], MAX_LOG_SCALE), 0)
                    best = maximum(best, mass)
                peaks[b, t, tile] = largest(best)
