"""The `Trainer` arguments for this machine or job, or one line on why it cannot be used."""

import logging
import os
import shutil
import subprocess
from typing import Any

import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from sprig.data.workers import cores_each
from sprig.errors import SprigError
from sprig.train.settings import TrainerSettings

log = logging.getLogger(__name__)


def hardware(options: TrainerSettings) -> dict[str, Any]:
    """Also gives this process its threads, and makes a CPU's sums repeatable."""
    accelerator, count = _find_devices(options)
    _use_cores(options.threads, count)
    if accelerator == "cpu":
        # Or threads add up the gradients of a repeated index, such as a caption, in any order.
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    arguments: dict[str, Any] = {
        "accelerator": accelerator,
        "devices": options.devices if isinstance(options.devices, list) else count,
        "plugins": _environment(count, options.num_nodes),
    }
    if options.strategy == "ddp" or (options.strategy == "auto" and count * options.num_nodes > 1):
        # With the search for unused parameters DDP also keeps its first gradient buckets, so the
        # order of its sums is the same after a resume. The ranks keep their buffers equal.
        arguments["strategy"] = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False)
    return arguments


def is_first_rank() -> bool:
    """Known before there is a trainer, by whoever started this process."""
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment().global_rank() == 0
    if _srun_tasks() > 1:
        return os.environ.get("SLURM_PROCID", "0") == "0"
    own = LightningEnvironment()
    return own.local_rank() == own.node_rank() == 0


def requeue_slurm_job() -> None:
    """Each task of a job array has its own SLURM_JOB_ID, but the last shares the array's."""
    job = os.environ.get("SLURM_JOB_ID")
    if "SLURM_ARRAY_JOB_ID" in os.environ:
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    if job is not None:
        command = ["scontrol", "requeue", job]
        done = shutil.which(command[0]) and not subprocess.run(command, check=False).returncode
        log.warning("Requeued job %s" if done else "Could not requeue job %s", job)


def _find_devices(options: TrainerSettings) -> tuple[str, int]:
    gpus = torch.cuda.device_count()
    if options.accelerator in ("gpu", "cuda") and not gpus:
        raise SprigError(
            f"trainer.accelerator={options.accelerator}, but this machine has no CUDA GPU "
            "that torch can use; try trainer.accelerator=cpu"
        )
    on_gpu = options.accelerator != "cpu" and gpus > 0
    if isinstance(options.devices, list):
        count = len(options.devices)
    elif options.devices != "auto":
        count = options.devices
    elif "LOCAL_WORLD_SIZE" in os.environ:
        count = int(os.environ["LOCAL_WORLD_SIZE"])
    elif _srun_tasks() > 1:
        count = max(1, _srun_tasks() // options.num_nodes)
    else:
        count = gpus if on_gpu else 1
    return "cuda" if on_gpu else "cpu", count


def _srun_tasks() -> int:
    """How many copies of this command srun started: none, in a batch script or a shell.

    A batch script has SLURM_NTASKS too, but no step, and Lightning would wait for the others.
    """
    in_step = "SLURM_STEP_ID" in os.environ or "SLURM_STEP_NUM_TASKS" in os.environ
    if not in_step or SLURMEnvironment.job_name() in ("bash", "interactive"):
        return 0
    return int(os.environ.get("SLURM_STEP_NUM_TASKS") or os.environ.get("SLURM_NTASKS") or 1)


def _environment(devices: int, nodes: int) -> list[Any]:
    """Who starts the ranks: torchrun, srun, or Lightning itself."""
    wanted = f"trainer.devices={devices} × trainer.num_nodes={nodes}"
    advice = "set trainer.devices to the number on each node, and trainer.num_nodes"
    by_srun = _srun_tasks() > 1 and not TorchElasticEnvironment.detect()
    launched = _srun_tasks() if by_srun else int(os.environ.get("WORLD_SIZE") or 1)
    if launched > 1 and launched != devices * nodes:
        raise SprigError(f"{launched} processes were launched for {wanted}: {advice}")
    if by_srun:
        given = os.environ.get("SLURM_STEP_NUM_NODES") or os.environ.get("SLURM_NNODES") or nodes
        spread = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")
        if int(given) != nodes or "," in spread:
            raise SprigError(
                f"srun put {launched} tasks on {given} nodes, which is not {wanted}: "
                f"use --ntasks-per-node, and {advice}"
            )
        # Lightning reads the job's figures, and knows no --ntasks; these are the step's.
        step = {"NTASKS": launched, "NTASKS_PER_NODE": devices, "NNODES": nodes}
        os.environ.update({f"SLURM_{name}": str(number) for name, number in step.items()})
        return [SLURMEnvironment(auto_requeue=False)]
    in_slurm = "SLURM_JOB_ID" in os.environ or "SLURM_NTASKS" in os.environ
    if TorchElasticEnvironment.detect() or not in_slurm:
        return []
    if nodes > 1 and "NODE_RANK" not in os.environ:
        raise SprigError(
            f"trainer.num_nodes={nodes}, but this is the job's only process: "
            f"start it with `srun --ntasks-per-node={devices} sprig-train ...`"
        )
    return [LightningEnvironment()]


def _use_cores(threads: int | None, processes: int) -> None:
    """torch alone would count a pair of hyperthreads, such as a small cloud machine's, as one."""
    if threads is None and "OMP_NUM_THREADS" in os.environ:
        return
    threads = threads or cores_each(processes)
    # Lightning leaves the count alone when this is set, and the ranks it starts inherit it.
    os.environ["OMP_NUM_THREADS"] = str(threads)
    torch.set_num_threads(threads)
