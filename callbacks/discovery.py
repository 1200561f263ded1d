"""Discovering a picture model's objects, and telling each training step where they are."""

import logging
import zlib
from time import monotonic
from typing import Annotated, Any, ClassVar, cast, override

import torch
from lightning.pytorch import LightningModule, Trainer
from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from sprig.callbacks.clock import progress, time_limit
from sprig.model.pictures.model import PicturesModel
from sprig.model.pictures.sprites import Sighting
from sprig.model.pictures.survey import discover, sight
from sprig.train.callback import StepCallback
from sprig.train.inputs import training_examples
from sprig.train.module import SprigModule
from sprig.train.settings import Share
from sprig.validation import STRICT

log = logging.getLogger(__name__)

LEAST_ROWS = 8
NEW_ROWS, NEW_EVERY = 8, 16  # pictures, and steps


@dataclass(config=STRICT, eq=False)
class Discovery(StepCallback):
    """Searches for sprites when the run is each of the shares `at` through.

    A search reads training pictures of up to `pixels` in all. If the run has a `max_time`, it stops
    after `time_share` of that. Finding the sprites in one more picture costs half a training step,
    so a step uses the pictures of its batch in which they are known, and a few more join them.
    """

    needs: ClassVar[str | None] = "sprites"

    at: tuple[Share, ...] = (0.04, 0.4)
    pixels: PositiveInt = 6_000_000
    time_share: Annotated[float, Field(gt=0, le=1)] = 0.2

    def __post_init__(self) -> None:
        self.searches = 0
        self.sightings: dict[int, list[Sighting]] = {}

    @override
    def before_step(self, trainer: Trainer, run: SprigModule) -> None:
        due = sum(share <= progress(trainer, run) for share in self.at)
        if due <= self.searches:
            return
        model, (height, width) = cast(PicturesModel, run.model), run.model.config.canvas
        image = training_examples(trainer, max(1, self.pixels // (height * width)))[0]
        limit, found = time_limit(trainer), None
        if trainer.is_global_zero:
            seconds = float("inf") if limit is None else self.time_share * limit
            began, found = monotonic(), discover(model, image, run.step_seed(), seconds)
            log.info(
                "Step %d: %d kinds of object, and %d objects in %d pictures (%.0f s)",
                *(run.global_step, len(found[0]), sum(map(len, found[1])), len(found[1])),
                monotonic() - began,
            )
        found = trainer.strategy.broadcast(found)
        assert found is not None
        model.sprites.store(found[0])
        self.searches, self.sightings = due, dict(zip(_keys(image), found[1], strict=False))
        run.scalars["objects/kinds"] = len(found[0])

    @override
    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, *given: Any
    ) -> None:
        super().on_train_batch_start(trainer, pl_module)
        model, batch = cast(PicturesModel, pl_module.model), given[0]
        if not model.sprites.sizes.any():
            return
        keys = _keys(batch["image"])
        new = [row for row, key in enumerate(keys) if key not in self.sightings]
        lacking = LEAST_ROWS - (len(keys) - len(new))
        if new := new[: max(lacking, NEW_ROWS * (trainer.global_step % NEW_EVERY == 0))]:
            found = sight(model, batch["image"][new])
            self.sightings.update(zip((keys[row] for row in new), found, strict=True))
        rows = [row for row, key in enumerate(keys) if key in self.sightings]
        seen = [(nth, *each) for nth, row in enumerate(rows) for each in self.sightings[keys[row]]]
        batch |= {name: batch[name][rows] for name in ("image", "emb", "emb_len")}
        batch["sightings"] = torch.tensor(seen, dtype=torch.long).view(-1, 4)

    @override
    def state_dict(self) -> dict[str, Any]:
        return {"searches": self.searches, "sightings": self.sightings}

    @override
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.searches, self.sightings = state_dict["searches"], state_dict["sightings"]


def _keys(image: Tensor) -> list[int]:
    """By content, since a loader of the user's does not number its pictures."""
    pictures = image.cpu().contiguous().numpy()
    return [zlib.crc32(pixels.data) << 31 ^ zlib.adler32(pixels.data) for pixels in pictures]
