"""Emission scoring: the log-likelihood of every leaf's pixels under every texel.

A texel gives each pixel 40 channels, 10 for each of 4 mixture components: a weight logit, three
means, three log-scales and three colour couplings (G|R, B|R, B|G, through tanh). Each subpixel is
a logistic, integrated exactly over its 8-bit bin.

A backend module has `forward`. A fused one also has `backward`, and takes tiles of `tile_size()`
pixels.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from sprig.kernels.dispatch import backend_for, implementation
from sprig.kernels.emission.problem import Emission

__all__ = ["DROPPED_MASS", "Emission", "score_leaves"]

DROPPED_MASS = 1e-6
"""The fused backward skips (leaf, texel) pairs that together hold at most this share of an
image's absolute incoming gradient."""


def score_leaves(emission: Emission, margins: Tensor | None = None) -> Tensor:
    """Weighted sums of pixel log-probabilities, [B, n, T].

    Differentiable once in `light`, `coarse` and `bias`. Float64 goes to the reference.

    A few pixels and a texel's scales bound its score. With `margins` [T], a backend may
    give that bound for a texel that is more than margins[t] below some texel t of the same leaf.
    """
    name = backend_for(emission.bias.device)
    if name == "reference" or emission.bias.dtype == torch.float64:
        return implementation(__name__, "reference").forward(emission)
    return _FusedEmission.apply(implementation(__name__, name), margins, *emission)


class _FusedEmission(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, backend: ModuleType, margins: Tensor | None, *tensors: Tensor) -> Tensor:
        emission, ctx.backend = Emission(*tensors), backend
        tiles = emission.tiles(backend.tile_size())
        ctx.save_for_backward(*tiles, *tensors)
        return backend.forward(emission, tiles, margins)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        # The gradient is a posterior over (leaf, texel), so it is usually almost all zero.
        size = grad.abs()
        grad = grad.masked_fill(size <= DROPPED_MASS * size.mean((1, 2), keepdim=True), 0.0)
        saved = ctx.saved_tensors
        grads = ctx.backend.backward(Emission(*saved[2:]), saved[:2], grad)
        return None, None, None, None, None, *grads
