"""Noise for training captions, so that words the model has never met count for nothing."""

import torch
from torch import Tensor

HALF_VARIANCE = 0.5**0.5


def with_noise_tokens(emb: Tensor, emb_len: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Put up to `most` random vectors before each caption and before its end token; blur them all.

    Half of the captions stay as they are. [B, L, D] and [B] -> [B, L + 2 · most, D] and [B].
    """
    count, length, _ = emb.shape
    device = emb.device
    real = (torch.arange(length, device=device) < emb_len[:, None])[..., None]
    mean = emb.where(real, 0.0).sum((0, 1)) / real.sum()
    centred = (emb - mean).where(real, 0.0).flatten(0, 1)
    spread = (centred.square().sum(0) / real.sum()).sqrt()

    chosen = torch.rand(count, 1, device=device) < 0.5
    before, after = torch.randint(most + 1, (2, count, 1), device=device) * chosen
    place, last = torch.arange(length + 2 * most, device=device) - before, emb_len[:, None] - 1
    is_noise = (place < 0) | ((place >= last) & (place < last + after))
    kept = emb.take_along_dim(place.clamp(min=0).minimum(last)[..., None], 1)
    # Like an unknown word, a noise token is a little like every known one, and partly like none.
    blend = torch.randn(*place.shape, len(centred), device=device) @ centred / real.sum().sqrt()
    tokens = (mean + HALF_VARIANCE * blend).where(is_noise[..., None], kept)
    blur = torch.rand(count, 1, device=device) * chosen + HALF_VARIANCE * is_noise
    noise = blur[..., None] * spread * torch.randn_like(tokens)
    return tokens + noise, emb_len + (before + after)[:, 0]
