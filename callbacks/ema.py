"""An exponential moving average of the weights, for validation, pictures and export."""

from typing import Any, cast, override

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import WeightAveraging
from pydantic import validate_call

from sprig.model.sprig import SprigModel
from sprig.train.callback import StepCallback, find_callback
from sprig.train.module import SprigModule
from sprig.train.optim import update_average
from sprig.train.settings import Beta


class Ema(StepCallback, WeightAveraging):
    """Lightning swaps the average in to validate, and saves it. Ours are three promises.

    The decay warms up, so a short run's average is not its first weights. Buffers such as τ are
    the model's own and never averaged. An update does not make the host wait for the GPU.
    """

    @validate_call
    def __init__(self, decay: Beta = 0.9999) -> None:
        super().__init__(use_buffers=False)
        self.decay = decay

    @property
    def model(self) -> SprigModel:
        return cast(Any, self._average_model).module.model

    @override
    def start(self, trainer: Trainer, run: SprigModule) -> None:
        self.average = list(self.model.eval().requires_grad_(False).parameters())
        self.weights = list(run.model.parameters())
        if run.global_step == 0:  # the copy is older than the model's own fit
            self.model.load_state_dict(run.model.state_dict())
        for ours, theirs in zip(self.model.buffers(), run.model.buffers(), strict=True):
            ours.data = theirs.data

    @override
    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        update_average(self.average, self.weights, run.global_step, self.decay)

    @override
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Later callbacks may still save the raw weights, or draw with the average."""

    @override
    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_end(trainer, pl_module)

    def average_of(self, parameter: torch.Tensor) -> torch.Tensor:
        pairs = zip(self.average, self.weights, strict=True)
        return next(average for average, weight in pairs if weight is parameter)


def reported_model(trainer: Trainer, run: SprigModule) -> SprigModel:
    """The model that `load_sprig` would give now. In validation it is `run.model`."""
    ema = find_callback(trainer, Ema)
    return run.model if ema is None or trainer.validating else ema.model
