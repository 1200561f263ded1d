"""Users' pictures as tensors. Whatever had to be changed is said in a warning."""

import warnings

import torch
from PIL import Image
from torch import Tensor

from sprig.data.images import Loaded, Picture, load_image
from sprig.errors import InputChanged, SprigError
from sprig.model.inputs import checked_count
from sprig.model.sprig import SprigModel

MAX_DRAWS = 16_384

Source = Picture | Loaded
"""A file, a PIL image, or what `load_image` made of one."""


def load(model: SprigModel, source: Source) -> Loaded:
    if isinstance(source, Loaded):
        return source
    loaded = load_image(source, model.config.canvas)
    if loaded.note:
        name = "the image" if isinstance(source, Image.Image) else source
        warnings.warn(f"{name} was {loaded.note}", InputChanged, stacklevel=4)
    return loaded


def pixels(model: SprigModel, source: Source) -> Tensor:
    """uint8 [1, H, W, 3]."""
    return torch.from_numpy(load(model, source).pixels)[None]


def check_draws(n: int, best_of: int = 1) -> None:
    if (draws := checked_count("n", n) * checked_count("best_of", best_of)) > MAX_DRAWS:
        raise SprigError(f"that is {draws:,} draws at once, and the limit is {MAX_DRAWS:,}")
