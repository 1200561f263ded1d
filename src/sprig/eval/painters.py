"""Sources of pictures for prompts: a model, and the controls that stand in for one."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sprig.eval.requests import Example, Images

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

Painter = Callable[[Sequence[Example], int], Images]
"""Prompts and a seed to one picture per prompt, u8 [B, H, W, 3]."""

CHUNK = 64


def model_painter(model: "SprigModel", *, ignore_prompt: bool = False) -> Painter:
    """One plain sample per prompt. With `ignore_prompt`, the model sees the empty caption."""

    def paint(examples: Sequence[Example], seed: int) -> Images:
        captions = ["" if ignore_prompt else example.request.caption for example in examples]
        rng, images = np.random.default_rng(seed), []
        for start in range(0, len(captions), CHUNK):
            emb, emb_len = model.encode(captions[start : start + CHUNK])
            seed_struct, seed_material = rng.integers(2**31, size=2).tolist()
            images.append(model.sample(emb, emb_len, seed_struct, seed_material, 1)[0].cpu())
        return np.concatenate(images)

    return paint


def real_scenes(examples: Sequence[Example], seed: int) -> Images:
    return np.stack([example.image for example in examples])


def shuffled_scenes(examples: Sequence[Example], seed: int) -> Images:
    """Perfect drawing with no reading: each prompt gets a real scene of the same kind."""
    return np.random.default_rng(seed).permutation(real_scenes(examples, seed))
