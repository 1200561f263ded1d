"""log p(channel | the earlier channels) under the ground's mixture, 16 pixels at a time."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from sprig.kernels.ground import NEGLIGIBLE, TAIL, UNIFORM
from sprig.kernels.lanes import (
    LANES,
    Lanes,
    load,
    load_first,
    magnitude,
    splat,
    store,
    store_first,
    where,
)
from sprig.kernels.simd import Array, as_array, exp, inlined, kernel, log, maximum, minimum, scratch
from sprig.kernels.threads import for_each

_TASK = 1024
FAR = -math.log(NEGLIGIBLE)


def log_prob(mixture: Sequence[Tensor], colours: Tensor) -> Tensor:
    """[3, n], from the fields of a `Mixture`."""
    found = torch.empty_like(colours, memory_format=torch.contiguous_format)
    arrays = [*map(as_array, (*mixture, colours)), found.numpy()]
    for_each(lambda task: _log_prob(task * _TASK, *arrays), -(-colours.shape[1] // _TASK))
    return found


@inlined
def _decayed(x: Lanes, far: float) -> Lanes:
    return exp(0 - minimum(maximum(x, splat(-far)), splat(far)))


@inlined
def bin_mass(error: Lanes, level: Lanes, sharpness: Lanes, far: float) -> Lanes:
    """As `mixture.bin_masses`, where no sigmoid reads beyond ±`far`."""
    above, below = where(level > 254.5, 0.5 + TAIL, 0.5), where(level < 0.5, 0.5 + TAIL, 0.5)
    upper, lower = (
        _decayed((error + above) * sharpness, far),
        _decayed((below - error) * sharpness, far),
    )
    return (1 - _decayed((above + below) * sharpness, far)) / ((1 + upper) * (1 + lower))


@kernel
def _log_prob(
    begin: int,
    logits: Array,
    centres: Array,
    log_scales: Array,
    couplings: Array,
    copies: Array,
    colours: Array,
    out: Array,
) -> None:
    options, components = len(logits), centres.shape[1]
    weights, errors = scratch(options, LANES), scratch(3 * components, LANES)
    for at in range(begin, min(begin + _TASK, out.shape[1]), LANES):
        left, peak, total = out.shape[1] - at, splat(-math.inf), splat(0)
        for k in range(options):
            peak = maximum(peak, load_first(logits, (k, at), left, 0.0))
        for k in range(options):
            store(weights, k, exp(load_first(logits, (k, at), left, 0.0) - peak))
            total += load(weights, k)
        for c in range(3):
            level, scale, total = load_first(colours, (c, at), left, 0.0), 1 / total, splat(0)
            for k in range(options):
                if k < components:
                    error = level - load_first(centres, (c, k, at), left, 0.0)
                    for earlier in range(c):
                        coupling = load_first(couplings, (c - 1 + earlier, k, at), left, 0.0)
                        error -= coupling * load(errors, 3 * k + earlier)
                    store(errors, 3 * k + c, error)
                    sharpness = exp(0 - load_first(log_scales, (c, k, at), left, 0.0))
                    mass = bin_mass(error, level, sharpness, FAR)
                else:
                    copy = load_first(copies, (c, k - components, at), left, 0.0)
                    mass = where(magnitude(level - copy) < 0.5, 1.0, 0.0)
                store(weights, k, (load(weights, k) * scale + NEGLIGIBLE) * mass)
                total += load(weights, k)
            store_first(out, (c, at), left, log(total * (1 - UNIFORM) + UNIFORM / 256))
