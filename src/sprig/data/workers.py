"""Maps a function over jobs in worker processes, in order and with bounded memory."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from sprig.errors import SprigError

Job = TypeVar("Job")
Result = TypeVar("Result")


class _Calls[Job, Result](Dataset[Any]):
    def __init__(self, function: Callable[[Job], Result]) -> None:
        self.function = function

    def __getitem__(self, job: Any) -> Result | SprigError:
        try:
            return self.function(job)
        except SprigError as error:
            return error  # raised here, the loader would put a traceback into the message


def cores_each(processes: int = 1) -> int:
    """The cores for each of this machine's `processes` ranks, within the job's or container's."""
    from joblib import cpu_count

    usable = cpu_count()
    if per_task := os.environ.get("SLURM_CPUS_PER_TASK"):
        # srun may have bound each task to its own cores. One task may also start all the ranks.
        tasks = int(os.environ.get("SLURM_NTASKS") or 1)
        if "SLURM_STEP_ID" in os.environ and tasks > 1:
            return min(usable, int(per_task))
        usable = min(usable, int(per_task) * tasks)
    return max(1, min(usable, int(os.environ.get("SLURM_CPUS_ON_NODE") or usable)) // processes)


def in_workers[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], workers: int
) -> Iterator[Result]:
    """`map(function, jobs)`. Torch's loader is used because its workers end when we are killed.

    Results should hold arrays and no tensors, which would need shared memory.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        results = iter(
            DataLoader(
                _Calls(function),
                batch_size=None,
                sampler=jobs,
                num_workers=workers,
                collate_fn=_unchanged,
                # A fork server would die of a signal to the job, and take the workers along. A
                # fork also starts at once, and does not run the user's script again.
                multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
                worker_init_fn=_leave_signals_to_parent,
                generator=torch.Generator(),  # or it draws from the training run's stream
            )
        )
    for result in results:
        if isinstance(result, SprigError):
            raise result
        yield result


def _unchanged[Result](result: Result) -> Result:
    return result


def _leave_signals_to_parent(_: int) -> None:
    """Ctrl-C and schedulers signal every process of a job, and the trainer must live to save."""
    if sys.platform != "linux":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return
    signals = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)

    def obey_parent() -> None:
        while True:
            received = signal.sigtimedwait(signals, 0.2)
            told = received and (received.si_signo, received.si_pid) == (signal.SIGTERM, parent)
            # An orphan could wait for ever to write a batch that nobody reads.
            if told or os.getppid() != parent:
                os._exit(0)

    parent = os.getppid()
    threading.Thread(target=obey_parent, daemon=True).start()
