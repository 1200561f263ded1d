"""Writing checkpoints so that a kill or a full disk never harms an earlier one."""

import io
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from sprig.errors import SprigError
from sprig.files import atomic_file
from sprig.model.checkpoint import checkpoint_path, list_checkpoints
from sprig.train.module import SprigModule


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer is atomic only when TMPDIR is on the checkpoint's filesystem."""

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


def save_checkpoint(trainer: Trainer, run: SprigModule) -> Path:
    """Every rank calls this; the first writes, and only then removes the oldest."""
    path = checkpoint_path(run.settings.run_dir, run.global_step)
    trainer.save_checkpoint(path, weights_only=False)
    if trainer.is_global_zero:
        for old in list_checkpoints(run.settings.run_dir)[run.settings.checkpoint.keep :]:
            old.unlink()
    return path
