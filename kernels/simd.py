"""Building blocks of the CPU kernels: exp and log on lanes, and scratch memory."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import njit

from sprig.kernels.lanes import LANES, Lanes, add_to_exponent, load, split_exponent, store, where
from sprig.kernels.numba_cache import cache_for

Array = np.ndarray[Any, Any]
f32 = np.float32

# Of fast-math, only fused multiply-adds: log 0 is a real value here, and exp2 relies on rounding.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
helper = njit(**_OPTIONS)
# These allocate nothing, so they need not count references to the arrays that they are given.
inlined = njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)

LOG_ZERO = f32(-np.inf)
# Subtracted in place of a maximum of -inf, which would give NaN.
LOWEST = f32(-1e30)
LOG2_E, LN_2 = 1.4426950408889634, 0.6931471805599453
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in a float's last bits


def kernel(function: Callable[..., Any]) -> Any:
    """An entry point: it releases the GIL, and is compiled once if there is room to keep it."""
    compiled = njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = cache_for(function)
    return compiled


@inlined
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, b, a)


@inlined
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, b, a)


@inlined
def add_to(array: Array, index: Any, value: Lanes) -> None:
    store(array, index, load(array, index) + value)


@inlined
def rounded(x: Lanes) -> Lanes:
    return (x + _ROUNDER) - _ROUNDER


@inlined
def _halved(times: Lanes) -> Lanes:
    """2^-times between -1/2 and 1/2, to about 2e-7 relative."""
    series = (-1.3264727e-3 * times + 9.6715129e-3) * times - 5.5507336e-2
    return ((series * times + 2.4022242e-1) * times - 6.9314698e-1) * times + 1


@inlined
def split_exp2(x: Lanes) -> tuple[Lanes, Lanes]:
    """m near 1 and a whole number n with 2^x = m 2^n, however large n is."""
    return _halved(rounded(x) - x), rounded(x)


@inlined
def decay(x: Lanes, floor: int) -> tuple[Lanes, Lanes, Lanes]:
    """`split_exp2(-x)` for x >= 0, then 2^-x itself, but never much below 2^floor."""
    low_bits = _ROUNDER - x
    whole = low_bits - _ROUNDER
    mantissa = _halved(x + whole)
    return mantissa, whole, add_to_exponent(mantissa, maximum(low_bits, _ROUNDER + floor))


@inlined
def power_of_2(whole: Lanes) -> Lanes:
    return add_to_exponent(1, whole + _ROUNDER)


@inlined
def exp2(x: Lanes) -> Lanes:
    """2^x for x < 127. It is 0 below 2^-64, so that products of results are not subnormal."""
    return where(x < -64, 0, add_to_exponent(split_exp2(x)[0], x + _ROUNDER))


@inlined
def log2(x: Lanes) -> Lanes:
    """For x >= 0, to about 1e-7 absolute near 1."""
    mantissa, exponent = split_exponent(x)
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    series = (2 / 7 * LOG2_E * square + 2 / 5 * LOG2_E) * square + 2 / 3 * LOG2_E
    return where(x > 0, (series * square + 2 * LOG2_E) * s + exponent, x + LOG_ZERO)


@inlined
def exp(x: Lanes) -> Lanes:
    return exp2(x * LOG2_E)


@inlined
def log(x: Lanes) -> Lanes:
    return log2(x) * LN_2


@helper
def scratch(rows: int, columns: int) -> Array:
    """Uninitialised float32, with each row padded to whole lanes and aligned to a cache line."""
    width = -(-columns // LANES) * LANES
    memory = np.empty(rows * width + LANES, f32)
    skip = -(np.int64(memory.ctypes.data) // 4) % LANES
    return memory[skip : skip + rows * width].reshape(rows, width)


@helper
def zeros(count: int) -> Array:
    row = scratch(1, count)[0]
    row[:] = 0
    return row


def aligned(*size: int) -> Array:
    """Uninitialised float32 that starts on a cache line. NumPy asks for huge pages; numba not."""
    count = math.prod(size)
    return scratch.py_func(1, count)[0, :count].reshape(size)


def as_array(tensor: torch.Tensor, dtype: torch.dtype = torch.float32) -> Array:
    return tensor.detach().to(dtype).contiguous().numpy()
