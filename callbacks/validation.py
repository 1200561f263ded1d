"""Scores of the reported weights on held-out data, by the code that `sprig eval` uses."""

from collections.abc import Iterable, Mapping

import torch
from lightning.pytorch import Trainer
from pydantic import NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from sprig.callbacks.ema import reported_model
from sprig.eval.likelihood import batch_bpd
from sprig.eval.scenes.strict import run_strict
from sprig.model.sprig import SprigModel
from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.validation import STRICT

STRICT_CATEGORIES = ("object", "background", "held_out", "relation")


def mean_likelihood(
    model: SprigModel, batches: Iterable[Mapping[str, Tensor]]
) -> tuple[float, float]:
    """Untempered bpd, and the caption gain Δc, as means over the images."""
    bpd, gain = zip(*(batch_bpd(model, batch) for batch in batches), strict=True)
    return float(torch.cat(bpd).mean()), float(torch.cat(gain).mean())


@dataclass(config=STRICT)
class Validation(StepCallback):
    """Before the first step, every `every` steps and after the last, on the first rank.

    The strict judge reads `strict_samples` samples in each category. It knows only generated
    scenes, so set that to 0 for other images.
    """

    every: PositiveInt = 2000
    strict_samples: NonNegativeInt = 16

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        if run.global_step == 0:
            self.after_step(trainer, run)

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if not (trainer.is_global_zero and run.due(self.every)):
            return
        model = reported_model(trainer, run)
        bpd, gain = mean_likelihood(model, run.validation_batches())
        run.scalars.update({"val/bpd": bpd, "val/caption_gain": gain})
        if self.strict_samples and run.global_step:
            for name, result in run_strict(model, STRICT_CATEGORIES, self.strict_samples).items():
                run.scalars[f"strict/{name}"] = result.score
