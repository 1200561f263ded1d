"""The colour check: blobs that stand out from the border's colour, each named by its median."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

from sprig.data.scenes.vocab import COLORS
from sprig.eval.requests import Images

CONTRAST = 40
MIN_AREA = 12

_ANCHORS = rgb2lab(np.array(list(COLORS.values())) / 255)


class Blob(NamedTuple):
    color: str
    area: int
    x: float
    y: float


def find_blobs(image: Images) -> list[Blob]:
    """The 4-connected blobs of `image` [H, W, 3], largest first."""
    border = np.concatenate([image[0], image[-1], image[1:-1, 0], image[1:-1, -1]])
    colours, counts = np.unique(border, axis=0, return_counts=True)
    stands_out = np.abs(image - colours[counts.argmax()].astype(int)).max(-1) > CONTRAST
    labels, _ = ndimage.label(stands_out)
    blobs = []
    for label in 1 + np.flatnonzero(np.bincount(labels.ravel())[1:] >= MIN_AREA):
        y, x = np.nonzero(labels == label)
        lab = rgb2lab(np.median(image[y, x], axis=0) / 255)
        name = list(COLORS)[((_ANCHORS - lab) ** 2).sum(1).argmin()]
        blobs.append(Blob(name, len(y), x.mean(), y.mean()))
    return sorted(blobs, key=lambda blob: -blob.area)
