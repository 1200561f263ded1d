"""Two gloo ranks on loopback, started as SLURM would."""

import socket


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def start_nodes(run, *overrides, env=None):
    """Two SLURM nodes of one task each."""
    job = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": free_port(),
        "SLURM_JOB_ID": "4242",
        "SLURM_JOB_NAME": "sprig",
        "SLURM_STEP_ID": "0",
        "SLURM_NTASKS": "2",
        "SLURM_NNODES": "2",
        "SLURM_NTASKS_PER_NODE": "1",
        "SLURM_LOCALID": "0",
    }
    tasks = [job | {"SLURM_PROCID": rank, "SLURM_NODEID": rank} | (env or {}) for rank in "01"]
    return [run.start("trainer.num_nodes=2", *overrides, env=task) for task in tasks]


def train_nodes(run, *overrides):
    ended = [run.wait(process) for process in start_nodes(run, *overrides)]
    assert [rank.status for rank in ended] == [0, 0], ended
    return ended
