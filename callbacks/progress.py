"""A progress bar on a terminal, and plain lines in a log file."""

import logging
import sys
from typing import override

from lightning.pytorch import LightningModule, Trainer, callbacks
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule

log = logging.getLogger(__name__)

SHOWN = {"train/loss": "loss {:.4f}", "speed/images_per_s": "{:,.1f} images/s"}


class ProgressBar(StepCallback, callbacks.ProgressBar):
    """Lightning's bars count an epoch's batches, and fill a cluster's log with control codes.

    This counts the run's steps. It shows what the callbacks before it have logged.
    """

    def __init__(self) -> None:
        super().__init__()
        self.bar: Progress | None = None
        self.enabled = True

    @override
    def disable(self) -> None:
        self.enabled = False

    @override
    def enable(self) -> None:
        self.enabled = True

    @override
    def start(self, trainer: Trainer, run: SprigModule) -> None:
        if self.enabled and sys.stdout.isatty():
            self.bar = Progress(
                BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
            )
            total = trainer.max_steps if trainer.max_steps > 0 else None
            self.task = self.bar.add_task("", total=total, completed=run.global_step)
            self.bar.start()

    @override
    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        logged = trainer.callback_metrics if run.logs_now else {}
        text = ", ".join(form.format(logged[key]) for key, form in SHOWN.items() if key in logged)
        if self.bar is not None:
            self.bar.update(self.task, completed=run.global_step, description=text or None)
        elif text:
            self._line(trainer, text)

    @override
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._line(trainer, f"val bpd {trainer.callback_metrics['val/bpd']:.3f}")

    @override
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.bar is not None:
            self.bar.stop()

    @override
    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self.on_train_end(trainer, pl_module)

    def _line(self, trainer: Trainer, text: str) -> None:
        if self.enabled:
            total = f"/{trainer.max_steps}" if trainer.max_steps > 0 else ""
            log.info("step %d%s: %s", trainer.global_step, total, text)
