"""A progress bar on a terminal, and plain lines in a log file."""

import logging
import sys

from lightning.pytorch import LightningModule, Trainer
from pydantic.dataclasses import dataclass
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.validation import STRICT

log = logging.getLogger(__name__)

SHOWN = {
    "train/loss": "loss {:.4f}",
    "val/bpd": "val bpd {:.3f}",
    "speed/images_per_s": "{:,.1f} images/s",
}


@dataclass(config=STRICT)
class ProgressBar(StepCallback):
    """Shows what the callbacks before it have measured, so it comes last."""

    def __post_init__(self) -> None:
        self.bar: Progress | None = None

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        if trainer.is_global_zero and sys.stdout.isatty():
            self.bar = Progress(
                BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
            )
            self.task = self.bar.add_task("", total=trainer.max_steps, completed=run.global_step)
            self.bar.start()
        self.after_step(trainer, run)

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        shown = [form.format(run.scalars[key]) for key, form in SHOWN.items() if key in run.scalars]
        text = ", ".join(shown)
        if text and (self.bar is None or "val/bpd" in run.scalars):
            log.info("step %d/%d: %s", run.global_step, trainer.max_steps, text)
        if self.bar is not None:
            self.bar.update(self.task, completed=run.global_step, description=text or None)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.bar is not None:
            self.bar.stop()

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self.on_train_end(trainer, pl_module)
