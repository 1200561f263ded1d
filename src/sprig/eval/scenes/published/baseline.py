"""The no-grammar baseline: one free mixture of logistics per pixel position, and no caption."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from sprig.eval.batches import Canvas, Images
from sprig.eval.cache import cached_tensors
from sprig.eval.likelihood import to_bpd
from sprig.eval.progress import track
from sprig.eval.scenes import first_scenes
from sprig.eval.score import Floats
from sprig.kernels.emission.problem import COMPONENTS, COUPLINGS, LOG_SCALES, MEANS, PER_COMPONENT
from sprig.kernels.emission.reference import pixel_log_probs

SCENES = 4096
BATCH = 16
LEARNING_RATE = 0.05


def baseline_bpd(images: Sequence[Images], steps: int) -> Floats:
    """bpd [B] of each image [H, W, 3] under the baseline fitted for `steps` steps."""
    height, width, _ = images[0].shape
    canvas = height, width
    channels = _fitted(canvas, steps)
    log_p = [_log_probs(part, channels).sum(1) for part in _planes(images).split(BATCH)]
    return to_bpd(torch.cat(log_p), canvas).numpy()


@cache
def _fitted(canvas: Canvas, steps: int) -> Tensor:
    kept = cached_tensors("baseline", [canvas, steps], lambda: {"channels": _fit(canvas, steps)})
    return kept["channels"]


def _planes(images: Sequence[Images]) -> Tensor:
    return rearrange(torch.from_numpy(np.stack(images)), "b h w c -> b c (h w)").contiguous()


def _log_probs(planes: Tensor, channels: Tensor) -> Tensor:
    """`planes` u8 [B, 3, P] and `channels` [40, P] -> [B, P]."""
    return pixel_log_probs(planes, channels, torch.zeros(6))


@torch.enable_grad()
def _fit(canvas: Canvas, steps: int) -> Tensor:
    scenes = first_scenes("train", min(SCENES, steps * BATCH), canvas)
    batches = _planes([scene.image for scene in scenes]).split(BATCH)
    start = torch.zeros(COMPONENTS, PER_COMPONENT, canvas[0] * canvas[1])
    start[:, MEANS:LOG_SCALES] = torch.linspace(-0.75, 0.75, COMPONENTS)[:, None, None]
    start[:, LOG_SCALES:COUPLINGS] = -2.0
    channels = start.flatten(0, 1).requires_grad_()
    optimiser = torch.optim.Adam([channels], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in track(range(steps), "fitting the baseline"):
        optimiser.zero_grad()
        (-_log_probs(batches[step % len(batches)], channels).mean(0).sum()).backward()
        optimiser.step()
        schedule.step()
    return channels.detach()
