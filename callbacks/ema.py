"""An exponential moving average of the weights, for evaluation and export."""

from copy import deepcopy
from typing import Any, cast

import torch
from lightning.pytorch import LightningModule, Trainer
from pydantic.dataclasses import dataclass

from sprig.model.sprig import SprigModel
from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.train.optim import update_average
from sprig.train.settings import Beta
from sprig.validation import STRICT


@dataclass(config=STRICT)
class Ema(StepCallback):
    """Keeps a second model. Only parameters are averaged, never τ or η."""

    decay: Beta = 0.9999

    def __post_init__(self) -> None:
        self.restored: dict[str, torch.Tensor] = {}

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        self.model = deepcopy(run.model).eval().requires_grad_(False)
        self.model.load_state_dict(self.restored, strict=False)
        self.restored = {}
        self.average = list(self.model.parameters())
        self.weights = list(run.model.parameters())

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        update_average(self.average, self.weights, run.global_step, self.decay)

    def average_of(self, parameter: torch.Tensor) -> torch.Tensor:
        pairs = zip(self.average, self.weights, strict=True)
        return next(average for average, weight in pairs if weight is parameter)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["ema"] = {name: value.data for name, value in self.model.named_parameters()}

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.restored = checkpoint.get("ema", {})


def find_ema(trainer: Trainer) -> Ema | None:
    callbacks = cast(Any, trainer).callbacks
    return next((callback for callback in callbacks if isinstance(callback, Ema)), None)


def reported_model(trainer: Trainer, run: SprigModule) -> SprigModel:
    """The model that `load_sprig` would give now: the average if there is one."""
    ema = find_ema(trainer)
    if ema is None:
        return deepcopy(run.model).eval()
    for ours, theirs in zip(ema.model.buffers(), run.model.buffers(), strict=True):
        ours.copy_(theirs)
    return ema.model
