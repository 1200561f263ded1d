"""Building blocks of the Triton kernels.

Loops with a bound known only at run time are `while` loops: the interpreter cannot run such a
`range`, and a constant bound would compile a kernel per size.
"""

import triton
import triton.language as tl

LOG_ZERO = tl.constexpr(float("-inf"))
# Subtracted in place of a maximum of -inf, which would give NaN. A power of two, so that it is the
# same number in float32 and float64.
LOWEST = tl.constexpr(-(2.0**100))
# A float32 factor underflows below exp(-87). While a sum of products of factors up to 1 is within
# this many nats of 1, each term lost that way is under exp(-37) of it.
TRUSTED_GAP = tl.constexpr(50.0)
TRUSTED_SUM = tl.constexpr(2e-22)  # exp(-TRUSTED_GAP)
LOG2_E = tl.constexpr(1.4426950408889634)
LN_2 = tl.constexpr(0.6931471805599453)


@triton.jit
def exp(x: tl.tensor) -> tl.tensor:
    """Two instructions: unlike `tl.exp`, it flushes subnormal results to 0."""
    return tl.exp2(x * LOG2_E)


@triton.jit
def span(begin: tl.tensor, stop: tl.tensor, SIZE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """SIZE consecutive 64-bit indices, and which of them are below `stop`."""
    index = begin + tl.arange(0, SIZE)
    return index.to(tl.int64), index < stop


@triton.jit
def clamped_span(
    begin: tl.tensor, stop: tl.tensor, SIZE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Like `span`, but indices past the end repeat the last one, so loads need no mask."""
    index, mask = span(begin, stop, SIZE)
    return tl.minimum(index, stop - 1), mask
