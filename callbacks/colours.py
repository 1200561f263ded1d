"""Shortens the optimiser's steps in the colours of a texel's sharp components."""

from typing import Any, cast, override

import torch
from lightning.pytorch import Trainer
from pydantic.dataclasses import dataclass

from sprig.model.v01.model import V01Model
from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.train.settings import Share
from sprig.validation import STRICT


@dataclass(config=STRICT, eq=False)
class ColourSteps(StepCallback):
    """Component j's means and couplings keep `shares[j]` of each step.

    Adam moves all weights about equally far. A log-scale has 5 units to go, and a sharp mean must
    stay within 0.005, so no one rate suits both: the means' jitter would keep the scales wide.
    """

    needs = "colour_shares"

    shares: tuple[Share, Share, Share, Share]

    @override
    def start(self, trainer: Trainer, run: SprigModule) -> None:
        self.slowed = cast(V01Model, run.model).colour_shares(self.shares)

    @override
    def on_before_optimizer_step(self, *_: Any) -> None:
        self.before = [parameter.detach().clone() for parameter, _ in self.slowed]

    @override
    @torch.no_grad()
    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        for (parameter, share), before in zip(self.slowed, self.before, strict=True):
            parameter.lerp_(before, 1 - share)
