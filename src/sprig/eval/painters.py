"""Sources of pictures for prompts: a model, and the controls that stand in for one."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from sprig.eval.batches import CHUNK
from sprig.eval.progress import chunks
from sprig.eval.requests import Example, Images

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

Painter = Callable[[Sequence[Example], int], Images]
"""Prompts and a seed to one picture per prompt, u8 [B, H, W, 3]."""


def sample_rows(model: "SprigModel", captions: Sequence[str], n: int, seed: int) -> Images:
    """`n` plain samples of each caption, u8 [B, n, H, W, 3]."""
    rng, rows = np.random.default_rng(seed), []
    for part in chunks(len(captions), max(CHUNK // n, 1), "sampling"):
        emb, emb_len = model.encode(list(captions[part]))
        seed_struct, seed_material = rng.integers(2**31, size=2).tolist()
        images, _ = model.sample(emb, emb_len, seed_struct, seed_material, n)
        rows.append(images.cpu().unflatten(0, (-1, n)).numpy())
    return np.concatenate(rows)


def model_painter(model: "SprigModel", *, ignore_prompt: bool = False) -> Painter:
    """One plain sample per prompt. With `ignore_prompt`, the model sees the empty caption."""

    def paint(examples: Sequence[Example], seed: int) -> Images:
        captions = ["" if ignore_prompt else example.request.caption for example in examples]
        # A caption that repeats in equal runs goes through the networks once a run.
        run = math.gcd(CHUNK, *(len(list(same)) for _, same in groupby(captions)))
        return np.concatenate(list(sample_rows(model, captions[::run], run, seed)))

    return paint


def real_scenes(examples: Sequence[Example], seed: int) -> Images:
    return np.stack([example.image for example in examples])


def shuffled_scenes(examples: Sequence[Example], seed: int) -> Images:
    """Perfect drawing with no reading: each prompt gets the real scene of another."""
    cycle = np.random.default_rng(seed).permutation(len(examples))
    return real_scenes(examples, seed)[np.roll(cycle, 1)[cycle.argsort()]]
