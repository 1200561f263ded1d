"""A Lightning trainer for the hardware that was asked for, or one line on why there is none."""

import logging
import os
import warnings

import numba
import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy

from sprig.errors import SprigError
from sprig.train.saving import AtomicCheckpointIO
from sprig.train.settings import RunSettings, TrainerSettings


def build_trainer(settings: RunSettings) -> Trainer:
    options = settings.trainer
    accelerator, count = _find_devices(options)
    _use_cores(options.threads, count)
    if accelerator == "cpu":
        # Or threads add up the gradients of a repeated index, such as a caption, in any order.
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    _quieten_lightning()
    shared = count * options.num_nodes > 1 or options.strategy == "ddp"
    # With the search for unused parameters DDP also keeps its first gradient buckets, so the
    # order of its sums is the same after a resume. The ranks keep their buffers equal themselves.
    ddp = {"find_unused_parameters": True, "broadcast_buffers": False}
    try:
        trainer = Trainer(
            accelerator=accelerator,
            devices=options.devices if isinstance(options.devices, list) else count,
            num_nodes=options.num_nodes,
            strategy=DDPStrategy(**ddp) if shared else "auto",  # type: ignore[arg-type]
            max_steps=options.max_steps,
            max_epochs=-1,
            plugins=[AtomicCheckpointIO()],
            default_root_dir=settings.run_dir,
            # Validation, logs, checkpoints and progress are callbacks, in an order that we fix.
            limit_val_batches=0,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
        )
        if isinstance(trainer.strategy, DDPStrategy) and trainer.strategy.cluster_environment:
            trainer.strategy.cluster_environment.validate_settings(count, options.num_nodes)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise SprigError(f"trainer: {' '.join(str(error).split())}") from error
    if not shared and (launched := _launched_processes()) > 1:
        raise SprigError(
            f"{launched} processes were launched for one device: "
            "set trainer.devices to the number per node, and trainer.num_nodes"
        )
    return trainer


def _find_devices(options: TrainerSettings) -> tuple[str, int]:
    gpus = torch.cuda.device_count()
    if options.accelerator in ("gpu", "cuda") and not gpus:
        raise SprigError(
            f"trainer.accelerator={options.accelerator}, but this machine has no CUDA GPU "
            "that torch can use; try trainer.accelerator=cpu"
        )
    on_gpu = options.accelerator != "cpu" and gpus > 0
    if options.devices == "auto":
        count = gpus if on_gpu else int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    else:
        count = len(options.devices) if isinstance(options.devices, list) else options.devices
    return "cuda" if on_gpu else "cpu", count


def _launched_processes() -> int:
    """How many processes torchrun or srun started."""
    return int(os.environ.get("WORLD_SIZE") or os.environ.get("SLURM_STEP_NUM_TASKS") or 1)


def _use_cores(threads: int | None, processes: int) -> None:
    """Every core that the process may use, shared among the ranks of this machine.

    torch alone would count a pair of hyperthreads, such as a small cloud machine's, as one core.
    """
    if threads is None and "OMP_NUM_THREADS" in os.environ:
        return
    threads = threads or max(1, numba.config.NUMBA_DEFAULT_NUM_THREADS // processes)
    # Lightning leaves the count alone when this is set, and the ranks it starts inherit it.
    os.environ["OMP_NUM_THREADS"] = str(threads)
    torch.set_num_threads(threads)


def _quieten_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # Advice on workers and epochs, which an endless loader indexed by step does not need.
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", "You have overridden `on_after_batch_transfer`")
    warnings.filterwarnings("ignore", r"`isinstance\(treespec, LeafSpec\)` is deprecated")
    # Its replacement is missing from the oldest torch that we support.
    warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
