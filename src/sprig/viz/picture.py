"""Turning pixels into an enlarged PIL image."""

import numpy as np
import numpy.typing as npt
import torch
from PIL import Image

Pixels = Image.Image | torch.Tensor | npt.NDArray[np.uint8]
"""One RGB picture: a PIL image, or uint8 [H, W, 3] on any device."""


def to_picture(image: Pixels, scale: int = 1) -> Image.Image:
    """A copy of `image` in which each pixel is a `scale` × `scale` block."""
    if isinstance(image, torch.Tensor):
        image = image.cpu().numpy()
    picture = Image.fromarray(np.asarray(image))
    return picture.resize((picture.width * scale, picture.height * scale), Image.Resampling.NEAREST)
