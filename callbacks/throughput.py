"""Speed, time lost to the loader, and memory."""

from time import perf_counter
from typing import Any, cast, override

import psutil
import torch
from lightning.pytorch import LightningModule, Trainer

from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule

GIB = 2**30


class Throughput(StepCallback):
    """Means since the last logged step, by the wall clock, validation and checkpoints included.

    Lightning's `ThroughputMonitor` waits for the GPU at every step, and cannot see the loader's
    wait: fetching, caption encoding and the copy to the device. On a GPU some of that overlaps
    with work that is still queued.
    """

    @override
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._open_window(trainer)

    @override
    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, *given: Any
    ) -> None:
        self.waited += cast(SprigModule, pl_module).loader_wait
        self.images += len(given[0]["image"]) * trainer.world_size

    @override
    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if not run.logs_now:
            return
        seconds = perf_counter() - self.opened
        run.log("speed/steps_per_s", (run.global_step - self.first_step) / seconds)
        run.log("speed/images_per_s", self.images / seconds)
        run.log("speed/loader_wait_share", self.waited / seconds)
        run.log("memory/host_gib", psutil.Process().memory_info().rss / GIB)
        if run.device.type == "cuda":
            run.log("memory/gpu_peak_gib", torch.cuda.max_memory_allocated(run.device) / GIB)
        self._open_window(trainer)

    def _open_window(self, trainer: Trainer) -> None:
        self.opened, self.first_step = perf_counter(), trainer.global_step
        self.waited, self.images = 0.0, 0
