"""The `data` section of a run's config. `conf/data/scenes.yaml` explains each key."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from sprig.data.scenes import SPLITS
from sprig.validation import STRICT

SceneCount = Annotated[int, Field(gt=0, le=len(SPLITS["train"]))]


def held_out_count(size: int) -> int:
    """How many of the last images serve for validation, in a dataset that has only one split."""
    return min(512, max(1, size // 10))


class Phase(BaseModel):
    """From step `start` on, tiers 0 to 3 are drawn in the proportions `tiers`."""

    model_config = STRICT

    start: NonNegativeInt
    tiers: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]


class Paraphrases(BaseModel):
    """So many `scenes`, each with a new caption whenever it is drawn."""

    model_config = STRICT

    scenes: SceneCount
    undrawable: Annotated[float, Field(ge=0, lt=1)] = 0.0


class DataSettings(BaseModel):
    model_config = STRICT

    path: Path | None = None
    pool: SceneCount | None = None
    limit: SceneCount | None = None
    paraphrases: Paraphrases | None = None
    scene_seed: NonNegativeInt = 0
    batch_size: Annotated[int, Field(gt=0, le=2**16)]
    workers: Annotated[int, Field(ge=0, le=256)] | Literal["auto"] = "auto"
    curriculum: list[Phase] | None = None
    empty_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    replay: Annotated[float, Field(ge=0, lt=1)] = 0.0
    object_weight: PositiveFloat = 1.0
    validate_on: Literal["val", "train"] = "val"
    val_size: Annotated[int, Field(gt=0, le=len(SPLITS["val"]))] = 512
    val_batch_size: PositiveInt = 32

    @property
    def undrawable(self) -> float:
        return self.paraphrases.undrawable if self.paraphrases else 0.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.path and self.pool:
            raise ValueError("data.path and data.pool both name the training set; give one")
        if self.paraphrases and (self.path or self.pool or self.limit):
            raise ValueError(
                "data.paraphrases makes its own scenes: drop data.path, pool and limit"
            )
        if self.curriculum is not None:
            starts = [phase.start for phase in self.curriculum]
            if starts[:1] != [0] or any(a >= b for a, b in pairwise(starts)):
                raise ValueError("data.curriculum must start at step 0 and go up")
        return self
