"""Speed, time lost to the loader, and memory."""

from time import perf_counter

import psutil
import torch
from lightning.pytorch import Trainer
from pydantic.dataclasses import dataclass

from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.validation import STRICT

GIB = 2**30


@dataclass(config=STRICT)
class Throughput(StepCallback):
    """Means since the last logged step, by the wall clock, callbacks and checkpoints included.

    The loader's wait is the time between steps: fetching, caption encoding and the copy to the
    device. On a GPU some of it overlaps with work that is still queued.
    """

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        self._open_window(run)

    def before_step(self, trainer: Trainer, run: SprigModule) -> None:
        self.waited += run.loader_wait

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if not run.logs_now:
            return
        seconds = perf_counter() - self.opened
        rate = (run.global_step - self.first_step) / seconds
        run.scalars["speed/steps_per_s"] = rate
        run.scalars["speed/images_per_s"] = rate * run.data.settings.batch_size
        run.scalars["speed/loader_wait_share"] = self.waited / seconds
        run.scalars["memory/host_gib"] = psutil.Process().memory_info().rss / GIB
        if run.device.type == "cuda":
            run.scalars["memory/gpu_peak_gib"] = torch.cuda.max_memory_allocated(run.device) / GIB
        self._open_window(run)

    def _open_window(self, run: SprigModule) -> None:
        self.opened, self.first_step, self.waited = perf_counter(), run.global_step, 0.0
