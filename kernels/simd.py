"""Building blocks of the CPU kernels: an exp and a log that LLVM vectorises, and a thread map."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numba import njit, types
from numba.extending import intrinsic

Array = np.ndarray[Any, Any]
Scalar = Any  # a float32 inside compiled code
f32 = np.float32

# Everything in fast-math except "no infinities": log 0 is a real value here.
_OPTIONS = {"fastmath": {"nnan", "nsz", "arcp", "contract", "reassoc"}, "error_model": "numpy"}
kernel = njit(cache=True, nogil=True, **_OPTIONS)
inlined = njit(forceinline=True, **_OPTIONS)

ZERO, ONE, TWO = f32(0), f32(1), f32(2)
LOG_ZERO = f32(-np.inf)
# Subtracted in place of a maximum of -inf, which would give NaN.
LOWEST = f32(-1e30)
# exp() is 0 below this. Far enough above the smallest float that products stay normal.
EXP_FLOOR = f32(-60)


def _bitcast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), generate))


_as_float = _bitcast(types.int32, types.float32)
_as_bits = _bitcast(types.float32, types.int32)


@inlined
def exp(x: Scalar) -> Scalar:
    """exp(x) for x < 88, to about 2e-7 relative."""
    power = max(x, EXP_FLOOR) * f32(1.4426950408889634)
    whole = np.rint(power)
    part = power - whole
    series = f32(1.3264727e-3) * part + f32(9.6715129e-3)
    series = series * part + f32(5.5507336e-2)
    series = series * part + f32(2.4022242e-1)
    series = series * part + f32(6.9314698e-1)
    series = series * part + ONE
    scale = _as_float(np.int32((np.int32(whole) + 127) << 23))
    return series * scale if x > EXP_FLOOR else ZERO


@inlined
def log(x: Scalar) -> Scalar:
    """log(x) for x >= 0, to about 1e-7 absolute near 1."""
    # Split at sqrt(1/2), which keeps the mantissa close to 1.
    exponent = np.int32(np.int32(_as_bits(x) - 0x3F3504F3) >> 23)
    mantissa = _as_float(np.int32(_as_bits(x) - (exponent << 23)))
    s = (mantissa - ONE) / (mantissa + ONE)
    square = s * s
    series = ((f32(2 / 7) * square + f32(2 / 5)) * square + f32(2 / 3)) * square + TWO
    return series * s + f32(exponent) * f32(0.6931471805599453) if x > ZERO else LOG_ZERO


def as_array(tensor: torch.Tensor, dtype: torch.dtype = torch.float32) -> Array:
    return tensor.detach().to(dtype).contiguous().numpy()


def for_each(task: Callable[[int], None], count: int) -> None:
    """Run task(0) ... task(count - 1) on torch's number of threads.

    Tasks write to disjoint memory, so results never depend on how many threads there are.
    """
    threads = min(torch.get_num_threads(), count)
    if threads <= 1:
        for index in range(count):
            task(index)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(task, range(count)))
