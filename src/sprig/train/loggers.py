"""Two Lightning loggers: the run folder's own files, and a wandb that never holds a run up."""

import json
import logging
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any, override

from lightning.fabric.loggers.logger import rank_zero_experiment
from lightning.pytorch.loggers import Logger, WandbLogger
from lightning.pytorch.loggers.logger import DummyLogger
from lightning.pytorch.utilities import rank_zero_only
from PIL import Image

from sprig.files import atomic_file, errors_named
from sprig.train.records import SCALARS, whole_rows

log = logging.getLogger(__name__)

WANDB_PATIENCE = 30
"""Seconds that wandb may take to connect, and to upload at the end."""


class RunFolderLogger(Logger):
    """`scalars.jsonl`, with one row a step, and `pictures/`.

    Unlike Lightning's file loggers it continues one file after a resume, with each step once.
    """

    def __init__(self, run_dir: Path) -> None:
        super().__init__()
        self._run_dir, self._path = run_dir, run_dir / SCALARS
        self._row: dict[str, Any] = {}
        self._row_start = self._end = 0

    @property
    @override
    def name(self) -> str:
        return ""

    @property
    @override
    def version(self) -> str:
        return ""

    @property
    @override
    def save_dir(self) -> str:
        return str(self._run_dir)

    @override
    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are in config.yaml."""

    def forget_after(self, step: int) -> None:
        """Drop what was logged after `step`, and a torn last row: those steps are to repeat."""
        self._path.touch()
        for row, length in whole_rows(self._path):
            if row["step"] > step:
                break
            self._row, self._row_start, self._end = row, self._end, self._end + length
        os.truncate(self._path, self._end)
        for picture in self._run_dir.glob("pictures/*/step-" + "[0-9]" * 7 + ".png"):
            if int(picture.stem.removeprefix("step-")) > step:
                picture.unlink()

    @override
    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """More values for the last row's step join that row. JSON has no NaN, so that is null."""
        if not self._row or step not in (None, self._row["step"]):
            self._row, self._row_start = {"step": step or 0}, self._end
        numbers = {name: float(value) for name, value in metrics.items() if name != "step"}
        self._row |= {name: x if math.isfinite(x) else None for name, x in numbers.items()}
        line = json.dumps(self._row).encode() + b"\n"
        with errors_named(self._path, self._path), self._path.open("r+b") as file:
            file.seek(self._row_start)
            file.write(line)
            self._end = file.truncate()

    @rank_zero_only
    def log_image(self, key: str, images: list[Image.Image], step: int) -> None:
        with atomic_file(self._run_dir / key / f"step-{step:07d}.png") as path:
            images[0].save(path, format="PNG")


class Wandb(WandbLogger):
    """Online for a logged-in user and otherwise offline, under one id for every resume.

    It never prompts and never waits long. If wandb fails, training goes on: the run folder has
    everything that it would have got.
    """

    def __init__(self, run_dir: Path, mode: str = "auto", **options: Any) -> None:
        defaults: dict[str, Any] = {"name": run_dir.resolve().name, "save_dir": run_dir}
        super().__init__(**defaults | options)
        self._id_file, self._may_be_online = run_dir / "wandb-id", mode == "auto"
        self._row_file, self._row, self._failed = run_dir / "wandb-step", -1, False

    @property
    @override
    @rank_zero_experiment
    def experiment(self) -> Any:
        if self._experiment is None and not self._failed:
            # wandb would send its own telemetry even when offline.
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
            with self._or_give_up():
                self._start()
        return DummyLogger().experiment if self._failed else self._experiment

    @override
    def log_hyperparams(self, params: Any) -> None:
        with self._or_give_up():
            super().log_hyperparams(params)

    @override
    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """An offline run would number its rows from 0 again, on top of the earlier ones."""
        with self._or_give_up():
            run = self.experiment
            self._row = max(self._row + 1, step or 0)
            with atomic_file(self._row_file) as partial:
                partial.write_text(str(self._row))
            at = {} if step is None else {"trainer/global_step": step}
            run.log({**metrics, **at}, step=self._row, commit=True)

    @override
    def log_image(self, key: str, images: list[Any], step: int | None = None, **more: Any) -> None:
        with self._or_give_up():
            super().log_image(key, images, step, **more)

    @override
    def log_table(self, *table: Any, **more: Any) -> None:
        """A table waits in wandb's own data folder, which a read-only home may not allow."""
        from wandb.sdk.artifacts.staging import get_staging_dir

        try:
            get_staging_dir()
        except OSError as error:
            log.warning("wandb gets no table: %s", error)
            return
        with self._or_give_up():
            super().log_table(*table, **more)

    @override
    def finalize(self, status: str) -> None:
        if self._experiment is not None and not self._failed:
            with self._or_give_up():
                super().finalize(status)
                self._experiment.finish(exit_code=int(status != "success"))
        if self._failed:
            # Now, or its hook at exit prints a traceback. It exits if its service has failed.
            with self._or_give_up(SystemExit):
                import wandb

                wandb.teardown()

    def _start(self) -> None:
        import wandb

        if not self._id_file.exists():
            with atomic_file(self._id_file) as partial:
                partial.write_text(token_hex(6))
        self._wandb_init["id"] = self._wandb_init["id"] or self._id_file.read_text().strip()
        if self._row_file.exists():
            self._row = int(self._row_file.read_text())
        self._wandb_init.pop("anonymous", None)  # Lightning always passes it, and wandb then warns
        given = self._wandb_init.get("settings", {})
        settings = {"silent": True, "console": "off", "finish_timeout_raises": True}
        settings |= {"init_timeout": WANDB_PATIENCE, "finish_timeout": WANDB_PATIENCE}
        wanted = self._may_be_online and os.environ.get("WANDB_MODE", "online") == "online"
        try:
            if wanted and not self._offline and wandb.login(prompt=False, verify=False):
                self._wandb_init.update(mode="online", settings=settings | given)
                log.info("wandb: %s", super().experiment.url)
                self._row = max(self._row, super().experiment.starting_step - 1)
                return
        except wandb.Error as error:
            log.warning("wandb cannot log online (%s); logging offline", error)
            wandb.teardown()
        # Offline means no traffic at all, and the system monitor asks clouds about the host.
        settings["x_disable_stats"] = True
        self._wandb_init.update(mode="offline", settings=settings | given)
        _ = super().experiment
        log.info("wandb: offline")

    @contextmanager
    def _or_give_up(self, *more: type[BaseException]) -> Iterator[None]:
        import wandb
        from wandb.sdk.mailbox import HandleAbandonedError, MailboxClosedError

        failures: tuple[type[BaseException], ...]
        failures = wandb.Error, OSError, HandleAbandonedError, MailboxClosedError, *more
        try:
            yield
        except failures as error:
            if not self._failed:
                log.warning(
                    "wandb has failed (%s); going on without it. `wandb sync %s/wandb/*run-*` "
                    "uploads what it has",
                    error,
                    self.save_dir,
                )
            self._failed = True
