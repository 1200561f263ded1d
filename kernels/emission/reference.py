"""Emission scoring in plain torch, in the dtype of its inputs: the oracle for the fused kernels."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from sprig.kernels.emission import problem
from sprig.kernels.emission.problem import COUPLINGS, LOG_SCALES, MEANS, WEIGHT, Emission

_BINS_AT_ONCE = 2**22


def log_bin_mass(value: Tensor, mean: Tensor, log_scale: Tensor) -> Tensor:
    """log P(8-bit value) under a logistic on [-1, 1]. Bins 0 and 255 take the tails.

    Uses σ(a) - σ(b) = σ(a) σ(-b) (1 - exp(b - a)), which has no cancellation.
    """
    inverse_scale = (-log_scale).exp()
    centred = (value.to(mean.dtype) / 127.5 - 1 - mean) * inverse_scale
    half = problem.HALF_BIN * inverse_scale
    below_top = F.logsigmoid(centred + half).where(value < 255, 0.0)
    above_bottom = F.logsigmoid(half - centred).where(value > 0, 0.0)
    width = (-torch.expm1(-2 * half)).log().where((value > 0) & (value < 255), 0.0)
    return below_top + above_bottom + width


def pixel_log_probs(pixels: Tensor, channels: Tensor, light: Tensor) -> Tensor:
    """pixels [..., 3, P], channels [..., 40, P] and light [..., 6], broadcast -> [..., P]."""
    parts = channels.unflatten(-2, (problem.COMPONENTS, problem.PER_COMPONENT))
    pixels, light = pixels.unsqueeze(-3), light[..., None, :, None]
    red, green, _ = (pixels.to(channels.dtype) / 127.5 - 1).unbind(-2)
    g_r, b_r, b_g = parts[..., COUPLINGS:, :].tanh().unbind(-2)
    coupled = F.pad(torch.stack([g_r * red, b_r * red + b_g * green], -2), (0, 0, 1, 0))
    means = parts[..., MEANS:LOG_SCALES, :] * (1 + light[..., :3, :]) + light[..., 3:, :] + coupled
    log_scales = parts[..., LOG_SCALES:COUPLINGS, :]
    log_scales = log_scales.clamp(problem.MIN_LOG_SCALE, problem.MAX_LOG_SCALE)
    components = log_bin_mass(pixels, means, log_scales).sum(-2)
    return (components + parts[..., WEIGHT, :].log_softmax(-2)).logsumexp(-2)


def _score(pixels: Tensor, weights: Tensor, light: Tensor, atlas: Tensor) -> Tensor:
    log_probs = pixel_log_probs(pixels[:, :, None], atlas[:, None], light[:, :, None])
    return (log_probs * weights[:, :, None]).sum(-1)


def forward(emission: Emission) -> Tensor:
    atlas = emission.coarse[..., emission.source] + emission.bias
    step = max(1, _BINS_AT_ONCE // atlas[:, :, :12].numel())
    per_leaf = (emission.pixels, emission.weights, emission.light)
    chunks = zip(*(part.split(step, 1) for part in per_leaf), strict=True)
    return torch.cat([checkpoint(_score, *c, atlas, use_reentrant=False) for c in chunks], 1)
