"""The validated settings of a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    BaseModel,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from sprig.validation import STRICT

Share = Annotated[float, Field(ge=0, le=1)]
Beta = Annotated[float, Field(ge=0, lt=1)]


class Section(BaseModel):
    model_config = STRICT


class OptimSettings(Section):
    """The defaults are `SprigModule`'s, and suit a small model. A run's are in `conf/`."""

    lr_tables: NonNegativeFloat | None = 3e-3  # None: the model's own, like the next
    lr_networks: NonNegativeFloat | None = 1e-3
    lr_scale: PositiveFloat = 1.0
    betas: tuple[Beta, Beta] = (0.9, 0.95)
    eps: PositiveFloat = 1e-8
    weight_decay: NonNegativeFloat = 0.0
    clip_norm: PositiveFloat | None = 1.0
    warmup_steps: NonNegativeInt = 20
    decay_steps: PositiveInt | None = None
    final_share: Share = 0.1
    max_skipped_in_a_row: PositiveInt = 5

    def of_group(self, name: str, own: tuple[float, float]) -> dict[str, Any]:
        """AdamW's settings for a group of parameters, at the peak rate."""
        given, rate = (self.lr_tables, own[0]) if name == "tables" else (self.lr_networks, own[1])
        rate = self.lr_scale * (rate if given is None else given)
        return {"lr": rate, "betas": self.betas, "eps": self.eps, "weight_decay": self.weight_decay}


class TrainerSettings(BaseModel, extra="allow"):
    """Every key but `threads` goes to Lightning's `Trainer`. These are the ones that we read."""

    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    devices: PositiveInt | Annotated[list[NonNegativeInt], Field(min_length=1)] | Literal["auto"]
    num_nodes: PositiveInt
    strategy: str | dict[str, Any]
    threads: PositiveInt | None
    max_steps: PositiveInt | Literal[-1]
    max_time: str | dict[str, NonNegativeFloat] | None = None
    accumulate_grad_batches: PositiveInt
    log_every_n_steps: PositiveInt


class CheckpointSettings(Section):
    every: PositiveInt
    keep: PositiveInt


class RunSettings(Section):
    """The sections that are plain dicts are checked by the code that they configure."""

    name: str
    run_dir: Path
    init_from: Path | None
    frozen: list[str] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    model: dict[str, Any] | None = None
    data: dict[str, Any]
    objective: dict[str, Any]
    optim: OptimSettings
    trainer: TrainerSettings
    checkpoint: CheckpointSettings
    logger: dict[str, Any] | None = None
    callbacks: dict[str, dict[str, Any] | None] = {}

    @field_validator("run_dir", "init_from", mode="before")
    @classmethod
    def _named(cls, path: Any) -> Any:
        """An unset shell variable must not come to mean the current folder."""
        if path == "":
            raise ValueError("the path is empty")
        return path


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each dotted key that changed."""
    before, after = flatten(old), flatten(new)
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: (was, now) for key, (was, now) in pairs.items() if was != now}


def described(changes: Mapping[str, tuple[Any, Any]]) -> str:
    return "; ".join(f"{key}: {was} -> {now}" for key, (was, now) in changes.items())


def settings_yaml(settings: RunSettings) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
