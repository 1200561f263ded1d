"""The base of SPRIG's callbacks, and the one that every run has."""

import logging
from typing import TYPE_CHECKING, Any, ClassVar, cast, override

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

if TYPE_CHECKING:
    from sprig.train.module import SprigModule

log = logging.getLogger(__name__)


class RunStoppedError(Exception):
    """Ends the run with a message and an exit status. Every rank raises it at the same step."""

    def __init__(self, reason: str, status: int = 1) -> None:
        super().__init__(reason)
        self.status = status


def find_callback[Kind](trainer: Trainer, kind: type[Kind]) -> Kind | None:
    return next((each for each in cast(Any, trainer).callbacks if isinstance(each, kind)), None)


class StepCallback(Callback):
    """A callback whose hooks come once for each optimiser step.

    Lightning's come once for each batch, which is more often when gradients are accumulated.
    """

    needs: ClassVar[str | None] = None
    """An attribute of the model. `sprig-train` leaves the callback out for a model without it."""

    def start(self, trainer: Trainer, run: "SprigModule") -> None:
        """On the device, with any checkpoint restored, and before the first validation."""

    def before_step(self, trainer: Trainer, run: "SprigModule") -> None:
        """With the next batch loaded. What changes here is saved only once that step is done."""

    def after_step(self, trainer: Trainer, run: "SprigModule") -> None:
        """After each optimiser step; `run.global_step` steps are done."""

    _started = False

    @override
    def on_sanity_check_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.start(trainer, cast("SprigModule", pl_module))
        self._started = True

    @override
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._started:
            self.start(trainer, cast("SprigModule", pl_module))
        self._started = False

    @override
    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        if (run := cast("SprigModule", pl_module)).between_steps:
            self.before_step(trainer, run)

    @override
    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        if (run := cast("SprigModule", pl_module)).between_steps:
            self.after_step(trainer, run)


class SkippedSteps(StepCallback):
    """Reports the steps that the optimiser skipped, and stops the run after several in a row.

    A GPU's verdicts are read only when something is logged or saved anyway. Reading them late is
    safe, because a skipped step has changed nothing.
    """

    def __init__(self) -> None:
        self.unread: list[Tensor] = []
        self.total = self.in_a_row = 0

    @override
    def after_step(self, trainer: Trainer, run: "SprigModule") -> None:
        self.unread.append(run.finite)
        if run.device.type == "cpu" or run.logs_now:
            self.read(run)

    def read(self, run: "SprigModule") -> None:
        verdicts = torch.stack(self.unread).tolist() if self.unread else []
        self.unread = []
        for step, finite in enumerate(verdicts, start=run.global_step - len(verdicts) + 1):
            self.in_a_row = 0 if finite else self.in_a_row + 1
            if finite:
                continue
            self.total += 1
            run.scalars["train/skipped_steps"] = self.total
            log.warning("Step %d was skipped: its loss or gradient is not finite", step)
            if self.in_a_row >= run.optim.max_skipped_in_a_row:
                run.failure = (
                    f"stopped at step {step} after {self.in_a_row} non-finite steps in a row; "
                    "they changed no weights, and no checkpoint was touched"
                )
                return

    @override
    def state_dict(self) -> dict[str, Any]:
        return {"total": self.total, "in_a_row": self.in_a_row}

    @override
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.total, self.in_a_row = state_dict["total"], state_dict["in_a_row"]
