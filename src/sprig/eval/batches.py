"""Feeds pictures and captions to a model a few at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from sprig.eval.progress import chunks
from sprig.eval.requests import Images

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

CHUNK = 64


def model_inputs(
    model: "SprigModel",
    images: Sequence[Images],
    captions: Sequence[str],
    description: str,
    size: int = CHUNK,
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """(image, emb, emb_len) for each run of `size` pictures [H, W, 3] and their captions."""
    for part in chunks(len(images), size, description):
        pixels = torch.from_numpy(np.stack(images[part])).to(model.device)
        yield pixels, *model.encode(list(captions[part]))
