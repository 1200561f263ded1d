"""The most that a texel can score at a pixel that is in no tail, for pruning on a CPU.

p(pixel) ≤ Σ over components:  its weight · Π over colours:  min(1, a bin / 4 scale)
"""

import numpy as np

from sprig.kernels.emission.cpu_texel import ROWS, SCALE, TEXEL_ROWS, WEIGHT, load_channels
from sprig.kernels.emission.problem import HALF_BIN, MAX_LOG_SCALE
from sprig.kernels.lanes import LANES, largest, load, on_stack, splat
from sprig.kernels.simd import Array, exp, kernel, log, maximum, minimum

_SURE = np.log(HALF_BIN / 2) + 1e-5  # the log-scale whose bound is 1, and room for rounding
_READ = WEIGHT, SCALE, SCALE + 1, SCALE + 2


@kernel
def fill_peaks(
    first: int, stop: int, source: Array, coarse: Array, bias: Array, peaks: Array
) -> None:
    """Texels first:stop of `peaks` [B, T, tiles]: the log of that bound, at a tile's best pixel."""
    texel = on_stack(TEXEL_ROWS)
    for t in range(first, stop):
        for b in range(len(coarse)):
            for tile in range(peaks.shape[2]):
                load_channels(texel, coarse[b, t], bias[t], source, tile * LANES, _READ)
                heaviest, weights, bound = splat(-np.inf), splat(0), splat(0)
                for j in range(0, TEXEL_ROWS, ROWS):
                    heaviest = maximum(heaviest, load(texel, j + WEIGHT))
                for j in range(0, TEXEL_ROWS, ROWS):
                    score = load(texel, j + WEIGHT) - heaviest
                    weights += exp(score)
                    for c in range(3):
                        log_scale = minimum(load(texel, j + SCALE + c), MAX_LOG_SCALE)
                        score += minimum(_SURE - log_scale, 0)
                    bound += exp(score)
                peaks[b, t, tile] = largest(log(bound / weights)) + 1e-5
