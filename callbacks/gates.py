"""The milestone gates G1 and G2: can the model overfit at all, and does it read its captions?"""

import logging
from collections.abc import Iterable
from typing import Any

import torch
from lightning.pytorch import Trainer
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from sprig.callbacks.ema import reported_model
from sprig.eval.health import alive_share
from sprig.eval.likelihood import batch_bpd
from sprig.model.sprig import SprigModel
from sprig.train.callback import StepCallback
from sprig.train.inputs import Batch, held_out_batches
from sprig.train.module import SprigModule
from sprig.train.settings import Share
from sprig.validation import STRICT

log = logging.getLogger(__name__)


def mean_likelihood(model: SprigModel, batches: Iterable[Batch]) -> tuple[float, float]:
    """Untempered bpd, and the caption gain Δc, as means over the images."""
    bpd, gain = zip(*(batch_bpd(model, batch) for batch in batches), strict=True)
    return float(torch.cat(bpd).mean()), float(torch.cat(gain).mean())


def _conclude(run: SprigModule, gate: str, passed: bool, figures: str) -> None:
    """A failed gate saves no last checkpoint, so the same command cannot later find it done."""
    run.scalars["gate/passed"] = float(passed)
    if passed:
        log.info("%s PASS: %s", gate, figures)
    else:
        run.failure = f"{gate} FAIL: {figures}"


@dataclass(config=STRICT, eq=False)
class OverfitOne(StepCallback):
    """G1: bpd under `max_bpd`, and the same parse leaves after each of the last `stable_steps`.

    The parses are the raw weights', since an average would hide their wavering.
    """

    max_bpd: float = 1.0
    stable_steps: PositiveInt = 200

    def __post_init__(self) -> None:
        self.leaves: list[tuple[int, ...]] = []
        self.held = self.watched_at = 0

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if run.global_step > trainer.max_steps - self.stable_steps:
            self._watch(trainer, run)
        if run.global_step < trainer.max_steps:
            return
        bpd, _ = mean_likelihood(reported_model(trainer, run), held_out_batches(trainer, run.model))
        run.scalars.update({"gate/bpd": bpd, "gate/stable_steps": self.held})
        figures = (
            f"{bpd:.3f} bpd (under {self.max_bpd:g} wanted); the same {len(self.leaves)} leaves "
            f"for {self.held} of the last {self.stable_steps} steps"
        )
        _conclude(run, "G1", bpd < self.max_bpd and self.held >= self.stable_steps, figures)

    def _watch(self, trainer: Trainer, run: SprigModule) -> None:
        batch = next(held_out_batches(trainer, run.model))
        tree = run.model.map_parse(batch["image"], batch["emb"], batch["emb_len"])[0]
        leaves = sorted(tuple(leaf.rect) for leaf in tree.leaves())
        unbroken = leaves == self.leaves and self.watched_at == run.global_step - 1
        self.held = self.held + 1 if unbroken else 1
        self.leaves, self.watched_at = leaves, run.global_step

    def state_dict(self) -> dict[str, Any]:
        return {"leaves": self.leaves, "held": self.held, "watched_at": self.watched_at}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


@dataclass(config=STRICT, eq=False)
class OverfitHundred(StepCallback):
    """G2: a caption gain Δc above `min_gain`, and over `min_alive` of the texels alive."""

    min_gain: float = 0.0
    min_alive: Share = 0.5

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if run.global_step < trainer.max_steps:
            return
        model, batches = reported_model(trainer, run), list(held_out_batches(trainer, run.model))
        bpd, gain = mean_likelihood(model, batches)
        usages = [model.posterior_usage(b["image"], b["emb"], b["emb_len"]) for b in batches]
        counts = torch.stack(
            [
                usage["texel_usage"] * usage["mean_leaves"] * len(batch["image"])
                for usage, batch in zip(usages, batches, strict=True)
            ]
        ).sum(0)
        alive = alive_share(counts / counts.sum())
        run.scalars.update({"gate/bpd": bpd, "gate/caption_gain": gain, "gate/alive_texels": alive})
        figures = (
            f"caption gain {gain:.4f} bpd (over {self.min_gain:g} wanted); {alive:.0%} of the "
            f"texels alive (over {self.min_alive:.0%} wanted); {bpd:.3f} bpd"
        )
        _conclude(run, "G2", gain > self.min_gain and alive > self.min_alive, figures)
