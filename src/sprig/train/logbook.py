"""Where a step's scalars and pictures go: `scalars.jsonl`, PNG files and wandb."""

import json
import math
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from sprig.files import atomic_file
from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule


class Logbook(StepCallback):
    """Writes at most one row a step, on the first rank. `cleanup` ends the wandb run."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup

    def start(self, trainer: Trainer, run: SprigModule) -> None:
        self.dashboard = None
        if not trainer.is_global_zero:
            return
        self.run_dir = run.settings.run_dir
        forget_after(self.run_dir, run.global_step or -1)
        if "disabled" not in (run.settings.logger.mode, os.environ.get("WANDB_MODE")):
            # wandb takes a second to import, and would send its own telemetry even when offline.
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
            from sprig.train.wandb_run import Dashboard

            self.dashboard = self.cleanup.enter_context(Dashboard(run.settings))
        self.after_step(trainer, run)

    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        scalars, pictures, step = run.scalars, run.pictures, run.global_step
        run.scalars, run.pictures = {}, {}
        if not trainer.is_global_zero or not (scalars or pictures):
            return
        for name, picture in pictures.items():
            with atomic_file(self.run_dir / "pictures" / name / f"step-{step:07d}.png") as path:
                picture.save(path, format="PNG")
        if scalars:
            with (self.run_dir / "scalars.jsonl").open("a") as file:
                file.write(_row(step, scalars))
        if self.dashboard is not None:
            self.dashboard.log(step, scalars, pictures)


def read_scalars(run_dir: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (run_dir / "scalars.jsonl").read_text().splitlines()]


def forget_after(run_dir: Path, step: int) -> None:
    """Drop what was logged after `step`, and a torn last row: those steps are about to repeat."""
    with (run_dir / "scalars.jsonl").open("a+b") as file:
        file.seek(0)
        kept = 0
        for line in file:
            if _step_of(line) > step:
                break
            kept += len(line)
        file.truncate(kept)
    for picture in run_dir.glob("pictures/*/step-" + "[0-9]" * 7 + ".png"):
        if int(picture.stem.removeprefix("step-")) > step:
            picture.unlink()


def _step_of(line: bytes) -> float:
    try:
        return json.loads(line)["step"] if line.endswith(b"\n") else math.inf
    except ValueError:
        return math.inf


def _row(step: int, scalars: Mapping[str, float]) -> str:
    """JSON has no NaN, so a value that is not finite is written as null."""
    values = {name: value if math.isfinite(value) else None for name, value in scalars.items()}
    return json.dumps({"step": step, **values}) + "\n"
