"""Moves a new v0.1 model off its random weights, from which it learns very slowly."""

from typing import Any, cast, override

import torch
from lightning.pytorch import LightningModule, Trainer
from pydantic.dataclasses import dataclass

from sprig.callbacks.resurrection import follow, revive
from sprig.model.v01.model import V01Model
from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.validation import STRICT


@dataclass(config=STRICT, eq=False)
class Priming(StepCallback):
    """Before the first step. It overwrites what it primes, so it is not for trained weights.

    `texels`: each texel starts as a crop of a training image.
    `rules`: children start out like their parent. Under random rules a symbol forgets its
    ancestors within a level or two, so no gradient tells the grammar that distant leaves agree.
    """

    needs = "make_rules_persistent"

    texels: bool = True
    rules: bool = True

    @override
    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, *given: Any
    ) -> None:
        run = cast(SprigModule, pl_module)
        if run.global_step or not run.between_steps:
            return
        model = cast(V01Model, run.model)
        changed = model.make_rules_persistent(*model.encode([""])) if self.rules else []
        if self.texels:
            changed += model.silence_renderer()
            revive(trainer, run, torch.arange(model.n_texels), given[0]["image"], on_objects=False)
        for parameter in changed:
            follow(trainer, run, parameter, slice(None))
