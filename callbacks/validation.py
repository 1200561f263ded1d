"""When a run validates, and the strict scores of a model of generated scenes."""

from typing import Any, cast, override

from lightning.pytorch import Callback, LightningModule, Trainer
from pydantic import NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass

from sprig.eval.scenes.strict import run_strict
from sprig.train.inputs import shows_scenes
from sprig.train.module import SprigModule
from sprig.validation import STRICT

STRICT_CATEGORIES = ("object", "background", "held_out", "relation")


@dataclass(config=STRICT, eq=False)
class Validation(Callback):
    """Has Lightning validate before the first step, every `every` steps and after the last.

    On generated scenes the judge also reads `strict_samples` samples in each category.
    `first_batches` cuts short the validation before the first step; None leaves it whole.
    """

    every: PositiveInt = 2000
    strict_samples: NonNegativeInt = 16
    first_batches: PositiveInt | None = None

    def trainer_arguments(self, passes: int) -> dict[str, Any]:
        """Lightning counts batches, of which a step has `passes`."""
        interval = self.every * passes
        return {
            "val_check_interval": interval,
            "num_sanity_val_steps": self.first_batches or -1,
            "limit_val_batches": 1.0,
        }

    @override
    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        """Here the average has been swapped in, whatever the callbacks' order."""
        run, n = cast(SprigModule, pl_module), self.strict_samples
        if batch_idx == 0 and n and run.global_step and shows_scenes(trainer):
            for name, result in run_strict(run.model, STRICT_CATEGORIES, n).items():
                run.log(f"strict/{name}", result.score, batch_size=1)

    @override
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Lightning logs nothing of its sanity check, which is where a learning curve begins."""
        if trainer.sanity_checking:
            scores = {name: float(value) for name, value in trainer.callback_metrics.items()}
            scores.pop("step")
            cast(SprigModule, pl_module).scalars |= scores
