"""Schedules that follow `trainer.max_time`."""

from typing import override

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Timer

from sprig.train.callback import StepCallback, find_callback
from sprig.train.module import SprigModule


def time_limit(trainer: Trainer) -> float | None:
    """`trainer.max_time` in seconds."""
    timer = find_callback(trainer, Timer)
    left = timer.time_remaining() if timer else None
    return None if timer is None or left is None else left + timer.time_elapsed()


def progress(trainer: Trainer, run: SprigModule) -> float:
    """How far the run is, from 0 to 1, by whichever limit is nearer."""
    steps = trainer.estimated_stepping_batches
    return max(run.time_share, run.global_step / steps if steps > 0 else 0)


class Clock(StepCallback):
    """The learning rate decays over `max_time`, if given, unless `max_steps` comes sooner."""

    @override
    def before_step(self, trainer: Trainer, run: SprigModule) -> None:
        timer, limit = find_callback(trainer, Timer), time_limit(trainer)
        if timer and limit:
            run.time_share = trainer.strategy.broadcast(timer.time_elapsed() / limit)
            run.time_share = progress(trainer, run)
