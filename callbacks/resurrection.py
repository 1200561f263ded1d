"""Gives each dead texel a crop of a training image to start again from."""

import logging
from typing import Any, cast

import torch
from lightning.pytorch import LightningModule, Trainer
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor, nn

from sprig.callbacks.ema import Ema
from sprig.data.example import Example
from sprig.data.objects import random_crops
from sprig.eval.health import ALIVE
from sprig.model.v01.model import V01Model
from sprig.train.callback import StepCallback, find_callback
from sprig.train.inputs import own_data
from sprig.train.module import SprigModule
from sprig.train.settings import Share
from sprig.validation import STRICT

log = logging.getLogger(__name__)


@dataclass(config=STRICT, eq=False)
class Resurrection(StepCallback):
    """Every `every` steps before step `until`. `on_objects` centres the crops on objects.

    A texel is dead when its recent usage is `below` this fraction of an even share. It is revived
    at the start of a step, so that no checkpoint holds a texel that has never been trained.
    """

    needs = "revive_texels"

    every: PositiveInt = 2000
    until: PositiveInt = 180_000
    below: Share = ALIVE
    on_objects: bool = False

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, *given: Any
    ) -> None:
        self.batch = given[0]
        super().on_train_batch_start(trainer, pl_module, *given)

    def before_step(self, trainer: Trainer, run: SprigModule) -> None:
        step = run.global_step
        if step == 0 or step % self.every or step >= self.until:
            return
        dead = (run.recent["texel_usage"] <= self.below / run.model.n_texels).nonzero().flatten()
        run.scalars["health/revived_texels"] = len(dead)
        if len(dead):
            revive(trainer, run, dead, self.batch["image"], self.on_objects)
            log.info("Revived %d texels after step %d", len(dead), step)


def revive(
    trainer: Trainer, run: SprigModule, ids: Tensor, images: Tensor, on_objects: bool
) -> None:
    """The crops come from the run's data, or from `images` if its loader is not ours."""
    model, seed = cast(V01Model, run.model), run.step_seed()
    if data := own_data(trainer):
        crops = data.crops(len(ids), model.config.leaf, seed, on_objects)
    else:
        examples = [Example(image, {}, "") for image in images.cpu().numpy()]
        crops = torch.from_numpy(random_crops(examples, len(ids), model.config.leaf, seed))
    generator = torch.Generator().manual_seed(seed)
    for parameter in model.revive_texels(ids, crops.to(run.device), *model.encode([""]), generator):
        follow(trainer, run, parameter, ids)


@torch.no_grad()
def follow(
    trainer: Trainer, run: SprigModule, parameter: nn.Parameter, rows: Tensor | slice
) -> None:
    """The other ranks and the average take the new `rows`, and Adam forgets the old ones."""
    if trainer.world_size > 1:
        # Every rank drew the same crops, but two GPUs need not round alike.
        torch.distributed.broadcast(parameter.detach(), 0)
    for moment in run.optimizer.state.get(parameter, {}).values():
        if moment.ndim:
            moment[rows] = 0
    if (ema := find_callback(trainer, Ema)) is not None:
        ema.average_of(parameter)[rows] = parameter[rows]
