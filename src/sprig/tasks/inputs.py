"""Users' pictures as tensors. Whatever had to be changed is said in a warning."""

import torch
from torch import Tensor

from sprig.data.given import Given, fitted, one_picture
from sprig.data.images import Loaded
from sprig.errors import SprigError
from sprig.model.inputs import checked_count
from sprig.model.sprig import SprigModel

MAX_DRAWS = 16_384

Source = Given
"""One picture: a file, a PIL image, an array, a tensor, or what `load_image` made of one."""


def load(model: SprigModel, source: Source) -> Loaded:
    return fitted(one_picture(source), model.config.canvas)


def pixels(model: SprigModel, source: Source) -> Tensor:
    """uint8 [1, H, W, 3]."""
    return torch.from_numpy(load(model, source).pixels)[None]


def check_draws(n: int, best_of: int = 1) -> None:
    if (draws := checked_count("n", n) * checked_count("best_of", best_of)) > MAX_DRAWS:
        raise SprigError(f"that is {draws:,} draws at once, and the limit is {MAX_DRAWS:,}")
