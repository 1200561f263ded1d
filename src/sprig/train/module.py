"""The LightningModule: one call of `training_step` is one optimiser step."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from time import perf_counter
from typing import Any, cast

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.strategies import ParallelStrategy
from PIL import Image
from torch import Tensor

from sprig.data.datamodule import SprigDataModule
from sprig.model.checkpoint import FORMAT, VERSION
from sprig.model.sprig import SprigModel
from sprig.train.optim import GuardedAdamW, learning_rate_share
from sprig.train.settings import RunSettings

# Controllers and alarms read means over about this many steps, not one noisy batch.
RECENT_STEPS = 20


class SprigModule(LightningModule):
    """Trains `model`, and holds what the callbacks share.

    All of a step's metrics are means over the ranks, so every rank takes the same decisions.
    """

    def __init__(self, model: SprigModel, data: SprigDataModule, settings: RunSettings) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model = model
        self.data = data
        self.settings = settings
        self.latest: dict[str, Tensor] = {}
        self.recent: dict[str, Tensor] = {}
        self.finite = torch.tensor(True)
        # Callbacks put a step's scalars and pictures here, and the logbook takes them out.
        self.scalars: dict[str, float] = {}
        self.pictures: dict[str, Image.Image] = {}
        # Set on every rank, this ends the run once the step is logged, without a checkpoint.
        self.failure: str | None = None

    def due(self, every: int) -> bool:
        """True after every `every`th step and after the last."""
        return self.global_step % every == 0 or self.global_step == self.trainer.max_steps

    @property
    def logs_now(self) -> bool:
        return self.global_step == 1 or self.due(self.settings.trainer.log_every_n_steps)

    @property
    def optimizer(self) -> GuardedAdamW:
        return cast(GuardedAdamW, self.trainer.optimizers[0])

    def step_seed(self, rank: int = 0) -> int:
        entropy = (self.settings.seed, self.global_step, rank)
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def validation_batches(self) -> Iterator[dict[str, Tensor]]:
        for batch in self.data.val_batches():
            yield {key: value.to(self.device) for key, value in batch.items()}

    def configure_optimizers(self) -> GuardedAdamW:
        return GuardedAdamW(self.model.parameter_groups())

    def on_fit_start(self) -> None:
        self.recent = {name: value.to(self.device) for name, value in self.recent.items()}
        if self.trainer.world_size > 1:
            # Only the first rank has run `prepare`, and DDP shares only its parameters.
            for buffer in self.model.buffers():
                torch.distributed.broadcast(buffer, 0)

    def on_train_start(self) -> None:
        self.idle_since = perf_counter()

    def on_train_batch_end(self, *_: Any) -> None:
        """Lightning calls this after every callback's hook of the same name."""
        self.idle_since = perf_counter()

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        self.loader_wait = perf_counter() - self.idle_since
        return batch

    def training_step(self, batch: dict[str, Tensor]) -> None:
        self._seed_step()
        self._schedule_optimizer()
        self.optimizer.zero_grad()
        metrics = self._mean_over_ranks(self._accumulate_gradients(batch))
        norm, self.finite = self.optimizer.guard(metrics["loss"], self.settings.optim.clip_norm)
        # Lightning counts steps through its wrapper. A skipped step counts: its batch is spent.
        cast(torch.optim.Optimizer, self.optimizers()).step()
        self.latest = metrics | {"grad_norm": norm}
        self._update_recent(metrics)
        if self.logs_now:
            self._record_step()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(
            format=FORMAT,
            version=VERSION,
            model_config=self.model.config.to_dict(),
            settings=self.settings.model_dump(mode="json"),
            recent=self.recent,
        )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.recent = checkpoint["recent"]

    def _seed_step(self) -> None:
        """Random draws in a step depend on the step alone, so a checkpoint needs no RNG state."""
        seed = self.step_seed(self.global_rank)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _schedule_optimizer(self) -> None:
        optim = self.settings.optim
        share = optim.lr_scale * learning_rate_share(
            self.global_step, optim.warmup_steps, optim.decay_steps, optim.final_share
        )
        peaks = {"tables": optim.lr_tables, "networks": optim.lr_networks}
        for group in self.optimizer.param_groups:
            group.update(
                lr=share * peaks[group["name"]], betas=optim.betas, weight_decay=optim.weight_decay
            )

    def _accumulate_gradients(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Forward and backward over equal parts of the batch; returns the parts' mean metrics."""
        count = self.settings.trainer.accumulate_grad_batches
        strategy = self.trainer.strategy
        shared = self.trainer.world_size > 1
        totals: dict[str, Tensor] = {}
        for index in range(count):
            part = {key: value.chunk(count)[index] for key, value in batch.items()}
            hold = shared and index < count - 1
            with cast(ParallelStrategy, strategy).block_backward_sync() if hold else nullcontext():
                loss, metrics = self.model.loss(part, self._reduce if shared else None)
                self.manual_backward(loss / count)
            for name, value in {"loss": loss.detach(), **metrics}.items():
                totals[name] = totals[name] + value if index else value
        return totals if count == 1 else {name: total / count for name, total in totals.items()}

    def _reduce(self, tensor: Tensor) -> Tensor:
        return self.trainer.strategy.reduce(tensor.detach().clone(), reduce_op="mean")

    def _mean_over_ranks(self, metrics: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.trainer.world_size == 1:
            return metrics
        flat = self._reduce(torch.cat([value.flatten() for value in metrics.values()]))
        pieces = flat.split([value.numel() for value in metrics.values()])
        return {
            name: piece.view_as(metrics[name]) for name, piece in zip(metrics, pieces, strict=True)
        }

    def _update_recent(self, metrics: Mapping[str, Tensor]) -> None:
        weight = 1 / min(self.global_step, RECENT_STEPS)
        for name, value in metrics.items():
            old = self.recent[name] if name in self.recent else torch.zeros_like(value)
            self.recent[name] = torch.where(self.finite, old.lerp(value, weight), old)

    def _record_step(self) -> None:
        for name, value in self.latest.items():
            if value.ndim == 0:
                self.scalars[f"train/{name}"] = float(value)
        for group in self.optimizer.param_groups:
            self.scalars[f"schedule/lr_{group['name']}"] = group["lr"]
