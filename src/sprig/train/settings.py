"""The validated settings of a run. Their defaults are in `conf/`."""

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
    lr_tables: NonNegativeFloat
    lr_networks: NonNegativeFloat
    lr_scale: PositiveFloat
    betas: tuple[Beta, Beta]
    weight_decay: NonNegativeFloat
    clip_norm: PositiveFloat | None
    warmup_steps: NonNegativeInt
    decay_steps: PositiveInt | None
    final_share: Share
    max_skipped_in_a_row: PositiveInt


class ObjectiveSettings(Section):
    texel_hinge: NonNegativeFloat
    symbol_hinge: NonNegativeFloat
    bf16_networks: bool


class TrainerSettings(Section):
    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    devices: PositiveInt | Annotated[list[NonNegativeInt], Field(min_length=1)] | Literal["auto"]
    num_nodes: PositiveInt
    strategy: Literal["auto", "ddp"]
    threads: PositiveInt | None
    max_steps: PositiveInt
    accumulate_grad_batches: PositiveInt
    log_every_n_steps: PositiveInt


class CheckpointSettings(Section):
    every: PositiveInt
    keep: PositiveInt


class LoggerSettings(Section):
    mode: Literal["auto", "offline", "disabled"]
    project: str
    entity: str | None


class RunSettings(Section):
    """`model`, `data` and each callback are checked by the code that they configure."""

    name: str
    run_dir: Path
    init_from: Path | None
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    model: dict[str, Any] | None = None
    data: dict[str, Any]
    objective: ObjectiveSettings
    optim: OptimSettings
    trainer: TrainerSettings
    checkpoint: CheckpointSettings
    logger: LoggerSettings
    callbacks: dict[str, dict[str, Any] | None]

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


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """For each dotted key whose value changed, "key: old -> new"."""
    before, after = flatten(old), flatten(new)
    return {
        key: f"{key}: {before.get(key)} -> {after.get(key)}"
        for key in before | after
        if before.get(key) != after.get(key)
    }


def settings_yaml(settings: RunSettings) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
