"""Callbacks that the tests add to a run, to make things happen at a chosen step."""

import os
import resource
import time
from dataclasses import dataclass
from pathlib import Path

import torch

from sprig.callbacks.ema import reported_model
from sprig.train.callback import StepCallback
from sprig.train.checkpoints import STEPS_A_VOTE


@dataclass(eq=False)
class Hold(StepCallback):
    """Before `step`, each rank writes its pid to `held-RANK` and waits for the file `go`."""

    step: int
    folder: str

    def before_step(self, trainer, run):
        if run.global_step + 1 == self.step:
            pid = Path(self.folder, f"pid-{trainer.global_rank}")
            pid.write_text(str(os.getpid()))
            pid.rename(pid.with_name(f"held-{trainer.global_rank}"))
            while not Path(self.folder, "go").exists():
                time.sleep(0.01)


@dataclass(eq=False)
class Poison(StepCallback):
    """Makes the loss, or only a gradient, NaN at `steps` on `rank`."""

    steps: list[int]
    part: str = "loss"
    rank: int = 0

    def start(self, trainer, run):
        def factor():
            hit = run.global_step + 1 in self.steps and trainer.global_rank == self.rank
            return torch.nan if hit else 1.0

        def poisoned_loss(*arguments, clean=run.model.loss):
            loss, metrics = clean(*arguments)
            return loss * factor(), metrics

        if self.part == "loss":
            run.model.loss = poisoned_loss
        else:
            run.model.parameter_groups()["tables"][0].register_hook(lambda grad: grad * factor())


@dataclass(eq=False)
class FillDisk(StepCallback):
    """From `step` on, the kernel refuses to let any file grow past `size` bytes."""

    step: int
    size: int

    def before_step(self, trainer, run):
        if run.global_step + 1 == self.step:
            resource.setrlimit(resource.RLIMIT_FSIZE, (self.size, self.size))


@dataclass(eq=False)
class Spy(StepCallback):
    """Each rank saves its batches, and its model and average at the end."""

    folder: str

    def start(self, trainer, run):
        self.batches = []

    def on_train_batch_start(self, trainer, run, batch, index):
        self.batches.append(batch)

    def on_train_end(self, trainer, run):
        seen = {
            "batches": self.batches,
            "model": run.model.state_dict(),
            "ema": reported_model(trainer, run).state_dict(),
        }
        torch.save(seen, Path(self.folder, f"spy-{trainer.global_rank}.pt"))


class VoteAsOnGpus(StepCallback):
    def start(self, trainer, run):
        STEPS_A_VOTE["cpu"] = STEPS_A_VOTE["cuda"]
