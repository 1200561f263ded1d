"""Contact sheets of a model's samples, parses and failures."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from sprig.eval.bank import PROMPT_BANK
from sprig.eval.painters import sample_rows
from sprig.eval.parses import parse_images
from sprig.eval.requests import Images
from sprig.eval.strict import CategoryResult
from sprig.viz.grid import image_grid
from sprig.viz.overlay import parse_overlay

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel


def bank_sheet(model: "SprigModel", n: int = 4, seed: int = 0) -> Image.Image:
    """`n` samples of each prompt of the bank, four prompts to a row."""
    strips = [image_grid(row, n, scale=2) for row in sample_rows(model, PROMPT_BANK, n, seed)]
    return image_grid(strips, 4, PROMPT_BANK)


def parse_sheet(
    model: "SprigModel", images: Sequence[Images], captions: Sequence[str]
) -> Image.Image:
    """Each picture [H, W, 3] under its best parse."""
    trees = parse_images(model, images, captions)
    overlays = [parse_overlay(*pair, scale=3) for pair in zip(images, trees, strict=True)]
    return image_grid(overlays, 8, captions)


def failure_sheet(results: Mapping[str, CategoryResult], each: int = 4) -> Image.Image | None:
    """Up to `each` failures per category, with prompt and fault. None if nothing failed."""
    failures = [trial for result in results.values() for trial in result.failures[:each]]
    if not failures:
        return None
    labels = [f"[{trial.fault}] {trial.caption}" for trial in failures]
    return image_grid([trial.image for trial in failures], 8, labels, scale=3)
