"""What every run does to survive: periodic checkpoints, a clean stop, and a limit on NaNs."""

import logging
import os
import signal
import subprocess
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import Tensor

from sprig.train.callback import RunStoppedError, StepCallback
from sprig.train.module import SprigModule
from sprig.train.run_folder import clear_leftovers
from sprig.train.saving import save_checkpoint

log = logging.getLogger(__name__)

REQUEUE = signal.SIGUSR1


class SkippedSteps(StepCallback):
    """Reports the steps that the optimiser skipped, and stops the run after several in a row.

    A GPU's verdicts are read only when something is logged or saved anyway. Reading them late is
    safe, because a skipped step has changed nothing.
    """

    def __init__(self) -> None:
        self.unread: list[Tensor] = []
        self.total = self.in_a_row = 0

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        self.unread.append(run.finite)
        if run.device.type == "cpu" or run.logs_now or run.due(run.settings.checkpoint.every):
            self.read(run)

    def read(self, run: SprigModule) -> None:
        verdicts = torch.stack(self.unread).tolist() if self.unread else []
        self.unread = []
        for step, finite in enumerate(verdicts, start=run.global_step - len(verdicts) + 1):
            self.in_a_row = 0 if finite else self.in_a_row + 1
            if finite:
                continue
            self.total += 1
            run.scalars["train/skipped_steps"] = self.total
            log.warning("Step %d was skipped: its loss or gradient is not finite", step)
            if self.in_a_row >= run.settings.optim.max_skipped_in_a_row:
                run.failure = (
                    f"stopped at step {step} after {self.in_a_row} non-finite steps in a row; "
                    "they changed no weights, and no checkpoint was touched"
                )
                return

    def state_dict(self) -> dict[str, Any]:
        return {"total": self.total, "in_a_row": self.in_a_row}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.total, self.in_a_row = state_dict["total"], state_dict["in_a_row"]


class Checkpoints(StepCallback):
    """Saves on schedule and on a signal. It runs last, so it saves a step that is wholly done."""

    def __init__(self, skipped: SkippedSteps) -> None:
        self.skipped = skipped
        self.received = 0

    def listen(self, trainer: Trainer) -> None:
        """Take over the signals.

        Lightning's handlers exit 0 without saving, and broadcast from inside the handler, which
        hangs ranks that are out of step. It has no switch for them.
        """
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        for number in (signal.SIGTERM, signal.SIGINT, REQUEUE):
            signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = self.received or number

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        # Not earlier: until the ranks have met, another may still be looking for a checkpoint.
        if trainer.is_global_zero:
            clear_leftovers(run.settings.run_dir, run.global_step)

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        number = self._agreed_signal(trainer, run)
        if number:
            self.skipped.read(run)
        if run.failure is not None:
            raise RunStoppedError(run.failure)
        if run.global_step == trainer.max_steps:
            save_checkpoint(trainer, run)
        elif number:
            path = save_checkpoint(trainer, run)
            if number == REQUEUE and trainer.is_global_zero:
                requeue_slurm_job()
            raise RunStoppedError(
                f"stopped by {signal.Signals(number).name} at step {run.global_step} and saved "
                f"{path}; the same command continues the run",
                status=128 + number,
            )
        # Weights that give NaN may be at fault themselves, so they must not displace good ones.
        elif run.due(run.settings.checkpoint.every) and not self.skipped.in_a_row:
            save_checkpoint(trainer, run)

    def _agreed_signal(self, trainer: Trainer, run: SprigModule) -> int:
        """A signal to any one rank stops them all, at the same step."""
        if trainer.world_size == 1:
            return self.received
        number = torch.tensor(self.received, device=run.device)
        torch.distributed.all_reduce(number, torch.distributed.ReduceOp.MAX)
        return int(number)


def requeue_slurm_job() -> None:
    """Each task of a job array has its own SLURM_JOB_ID, but the last shares the array's."""
    job = os.environ.get("SLURM_JOB_ID")
    if "SLURM_ARRAY_JOB_ID" in os.environ:
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    if job is not None:
        failed = subprocess.run(["scontrol", "requeue", job], check=False).returncode
        log.warning("Could not requeue job %s" if failed else "Requeued job %s", job)
