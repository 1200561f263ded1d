"""Clusters, containers and Windows, each played by what a process sees there."""

import multiprocessing
import os
import subprocess
import sys

import joblib
import pytest
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment

from sprig import SprigError
from sprig.data.datamodule import SprigDataModule
from sprig.data.workers import cores_each
from sprig.model.checkpoint import checkpoints_by_step
from sprig.train import cluster
from tests.train.nodes import free_port

BATCH_SCRIPT = {"JOB_ID": 7, "JOB_NAME": "job", "NNODES": 1, "PROCID": 0, "LOCALID": 0, "NODEID": 0}


def srun(tasks, **more):
    return BATCH_SCRIPT | {"NTASKS": tasks, "STEP_ID": 0, "STEP_NUM_TASKS": tasks} | more


def variables(job):
    return {f"SLURM_{name}": str(value) for name, value in job.items()}


@pytest.fixture
def within(monkeypatch):
    return lambda job: monkeypatch.setattr(os, "environ", os.environ | variables(job))


@pytest.mark.parametrize(
    ("job", "launcher"),
    [
        (srun(1), LightningEnvironment),
        (srun(4), SLURMEnvironment),
        (srun(4, NTASKS_PER_NODE=8), SLURMEnvironment),
        (srun(4, JOB_NAME="bash"), LightningEnvironment),
        (BATCH_SCRIPT | {"NTASKS": 4}, LightningEnvironment),
        (BATCH_SCRIPT | {"NTASKS": 4, "NTASKS_PER_NODE": 4}, LightningEnvironment),
    ],
)
def test_four_devices_get_four_ranks(within, job, launcher):
    within(job)
    [environment] = cluster._environment(4, 1)
    assert type(environment) is launcher
    environment.validate_settings(4, 1)


@pytest.mark.parametrize(
    ("job", "devices", "nodes", "cause"),
    [
        (srun(4), 1, 1, "4 processes were launched"),
        (srun(2, NNODES=2), 4, 2, "2 processes were launched"),
        (srun(4, NNODES=2), 4, 1, "on 2 nodes"),
        (srun(4, NNODES=2, STEP_TASKS_PER_NODE="3,1"), 2, 2, "--ntasks-per-node"),
        (BATCH_SCRIPT | {"NTASKS": 8, "NNODES": 2}, 4, 2, "srun --ntasks-per-node=4"),
    ],
)
def test_a_job_that_would_hang_or_train_alone_is_refused(within, job, devices, nodes, cause):
    within(job)
    with pytest.raises(SprigError, match=cause):
        cluster._environment(devices, nodes)


def test_ntasks_alone_trains_on_every_task(run):
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    brief = ["trainer.devices=2", "trainer.max_steps=2", "callbacks.grids=null", run.spy()]
    jobs = [variables(srun(2, PROCID=rank, LOCALID=rank)) | meeting for rank in (0, 1)]
    ended = [run.wait(task) for task in [run.start(*brief, env=job) for job in jobs]]
    assert [task.status for task in ended] == [0, 0], ended
    assert [len(run.spied(rank)["batches"][0]["image"]) for rank in (0, 1)] == [2, 2]
    assert max(checkpoints_by_step(run.dir)) == 2


@pytest.mark.parametrize(
    ("job", "cores"),
    [
        ({}, 16),
        (srun(4, CPUS_PER_TASK=3), 3),
        (srun(1, CPUS_PER_TASK=8), 2),
        (srun(4, CPUS_ON_NODE=8), 2),
        (BATCH_SCRIPT | {"NTASKS": 4, "CPUS_PER_TASK": 3}, 3),
    ],
)
def test_four_ranks_share_the_jobs_cores_and_not_the_nodes(within, monkeypatch, job, cores):
    within(job)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    assert cores_each(4) == cores


def test_batches_come_through_no_shared_memory():
    settings = {"batch_size": 4, "workers": 2, "object_weight": 2}
    data = SprigDataModule(settings, canvas=(128, 128), encoder="synthetic-8", emb_dim=8)
    assert not any(tensor.is_shared() for tensor in next(data.batches()).values())


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=200)
    assert (done.returncode, done.stderr.decode()) == (0, "")


@pytest.mark.skipif(multiprocessing.get_start_method() == "spawn", reason="needs a main guard")
def test_a_script_that_holds_workers_ends():
    python(
        "from sprig.data.datamodule import SprigDataModule as Data\n"
        "data = Data({'batch_size': 64, 'workers': 2}, canvas=(64, 64), encoder='synthetic-8', "
        "emb_dim=8)\n"
        "held = data.batches()\n"
        "next(held)"
    )


def test_training_needs_nothing_that_windows_lacks(tmp_path):
    """Libraries load first, as they have their own code for each system."""
    python(
        "import os, signal, sys, filelock, joblib, lightning, numba, psutil, torch._dynamo\n"
        "sys.modules.update(fcntl=None, resource=None, pwd=None)\n"
        "for name in ('SIGUSR1', 'SIGHUP', 'SIGKILL', 'pthread_sigmask', 'sigtimedwait'):\n"
        "    delattr(signal, name)\n"
        "del os.fork, os.chown, os.geteuid, os.killpg\n"
        "from sprig.train.main import main\n"
        f"main(['+experiment=tiny', 'trainer.max_steps=1', 'run_dir={tmp_path}'])"
    )
    assert list(checkpoints_by_step(tmp_path)) == [1]
