"""Strict scores: the share of plain samples that show exactly what was asked and nothing else."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from sprig.errors import SprigError
from sprig.eval.batches import CHUNK, Images, sample_rows
from sprig.eval.progress import track
from sprig.eval.scenes.judge.verdict import find_fault
from sprig.eval.scenes.prompts import CATEGORIES, Example, draw_examples
from sprig.viz.grid import image_grid

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

Painter = Callable[[Sequence[Example], int], Images]
"""Prompts and a seed to one picture per prompt, u8 [B, H, W, 3]."""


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


@dataclass(frozen=True)
class Trial:
    """One prompt, its picture, and why that fails (None if it passes)."""

    caption: str
    image: Images
    fault: str | None


@dataclass(frozen=True)
class CategoryResult:
    trials: list[Trial]

    @property
    def failures(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.fault]

    @property
    def score(self) -> float:
        return (len(self.trials) - len(self.failures)) / len(self.trials)


def judge_painter(
    paint: Painter, name: str, n: int, seed: int, canvas: tuple[int, int]
) -> CategoryResult:
    examples = draw_examples(name, n, seed, canvas)
    # Categories must not share a sampling seed, or they would all meet the same draws.
    images = paint(examples, seed * len(CATEGORIES) + list(CATEGORIES).index(name))
    pairs = zip((example.request for example in examples), images, strict=True)
    return CategoryResult([Trial(ask.caption, got, find_fault(got, ask)) for ask, got in pairs])


def judge_categories(
    paint: Painter, n: int, seed: int, canvas: tuple[int, int], names: Iterable[str] = CATEGORIES
) -> dict[str, CategoryResult]:
    fitting = [name for name in names if CATEGORIES[name].fits(canvas)]
    return {name: judge_painter(paint, name, n, seed, canvas) for name in track(fitting, "judging")}


def run_strict(
    model: "SprigModel", categories: Iterable[str] = CATEGORIES, n: int = 32, seed: int = 0
) -> dict[str, CategoryResult]:
    """Judge one sample for each of `n` prompts per category. Leaves out what the canvas lacks."""
    names = list(categories)
    if unknown := sorted(set(names) - set(CATEGORIES)):
        raise SprigError(f"unknown strict category {unknown[0]!r}; use {', '.join(CATEGORIES)}")
    if n < 1:
        raise SprigError(f"a strict score needs at least one prompt, not {n}")
    return judge_categories(model_painter(model), n, seed, model.config.canvas, names)


def failure_sheet(results: Mapping[str, CategoryResult], each: int = 4) -> Image.Image | None:
    """Up to `each` failures per category, with prompt and fault. None if nothing failed."""
    failures = [trial for result in results.values() for trial in result.failures[:each]]
    if not failures:
        return None
    labels = [f"[{trial.fault}] {trial.caption}" for trial in failures]
    return image_grid([trial.image for trial in failures], 8, labels, scale=3)
