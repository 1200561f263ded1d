"""Checks on what callers pass to a model. With uint8 pictures, none waits for a GPU."""

import numpy as np
import torch
from torch import Tensor

from sprig.data.given import Given, as_bytes, described, each_picture, fitted
from sprig.errors import SprigError
from sprig.model.config import ModelConfig


def _tensor(name: str, value: object) -> Tensor:
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value.copy())
    if not isinstance(value, Tensor):
        raise SprigError(f"{name} must be a tensor or an array, not {type(value).__name__}")
    return value


def checked_images(config: ModelConfig, image: Given) -> Tensor:
    """uint8 [B, H, W, 3]. Files and PIL images are fitted to the canvas; arrays must fit it."""
    height, width = config.canvas
    if isinstance(image, Tensor | np.ndarray):
        image = as_bytes(image)
        if image.shape[1:3] != config.canvas:
            raise SprigError(
                f"images must be {width}×{height}, not {image.shape[2]}×{image.shape[1]}; "
                "the functions of sprig.tasks resize them"
            )
        if image.shape[3] == 3:
            return image
    pictures = [fitted(each, config.canvas).pixels for each in each_picture(image)]
    return torch.from_numpy(np.stack(pictures))


def checked_captions(
    config: ModelConfig, emb: Tensor, emb_len: Tensor, images: int | None = None
) -> tuple[Tensor, Tensor]:
    """One caption may stand for all the `images`."""
    emb, emb_len = _tensor("emb", emb), _tensor("emb_len", emb_len)
    if not emb.is_floating_point() or emb.ndim != 3 or emb.shape[2] != config.emb_dim:
        raise SprigError(
            f"emb must be float [B, tokens, {config.emb_dim}], the width of {config.encoder}, "
            f"not {described(emb)}"
        )
    if not emb.numel() or emb.shape[1] > config.max_tokens:
        raise SprigError(f"emb must hold 1 to {config.max_tokens} tokens, not {described(emb)}")
    if emb_len.is_floating_point() or emb_len.shape != (len(emb),):
        raise SprigError(f"emb_len must be integers [{len(emb)}], not {described(emb_len)}")
    if emb_len.is_cpu and not 1 <= emb_len.min() <= emb_len.max() <= emb.shape[1]:
        raise SprigError(f"emb_len must be from 1 to {emb.shape[1]}, the number of tokens in emb")
    if images is None or len(emb) == images:
        return emb, emb_len
    if len(emb) != 1:
        raise SprigError(f"there are {images} images but {len(emb)} captions")
    return emb.expand(images, -1, -1), emb_len.expand(images)


def checked_mask(image: Tensor, visible: Tensor) -> Tensor:
    visible = _tensor("visible", visible)
    visible = visible[:, 0] if visible.ndim == 4 and visible.shape[1] == 1 else visible
    if visible.dtype != torch.bool or visible.shape not in (image.shape[:3], image.shape[1:3]):
        raise SprigError(f"visible must be bool {list(image.shape[:3])}, not {described(visible)}")
    return visible.expand(image.shape[:3])


def checked_count(name: str, count: int) -> int:
    if not isinstance(count, int | np.integer) or count < 1:
        raise SprigError(f"{name} must be a whole number of at least 1, not {count!r}")
    return int(count)


def distinct_captions(emb: Tensor, emb_len: Tensor) -> tuple[Tensor, Tensor, Tensor | slice]:
    """The distinct captions, zero past their end; which tokens are real; and each row's caption.

    On a GPU, finding repeats would stall the device, so every row counts as distinct.
    """
    real = torch.arange(emb.shape[1], device=emb.device) < emb_len[:, None]
    emb = emb.where(real[..., None], 0.0)
    if not emb.is_cpu or emb.requires_grad:
        return emb, real, slice(None)
    seen: dict[tuple[int, bytes], int] = {}
    keys = zip(emb_len.tolist(), emb.contiguous().view(torch.uint8).numpy(), strict=True)
    first = [seen.setdefault((n, data.tobytes()), i) for i, (n, data) in enumerate(keys)]
    if len(seen) == len(emb):
        return emb, real, slice(None)
    kept, row = torch.tensor(first).unique(return_inverse=True)
    return emb[kept], real[kept], row
