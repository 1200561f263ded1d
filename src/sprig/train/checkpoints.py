"""A run's checkpoints: the newest few, the best, and the one that a signal asks for."""

import io
import logging
import signal
import threading
from pathlib import Path
from typing import Any, cast, override

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from sprig.errors import SprigError
from sprig.files import atomic_file
from sprig.model.checkpoint import BEST, checkpoint_path, checkpoints_by_step
from sprig.train.callback import RunStoppedError, SkippedSteps, StepCallback, find_callback
from sprig.train.cluster import requeue_slurm_job
from sprig.train.module import SprigModule
from sprig.train.run_folder import SAVED_ONCE
from sprig.train.settings import RunSettings

log = logging.getLogger(__name__)

REQUEUE = getattr(signal, "SIGUSR1", None)  # Windows has none
SIGNALS = [number for number in (signal.SIGTERM, signal.SIGINT, REQUEUE) if number]
STEPS_A_VOTE = {"cuda": 8}
"""Ranks agree on a signal only so often, as each vote waits for the device."""


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer is atomic only when TMPDIR is on the checkpoint's filesystem."""

    @override
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        # Through memory, because torch.save turns a full disk into an opaque RuntimeError.
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        try:
            with atomic_file(Path(path)) as partial:
                partial.write_bytes(buffer.getbuffer())
        except OSError as error:
            raise SprigError(
                f"cannot write {path}: {error.strerror}; earlier checkpoints are intact, "
                "and the same command continues from the newest"
            ) from error


class BestCheckpoint(ModelCheckpoint):
    """Keeps the lowest validation bpd in `best.ckpt`.

    Its state is the score alone: Lightning's holds paths, and is dropped if the folder has moved.
    """

    def __init__(self, run_dir: Path) -> None:
        super().__init__(run_dir, Path(BEST).stem, "val/bpd", enable_version_counter=False)

    @property
    @override
    def state_key(self) -> str:
        return type(self).__name__

    @override
    def state_dict(self) -> dict[str, Any]:
        return {} if self.best_model_score is None else {"score": self.best_model_score}

    @override
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if Path(path := self.format_checkpoint_name({})).exists():
            self.best_model_path = self.kth_best_model_path = path
            self.best_model_score = self.kth_value = state_dict["score"]
            self.best_k_models = {path: state_dict["score"]}


class RunCheckpoints(StepCallback):
    """Saves on schedule, on a signal and at the end, so that a resume is bit for bit.

    `ModelCheckpoint` saves before a step is logged and validated, so a resume would lose those.
    This comes first among the callbacks, and saves a step when the next is about to begin.
    """

    def __init__(self, settings: RunSettings, data_identity: str | None) -> None:
        self.settings, self.data_identity = settings, data_identity
        self.received = self.saved_at = 0

    def listen(self, trainer: Trainer) -> None:
        """Take over the signals.

        Lightning's handlers exit 0 without saving, and broadcast from inside the handler, which
        hangs ranks that are out of step. Its own vote waits for the GPU at every step. It has no
        switch for either.
        """
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
        for number in SIGNALS if threading.current_thread() is threading.main_thread() else []:
            signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        if number == self.received == signal.SIGINT:
            raise RunStoppedError("stopped at once by a second Ctrl-C", 128 + number)
        self.received = self.received or number

    @override
    def start(self, trainer: Trainer, run: SprigModule) -> None:
        self.saved_at, run_dir = run.global_step, self.settings.run_dir
        # Not earlier: until the ranks have met, another may still be looking for a checkpoint.
        if trainer.is_global_zero:
            for step, path in checkpoints_by_step(run_dir).items():
                if step > run.global_step:
                    path.replace(path.with_suffix(".damaged"))

    @override
    def before_step(self, trainer: Trainer, run: SprigModule) -> None:
        if number := self._agreed_signal(trainer, run):
            saved = f" and saved {path}" if (path := self._save(trainer, run)) else ""
            if number == REQUEUE and trainer.is_global_zero:
                requeue_slurm_job()
            raise RunStoppedError(
                f"stopped by {signal.Signals(number).name} at step {run.global_step}{saved}; "
                "the same command continues the run",
                status=128 + number,
            )
        if run.global_step % self.settings.checkpoint.every == 0:
            self._save(trainer, run, only_sound=True)

    @override
    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        # Lightning logs and validates a last step only when it is told to stop.
        trainer.should_stop |= run.global_step == trainer.max_steps

    @override
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer, cast(SprigModule, pl_module))

    @override
    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["settings"] = self.settings.model_dump(mode="json")
        checkpoint.update(data_identity=self.data_identity, finished=trainer.should_stop)

    @override
    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """Count batches as at the end of the saved step, in passes of today's size.

        Lightning resumes its schedules of logs and validations exactly from no other moment.
        """
        loop, passes = checkpoint["loops"]["fit_loop"], trainer.accumulate_grad_batches
        saved_passes = checkpoint["settings"]["trainer"]["accumulate_grad_batches"]
        progress = loop["epoch_loop.batch_progress"]
        for count in (progress["total"], progress["current"]):
            done = count["processed"] // saved_passes * passes
            count.update(ready=done, started=done, processed=done, completed=done - 1)
        progress["is_last_batch"] = False
        loop["epoch_loop.state_dict"]["_batches_that_stepped"] = checkpoint["global_step"] - 1

    def _save(self, trainer: Trainer, run: SprigModule, only_sound: bool = False) -> Path | None:
        """Every rank calls this; the first writes, and only then removes the oldest."""
        skipped = find_callback(trainer, SkippedSteps)
        assert skipped is not None
        skipped.read(run)
        run.flush()
        run.stop_if_failed()
        # Weights that give NaN may be at fault themselves, so they must not displace good ones.
        if run.global_step == self.saved_at or (only_sound and skipped.in_a_row):
            return None
        run_dir, self.saved_at = self.settings.run_dir, run.global_step
        trainer.save_checkpoint(path := checkpoint_path(run_dir, run.global_step), False)
        if trainer.is_global_zero:
            (run_dir / SAVED_ONCE).touch()
            for _, old in sorted(checkpoints_by_step(run_dir).items())[
                : -self.settings.checkpoint.keep
            ]:
                old.unlink()
        return path

    def _agreed_signal(self, trainer: Trainer, run: SprigModule) -> int:
        """A signal to any one rank stops them all, at the same step."""
        if trainer.world_size == 1:
            return self.received
        if run.global_step % STEPS_A_VOTE.get(run.device.type, 1):
            return 0
        number = torch.tensor(self.received, device=run.device)
        torch.distributed.all_reduce(number, torch.distributed.ReduceOp.MAX)
        return int(number)
