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


def in_workers[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], workers: int, pin_memory: bool = False
) -> Iterator[Result]:
    """`map(function, jobs)`. Torch's loader is used because its workers end when we are killed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        results = iter(
            DataLoader(
                _Calls(function),
                batch_size=None,
                sampler=jobs,
                num_workers=workers,
                collate_fn=_unchanged,
                pin_memory=pin_memory,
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
            received = signal.sigwaitinfo(signals)
            if (received.si_signo, received.si_pid) == (signal.SIGTERM, parent):
                os._exit(0)

    parent = os.getppid()
    threading.Thread(target=obey_parent, daemon=True).start()
