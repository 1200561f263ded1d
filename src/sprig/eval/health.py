"""Grammar health, from usage vectors that each sum to one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from sprig.eval.batches import Images, model_inputs
from sprig.eval.score import UNIT, Floats, Scores, jackknife

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

GROUPS = 8
"""The model reports usage per batch, so the interval comes from this many batches."""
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


def health_scores(model: "SprigModel", images: Sequence[Images], captions: Sequence[str]) -> Scores:
    """S_eff and the share of texels alive, from expected counts pooled over `images`."""
    symbols, texels = [], []
    for inputs in model_inputs(model, images, captions, "usage", math.ceil(len(images) / GROUPS)):
        usage, count = model.posterior_usage(*inputs), len(inputs[0])
        leaves = count * float(usage["mean_leaves"])
        texels.append(usage["texel_usage"].double().cpu().numpy() * leaves)
        symbols.append(usage["symbol_usage"].double().cpu().numpy() * (2 * leaves - count))

    def usage_of(counts: Floats) -> Tensor:
        return torch.from_numpy(counts / counts.sum())

    most = model.n_symbols
    spread = jackknife(lambda c: effective_symbols(usage_of(c)), np.stack(symbols), (1, most))
    alive = jackknife(lambda c: alive_share(usage_of(c)), np.stack(texels), UNIT)
    return {
        "effective_symbols": replace(
            spread, n=len(images), threshold=most / 4, details={"of": most}
        ),
        "alive_texels": replace(alive, n=len(images), details={"of": model.n_texels}),
    }
