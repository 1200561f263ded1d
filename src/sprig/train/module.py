"""The LightningModule. It needs a model and optimiser settings, and nothing else of a run."""

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any, cast, override

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import WeightAveraging
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.trainer.states import TrainerFn
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from PIL import Image
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR
from torchmetrics import MeanMetric

from sprig.errors import SprigError
from sprig.eval.likelihood import batch_bpd
from sprig.model.build import build_model
from sprig.model.checkpoint import FORMAT, RAW, VERSION, upgrade
from sprig.model.sprig import SprigModel
from sprig.train.callback import RunStoppedError, SkippedSteps, find_callback
from sprig.train.inputs import Batch, as_batch, embedded, training_examples
from sprig.train.optim import GuardedAdamW, learning_rate_share
from sprig.train.settings import OptimSettings
from sprig.validation import validated

# Controllers and alarms read means over about this many steps, not one noisy batch.
RECENT_STEPS = 20
# A usage vector needs this many images for each entry, or a texel in use would pass for dead.
IMAGES_PER_ENTRY = 5


def check_precision(trainer: Trainer) -> None:
    """Only the caption networks may leave float32: the sweep would be wrong by whole nats."""
    if trainer.precision not in ("32-true", "bf16-mixed"):
        raise SprigError(f"the precision must be 32-true or bf16-mixed, not {trainer.precision}")


class SprigModule(LightningModule):
    """Trains `model`, a `SprigModel` or the `model.*` keys of a new one. `optim` is `optim.*`.

    A batch is pictures, (pictures, captions), or a dict with `image` and either `caption` or
    `emb` and `emb_len`. A step's metrics are means over its passes and ranks, so that every rank
    takes the same decisions.
    """

    def __init__(
        self, model: SprigModel | Mapping[str, Any], seed: int | None = None, **optim: Any
    ) -> None:
        super().__init__()
        self.model = model if isinstance(model, SprigModel) else build_model(model)
        if not any(parameter.requires_grad for parameter in self.model.parameters()):
            self.model.train().requires_grad_()  # it is as `load_sprig` gave it
        self.seed = torch.initial_seed() if seed is None else seed
        self.optim = validated(OptimSettings, optim, "optim.")
        self.save_hyperparameters(
            {"model": self.model.config.to_dict(), "seed": self.seed} | self.optim.model_dump()
        )
        self.val_bpd, self.val_gain = (MeanMetric(nan_strategy="disable") for _ in range(2))
        self.latest: dict[str, Tensor] = {}
        self.recent: dict[str, Tensor] = {}
        self.finite = torch.tensor(True)
        # What callbacks put here is logged once, at this step. `self.log` would repeat its last
        # value in every row until the epoch ends, and takes no pictures.
        self.scalars: dict[str, float] = {}
        self.pictures: dict[str, Image.Image] = {}
        # Set on every rank, this ends the run once the step is logged, without a checkpoint.
        self.failure: str | None = None
        self.loader_wait = self._idle_since = 0.0
        self.time_share = 0.0  # how far the run is, if `callbacks.clock` says so
        self._passes: list[dict[str, Tensor]] = []
        self._pass_size = 0

    @property
    def optimizer(self) -> GuardedAdamW:
        return cast(GuardedAdamW, self.trainer.optimizers[0])

    @property
    def between_steps(self) -> bool:
        """False while gradients are being accumulated."""
        return not self._passes

    def due(self, every: int) -> bool:
        """True after every `every`th step and after the last."""
        last = self.trainer.should_stop or self.global_step == self.trainer.max_steps
        return last or (every > 0 and self.global_step % every == 0)

    @property
    def logs_now(self) -> bool:
        return self.global_step == 1 or self.due(cast(Any, self.trainer).log_every_n_steps)

    def step_seed(self, rank: int = 0) -> int:
        entropy = (self.seed, self.global_step, rank)
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def flush(self) -> None:
        """Hand `scalars` and `pictures` to the loggers."""
        scalars, pictures, step = self.scalars, self.pictures, self.global_step
        self.scalars, self.pictures = {}, {}
        for logger in self.loggers if self.trainer.is_global_zero else []:
            for name, picture in pictures.items():
                if isinstance(logger, TensorBoardLogger):
                    pixels = np.asarray(picture.convert("RGB"))
                    logger.experiment.add_image(f"pictures/{name}", pixels, step, dataformats="HWC")
                elif hasattr(logger, "log_image"):
                    logger.log_image(f"pictures/{name}", [picture], step=step)
            if scalars:
                logger.log_metrics(scalars, step)

    def stop_if_failed(self) -> None:
        if self.failure is not None:
            self.flush()
            raise RunStoppedError(self.failure)

    @override
    def configure_callbacks(self) -> list[Callback]:
        return [SkippedSteps()]

    @override
    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = GuardedAdamW(self.model.parameter_groups())
        for group in optimizer.param_groups:
            group.update(self.optim.of_group(group["name"], self.model.learning_rates))
        scheduler = LambdaLR(optimizer, self._rate_share)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step", "name": "lr"},
        }

    @override
    def setup(self, stage: str) -> None:
        check_precision(self.trainer)
        if self.trainer.precision == "bf16-mixed":
            self.model.objective = replace(self.model.objective, bf16_networks=True)

    @override
    def on_fit_start(self) -> None:
        self.recent = {name: value.to(self.device) for name, value in self.recent.items()}
        self.failure, self._passes = None, []
        model = self.model
        if wanted := max(model.prepare_images, model.word_examples):
            images, captions = training_examples(self.trainer, wanted)
            if self.trainer.is_global_zero and model.prepare_images:
                model.prepare(images[: model.prepare_images])
            if self.trainer.is_global_zero and model.word_examples:
                model.learn_words(images[: model.word_examples], captions[: model.word_examples])
            model.prepare_images = model.word_examples = 0
        if self.trainer.world_size > 1:
            for tensor in self.model.state_dict().values():
                torch.distributed.broadcast(tensor, 0)

    @override
    def on_train_start(self) -> None:
        self.flush()
        self._idle_since = perf_counter()

    @override
    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Batch:
        return as_batch(batch)

    @override
    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        batch = embedded(self.model, batch)
        self.loader_wait = perf_counter() - self._idle_since
        return batch

    @override
    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        """Random draws in a step depend on the step alone, so a checkpoint needs no RNG state."""
        self.stop_if_failed()
        if self.between_steps:
            seed = self.step_seed(self.global_rank)
            torch.default_generator.manual_seed(seed)
            if self.device.type == "cuda":
                torch.cuda.manual_seed(seed)

    @override
    def training_step(self, batch: Batch) -> Tensor:
        reduce = self._mean_over_ranks if self.trainer.world_size > 1 else None
        with torch.autocast(self.device.type, enabled=False):
            loss, metrics = self.model.loss(batch, reduce)
        self._passes.append({"loss": loss.detach(), **metrics})
        self._pass_size = len(batch["image"])
        return loss

    @override
    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        images = self._pass_size * len(self._passes) * self.trainer.world_size
        metrics, step = self._step_metrics(), self.global_step + 1
        norm, self.finite = self.optimizer.guard(metrics["loss"], self.optim.clip_norm)
        self.latest = metrics | {"grad_norm": norm}
        for name, value in metrics.items():
            old = self.recent[name] if name in self.recent else torch.zeros_like(value)
            window = max(RECENT_STEPS, IMAGES_PER_ENTRY * value.numel() / images)
            new = old.lerp(value, 1 / min(step, window))
            self.recent[name] = torch.where(self.finite, new, old)
        # `step` makes loggers count the steps done, as checkpoints do. Given a float,
        # `self.log` would wait for the GPU while it copies it there.
        plain = {f"schedule/lr_{group['name']}": group["lr"] for group in optimizer.param_groups}
        self.log_dict(
            {f"train/{name}": value for name, value in self.latest.items() if value.ndim == 0}
            | {name: torch.tensor(float(x)) for name, x in (plain | {"step": step}).items()}
        )

    @override
    def on_train_batch_end(self, *_: Any) -> None:
        """Lightning calls this after every callback's hook of the same name."""
        if self.between_steps and self.logs_now:
            self.log("loss", self.latest["loss"].cpu(), prog_bar=True, logger=False)
        if self.between_steps and self.global_step == 1:  # or a first sign of life may take long
            logged = self.trainer.logged_metrics.items()
            self.scalars |= {name: float(value) for name, value in logged if name != "step"}
        self.flush()
        self._idle_since = perf_counter()

    @override
    def on_train_end(self) -> None:
        self.flush()
        self.stop_if_failed()

    @override
    def validation_step(self, batch: Batch) -> None:
        with torch.autocast(self.device.type, enabled=False):
            bpd, gain = batch_bpd(self.model, batch)
        self.val_bpd.update(bpd)
        self.val_gain.update(gain)
        self.log("val/bpd", self.val_bpd, prog_bar=True)
        self.log("val/caption_gain", self.val_gain)

    @override
    def on_validation_epoch_end(self) -> None:
        if self.trainer.state.fn == TrainerFn.FITTING:
            self.log("step", float(self.global_step), reduce_fx="max", sync_dist=True)

    @override
    def on_validation_end(self) -> None:
        self.flush()
        self._idle_since = perf_counter()

    @override
    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        config = self.model.config.to_dict()
        checkpoint.update(format=FORMAT, version=VERSION, model_config=config, recent=self.recent)

    @override
    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        upgrade(checkpoint)
        self.model.prepare_images = self.model.word_examples = 0
        if self._trainer is None or self.trainer.state.fn != TrainerFn.FITTING:
            return
        if RAW in checkpoint and find_callback(self.trainer, WeightAveraging) is None:
            checkpoint["state_dict"] = checkpoint[RAW]
        # Lightning would restore the old rates, and lowering them is how a run is saved from NaNs.
        self.recent, step = checkpoint["recent"], checkpoint["global_step"]
        for state in checkpoint.get("optimizer_states", []):
            for group in state["param_groups"]:
                group.update(self.optim.of_group(group["name"], self.model.learning_rates))
                group.update(initial_lr=group["lr"], lr=group["lr"] * self._rate_share(step))
        checkpoint["lr_schedulers"] = [{"last_epoch": step, "lr_lambdas": []}]

    def _rate_share(self, step: int) -> float:
        optim = self.optim
        schedule = optim.warmup_steps, optim.decay_steps, optim.final_share
        return learning_rate_share(step, *schedule, self.time_share)

    def _mean_over_ranks(self, tensor: Tensor) -> Tensor:
        return self.trainer.strategy.reduce(tensor.detach().clone(), reduce_op="mean")

    def _step_metrics(self) -> dict[str, Tensor]:
        (metrics, *more), self._passes = self._passes, []
        if more:
            metrics = {
                name: sum((other[name] for other in more), first) / (1 + len(more))
                for name, first in metrics.items()
            }
        if self.trainer.world_size == 1:
            return metrics
        flat = self._mean_over_ranks(torch.cat([value.flatten() for value in metrics.values()]))
        pieces = flat.split([value.numel() for value in metrics.values()])
        return {
            name: piece.view_as(metrics[name]) for name, piece in zip(metrics, pieces, strict=True)
        }
