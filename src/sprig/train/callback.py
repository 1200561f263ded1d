"""The base of SPRIG's callbacks, and building them from the config."""

import logging
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, cast

from lightning.pytorch import Callback, LightningModule, Trainer

from sprig.errors import SprigError
from sprig.train.module import SprigModule
from sprig.validation import validated

log = logging.getLogger(__name__)


class RunStoppedError(Exception):
    """Ends the run with a message and an exit status. Every rank raises it at the same step."""

    def __init__(self, reason: str, status: int = 1) -> None:
        super().__init__(reason)
        self.status = status


class StepCallback(Callback):
    """A Lightning callback with short, typed hooks. They run in the order of the config."""

    def check(self, run: SprigModule) -> None:
        """Before any long work: raise `SprigError` if this callback cannot serve the run."""

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        """Once per process, on the device, with any checkpoint restored."""

    def before_step(self, trainer: Trainer, run: SprigModule) -> None:
        """With the next batch loaded. What changes here is saved only once that step is done."""

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        """After each optimiser step; `run.global_step` steps are done."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.start(trainer, cast(SprigModule, pl_module))

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        self.before_step(trainer, cast(SprigModule, pl_module))

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        self.after_step(trainer, cast(SprigModule, pl_module))


class V01Callback(StepCallback):
    """Steers or watches what only a v0.1 model has, and is left out for any other."""


def build_callbacks(
    config: Mapping[str, Mapping[str, Any] | None], run: SprigModule
) -> list[Callback]:
    """One callback for each entry that is not null."""
    callbacks = []
    for name, entry in config.items():
        if entry is None:
            continue
        options = dict(entry)
        if "_target_" not in options:
            raise SprigError(f"unknown config key callbacks.{name}: a new one needs a _target_")
        target = str(options.pop("_target_"))
        try:
            kind = resolve_name(target)
        except (ImportError, AttributeError, ValueError) as error:
            raise SprigError(f"callbacks.{name}: cannot import {target}: {error}") from error
        if not (isinstance(kind, type) and issubclass(kind, Callback)):
            raise SprigError(f"callbacks.{name}: {target} is not a Lightning callback")
        callback = validated(kind, options, f"callbacks.{name}.")
        if isinstance(callback, V01Callback) and run.model.config.kind != "v0.1":
            log.info("callbacks.%s is left out: it is for v0.1 models", name)
            continue
        if isinstance(callback, StepCallback):
            callback.check(run)
        callbacks.append(callback)
    return callbacks
