"""bpd on a dataset folder, beside lossless WebP."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sprig.data.example import Example
from sprig.data.store.reader import Dataset
from sprig.errors import SprigError
from sprig.eval.batches import Canvas
from sprig.eval.likelihood import captioned_bpd, codec_bpd
from sprig.eval.report import SHOWN, Gallery, figure
from sprig.eval.score import mean

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel


def read_examples(folder: Path, canvas: Canvas, most: int) -> dict[str, list[Example]]:
    """Up to `most` evenly spaced examples of each split; of `train` only if there is no other."""
    dataset = Dataset(folder)
    if dataset.format.canvas != tuple(canvas):
        has, needs = ("{}×{}".format(*sides) for sides in (dataset.format.canvas, canvas))
        raise SprigError(f"{folder} has {has} images, but the model's canvas is {needs}")
    unseen = {name: split for name, split in dataset.splits.items() if name != "train"}
    examples = {}
    for name, split in (unseen or dataset.splits).items():
        positions = np.linspace(0, len(split) - 1, min(most, len(split))).round().astype(int)
        examples[name] = [split.example(position) for position in positions.tolist()]
    return examples


def score_examples(
    model: "SprigModel", splits: Mapping[str, Sequence[Example]]
) -> tuple[dict[str, Any], list[Gallery]]:
    """Rows of bpd by split, and each split's least likely images.

    Captions go through the model's own encoder, so the dataset's may be another.
    """
    rows, galleries = {}, []
    for name, examples in splits.items():
        images = [example.image for example in examples]
        bpd = captioned_bpd(model, images, [example.caption for example in examples])
        webp = codec_bpd(images, "webp")
        busy = np.flatnonzero([example.tier >= 1 for example in examples])
        for label, kept in ((name, np.arange(len(bpd))), (f"{name}_tiers_1_up", busy)):
            if len(kept):
                score = mean(bpd[kept], (0, np.inf))
                row = {"value": score.value, "interval": score.interval and list(score.interval)}
                rows[label] = row | {"n": score.n, "webp": float(webp[kept].mean())}
        worst = np.argsort(-bpd)[:SHOWN]
        figures = [figure([images[at]], examples[at].caption, f"{bpd[at]:.3f} bpd") for at in worst]
        galleries.append(Gallery(f"least likely images of the dataset's {name} split", figures))
    return rows, galleries
