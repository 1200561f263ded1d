"""Drawing 8-bit values from logistics."""

import torch
from torch import Tensor


def logistic_noise(like: Tensor, generator: torch.Generator) -> Tensor:
    uniform = torch.rand(like.shape, generator=generator, device=like.device, dtype=like.dtype)
    return uniform.logit(eps=1e-7)


def to_bytes(value: Tensor) -> Tensor:
    """The 8-bit bin of a value on [-1, 1]. Bins 0 and 255 take the tails."""
    return (value + 1).mul_(127.5).round_().clamp_(0, 255).to(torch.uint8)


def to_unit(pixels: Tensor) -> Tensor:
    return pixels / 127.5 - 1
