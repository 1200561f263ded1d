"""Strict scores: the share of plain samples that show exactly what was asked and nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sprig.errors import SprigError
from sprig.eval.judge.verdict import find_fault
from sprig.eval.painters import Painter, model_painter
from sprig.eval.progress import track
from sprig.eval.requests import CATEGORIES, Images, draw_examples

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel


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
