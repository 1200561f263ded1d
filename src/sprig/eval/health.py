"""Grammar health, from usage vectors that each sum to one."""

import torch
from torch import Tensor

ALIVE = 0.1
"""A texel is alive above this fraction of an even share."""


def effective_symbols(symbol_usage: Tensor) -> float:
    """S_eff: the exponential of the entropy of `symbol_usage` [S]."""
    return torch.special.entr(symbol_usage.double()).sum().exp().item()


def alive_texels(texel_usage: Tensor) -> Tensor:
    """bool [T] from `texel_usage` [T]."""
    return texel_usage > ALIVE / len(texel_usage)


def alive_share(texel_usage: Tensor) -> float:
    return alive_texels(texel_usage).double().mean().item()
