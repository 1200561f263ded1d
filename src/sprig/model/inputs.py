"""Checks on what callers pass to a model. None of them waits for a GPU."""

import numpy as np
import torch
from torch import Tensor

from sprig.errors import SprigError
from sprig.model.config import ModelConfig


def _tensor(name: str, value: object) -> Tensor:
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value.copy())
    if not isinstance(value, Tensor):
        raise SprigError(f"{name} must be a tensor or an array, not {type(value).__name__}")
    return value


def _described(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}"


def checked_images(config: ModelConfig, image: Tensor) -> Tensor:
    image = _tensor("images", image)
    height, width = config.canvas
    if image.dtype != torch.uint8 or image.shape[1:] != (height, width, 3) or not len(image):
        raise SprigError(f"images must be uint8 [B, {height}, {width}, 3], not {_described(image)}")
    return image


def checked_captions(
    config: ModelConfig, emb: Tensor, emb_len: Tensor, images: int | None = None
) -> tuple[Tensor, Tensor]:
    """One caption may stand for all the `images`."""
    emb, emb_len = _tensor("emb", emb), _tensor("emb_len", emb_len)
    if not emb.is_floating_point() or emb.ndim != 3 or emb.shape[2] != config.emb_dim:
        raise SprigError(
            f"emb must be float [B, tokens, {config.emb_dim}], the width of {config.encoder}, "
            f"not {_described(emb)}"
        )
    if not emb.numel() or emb.shape[1] > config.max_tokens:
        raise SprigError(f"emb must hold 1 to {config.max_tokens} tokens, not {_described(emb)}")
    if emb_len.is_floating_point() or emb_len.shape != (len(emb),):
        raise SprigError(f"emb_len must be integers [{len(emb)}], not {_described(emb_len)}")
    if emb_len.is_cpu and not 1 <= emb_len.min() <= emb_len.max() <= emb.shape[1]:
        raise SprigError(f"emb_len must be from 1 to {emb.shape[1]}, the number of tokens in emb")
    if images is None or len(emb) == images:
        return emb, emb_len
    if len(emb) != 1:
        raise SprigError(f"there are {images} images but {len(emb)} captions")
    return emb.expand(images, -1, -1), emb_len.expand(images)


def checked_mask(image: Tensor, visible: Tensor) -> Tensor:
    visible = _tensor("visible", visible)
    if visible.dtype != torch.bool or visible.shape not in (image.shape[:3], image.shape[1:3]):
        raise SprigError(f"visible must be bool {list(image.shape[:3])}, not {_described(visible)}")
    return visible.expand(image.shape[:3])


def checked_count(name: str, count: int) -> int:
    if not isinstance(count, int | np.integer) or count < 1:
        raise SprigError(f"{name} must be a whole number of at least 1, not {count!r}")
    return int(count)
