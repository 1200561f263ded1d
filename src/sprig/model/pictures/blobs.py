"""Things that vary in size and shading, seen by a fixed camera.

A *blob* is a disc whose pixels come from another head of the ground network. There is a head for
each hue that things have, and a kind for each head and size. Training puts a blob on each patch of
one hue that differs from the median picture, `usual`. A parse goes by the likelihood.
"""

import math
from collections.abc import Mapping

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from sprig.model.pictures.context import GREY, planes_of
from sprig.model.pictures.hues import NO_HEAD, TINT, head_of, tint_of
from sprig.model.pictures.residuals import FIRST_HEAD
from sprig.model.pictures.sprites import Sighting, Sprite

DIAMETERS = (6, 8, 10, 13, 16, 20, 25)
SHARE = 0.95
STEADY = 10  # levels: with a fixed camera, half of all pixels are this near to the median picture
LEAST_AREA = 14
HUES = 72


def is_camera_fixed(image: Tensor, usual: Tensor) -> bool:
    return bool((planes_of(image).short() - usual).abs().amax(0).median() <= STEADY)


def make_blobs(image: Tensor, usual: Tensor, heads: int, side: int) -> list[Sprite]:
    """For uint8 [B, H, W, 3] from a fixed camera."""
    tint = tint_of(planes_of(image), usual)
    counts = tint[tint.abs() > TINT].angle().histc(HUES, -math.pi, math.pi).numpy()
    counts = ndimage.gaussian_filter1d(counts, 1, mode="wrap")
    is_peak = (counts > np.roll(counts, 1)) & (counts >= np.roll(counts, -1))
    peaks = np.flatnonzero(is_peak & (counts > 0.05 * counts.max()))
    peaks = np.sort(peaks[np.argsort(-counts[peaks])][: heads - 1])
    hues = [0.0, *((2 * (peaks + 0.5) / HUES - 1) * math.pi).tolist()]
    labels = _labels(image, usual, torch.tensor(hues))
    return [
        _disc(head, hue, image[labels == head].median(0).values, diameter)
        for head, hue in enumerate(hues)
        if (labels == head).any()
        for diameter in DIAMETERS
        if diameter <= side
    ]


def differing(image: Tensor, usual: Tensor) -> Tensor:
    """bool [B, H, W]: the pixels that would belong to some blob."""
    return _labels(image, usual, torch.zeros(2)) != NO_HEAD


def sight_blobs(
    image: Tensor, usual: Tensor, hues: Tensor, blobs: Mapping[int, Sprite]
) -> list[list[Sighting]]:
    """In each picture, a disc of about the same area on each patch of one hue."""
    by_head: dict[int, list[int]] = {}
    for kind, blob in blobs.items():
        by_head.setdefault(blob.head, []).append(kind)
    sightings: list[list[Sighting]] = []
    for labels in _labels(image, usual, hues).numpy():
        sightings.append([])
        for head, kinds in by_head.items():
            patches = ndimage.label(labels == head)[0]
            for patch in 1 + np.flatnonzero(np.bincount(patches.ravel())[1:] >= LEAST_AREA):
                pixels = np.argwhere(patches == patch)
                wanted = 2 * math.sqrt(len(pixels) / math.pi)
                kind = min(kinds, key=lambda kind: abs(blobs[kind].size[0] - wanted))
                size = np.array(blobs[kind].size)
                corner = (pixels.mean(0) + 0.5 - size / 2).round().clip(0, labels.shape - size)
                sightings[-1].append((kind, int(corner[0]), int(corner[1])))
    return sightings


def _labels(image: Tensor, usual: Tensor, hues: Tensor) -> Tensor:
    """Each pixel's head: [B, H, W]."""
    return head_of(planes_of(image), usual, hues)[:, :-1].view(image.shape[:3])


def _disc(head: int, hue: float, rgb: Tensor, diameter: int) -> Sprite:
    """Its `mean` holds its hue. With no sharpness, that has no effect on a score."""
    across = torch.arange(diameter) - (diameter - 1) / 2
    depth = diameter / 2 - across.hypot(across[:, None])[None]
    one, colour = torch.ones(3, diameter, diameter), rgb[[1, 0, 2], None, None].float() - GREY
    return Sprite(
        share=SHARE * (depth + 0.5).clamp(0, 1) * one,
        predictor=(FIRST_HEAD + head) * one,
        mean=hue * one,
        sharpness=0 * one,
        peak=one,
        colour=colour * one,
        spread=0 * depth,
        body=(depth > 0).float(),
    )
