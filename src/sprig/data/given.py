"""Pictures as Python callers give them: paths, PIL images, arrays and tensors, one or several."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from sprig.data.images import Loaded, Picture, load_image
from sprig.errors import InputChanged, SprigError
from sprig.grammar.tree import ParseNode

CHANNELS = (3, 4, 1)
OVERSHOOT = 1e-3  # of floats, from rounding

Array = Tensor | NDArray[Any]
"""[H, W], [H, W, C] or [C, H, W], or a batch of the last two. C is 1, 3 or 4."""
Given = Picture | Loaded | Array | Sequence[Any]
"""Also a list of these, a result that has an `image`, and the pair that `model.sample` gives."""


def described(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}"


def as_bytes(array: Array) -> Tensor:
    """uint8 [B, H, W, C], on the device that it is on. Floats run from 0 to 1."""
    if isinstance(array, np.ndarray):
        if array.dtype.kind not in "buif":
            raise SprigError(f"pictures must be numbers, not {array.dtype}")
        array = torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))
    batch = array[None, ..., None] if array.ndim == 2 else array[None] if array.ndim == 3 else array
    axes = [axis for n in CHANNELS for axis in (3, 1) if batch.ndim == 4 and batch.shape[axis] == n]
    if not axes or not batch.numel():
        raise SprigError(
            "images must be [H, W], [H, W, C] or [C, H, W] with 1, 3 or 4 channels, or a batch of "
            f"the last two, not {described(array)}"
        )
    batch = batch.detach().movedim(axes[0], 3)
    if batch.dtype == torch.uint16:
        batch = batch.int() >> 8
    if batch.dtype != torch.uint8:
        white = 1 if batch.is_floating_point() or batch.dtype == torch.bool else 255
        batch = batch.float()
        low, high = batch.min().item(), batch.max().item()
        if not -OVERSHOOT <= low <= high <= white + OVERSHOOT:
            raise SprigError(
                "float pictures must be from 0 to 1 and whole numbers from 0 to 255, so do not "
                f"normalise them; this {described(array)} is from {low:.3g} to {high:.3g}"
            )
        batch = (batch * (255 / white)).round().to(torch.uint8)
    return batch.contiguous()


def each_picture(given: Given) -> list[Picture | Loaded]:
    match given:
        case str() | Image.Image() | Loaded():
            return [given]
        case os.PathLike():
            return [os.fsdecode(given)]
        case Tensor() | np.ndarray():
            return [Image.fromarray(each.squeeze(2).numpy()) for each in as_bytes(given).cpu()]
        case (Tensor() as images, [ParseNode(), *_]):
            return each_picture(images)
        case [_, *_] if not isinstance(given[0], int | float):
            return [picture for part in given for picture in each_picture(part)]
    if isinstance(image := getattr(given, "image", None), Image.Image):
        return [image]
    raise SprigError(
        "a picture must be a path, a PIL image, an array or a tensor, "
        f"not {'an empty ' * (given in ([], ()))}{type(given).__name__}"
    )


def one_picture(given: Given) -> Picture | Loaded:
    first, *more = each_picture(given)
    if more:
        raise SprigError(f"this takes one picture, and was given {1 + len(more)}: pass images[i]")
    return first


def fitted(picture: Picture | Loaded, canvas: Sequence[int] | None) -> Loaded:
    """On the canvas. Whatever had to be changed is said in a warning."""
    if isinstance(picture, Loaded):
        return picture
    loaded = load_image(picture, canvas)
    if loaded.note:
        name = "the image" if isinstance(picture, Image.Image) else picture
        warnings.warn(f"{name} was {loaded.note}", InputChanged, stacklevel=5)
    return loaded
