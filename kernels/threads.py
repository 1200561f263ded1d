"""Running the CPU kernels' tasks side by side."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache

import torch

from sprig.process import run_on_openmp


@lru_cache(maxsize=1)
def _pool(threads: int, pid: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(threads, "sprig-kernels")


def for_each(task: Callable[[int], None], count: int) -> None:
    """Run task(0) ... task(count - 1) on torch's number of threads, the caller's among them.

    Tasks write to disjoint memory, so results never depend on how many threads there are.
    """
    pending, threads = iter(range(count)), torch.get_num_threads()

    def work() -> None:
        try:
            for index in pending:
                task(index)
        finally:
            deque(pending, maxlen=0)  # after a failure or Ctrl-C, no thread starts another task

    if min(threads, count) > 1 and run_on_openmp(work, threads):
        return
    others = [_pool(threads - 1, os.getpid()).submit(work) for _ in range(min(threads, count) - 1)]
    try:
        work()
    finally:
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()
