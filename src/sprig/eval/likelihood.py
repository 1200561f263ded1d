"""Untempered likelihoods in bits per subpixel (bpd), and what image codecs need for the same."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sprig.caption_limits import NO_ENCODER
from sprig.eval.batches import Images, model_inputs
from sprig.eval.score import Floats

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

UNIFORM_BPD = 8.0
"""What a model costs that draws each subpixel uniformly."""
CODECS: dict[str, dict[str, Any]] = {
    "webp": {"lossless": True, "quality": 100, "method": 4},
    "png": {"optimize": True},
}


def to_bpd(log_p: Tensor, canvas: Sequence[int]) -> Tensor:
    """Log-likelihoods of whole (height, width) images, in nats, to bpd."""
    return -log_p.double() / (3 * math.prod(canvas) * math.log(2))


@torch.no_grad()
def batch_bpd(model: "SprigModel", batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """bpd [B] of a training batch, and the caption gain Δc [B] over the empty caption."""
    image, canvas = batch["image"], model.config.canvas
    captioned = to_bpd(model.log_marginal(image, batch["emb"], batch["emb_len"]), canvas)
    if model.config.encoder == NO_ENCODER:
        return captioned, torch.zeros_like(captioned)
    blind = to_bpd(model.log_marginal(image, *model.encode([""] * len(image))), canvas)
    return captioned, blind - captioned


@torch.no_grad()
def captioned_bpd(
    model: "SprigModel",
    images: Sequence[Images],
    captions: Sequence[str],
    description: str = "scoring",
) -> Floats:
    """bpd [B] of each image [H, W, 3] under its own caption."""
    batches = model_inputs(model, images, captions, description)
    log_p = torch.cat([model.log_marginal(*inputs).cpu() for inputs in batches])
    return to_bpd(log_p, model.config.canvas).numpy()


def codec_bpd(images: Sequence[Images], codec: str) -> Floats:
    """bpd [B] of each image as a whole file, header included."""

    def file_bytes(image: Images) -> int:
        file = io.BytesIO()
        Image.fromarray(image).save(file, codec, **CODECS[codec])
        return file.tell()

    return np.array([8 * file_bytes(image) / image.size for image in images])
