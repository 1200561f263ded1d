"""Running the CPU kernels' tasks side by side."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_torch = ctypes.CDLL(torch._C.__file__)


def _on_torchs_threads(work: Callable[[], None], threads: int) -> None:
    """They spin for 5 ms after each operation, so threads of our own would fight them for cores."""
    callback = _Callback(lambda _: work())
    _torch.GOMP_parallel_start(callback, None, threads)
    try:
        work()
    finally:
        _torch.GOMP_parallel_end()


def _on_new_threads(work: Callable[[], None], threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        for started in [pool.submit(work) for _ in range(threads)]:
            started.result()


def for_each(task: Callable[[int], None], count: int) -> None:
    """Run task(0) ... task(count - 1) on torch's number of threads.

    Tasks write to disjoint memory, so results never depend on how many threads there are.
    """
    pending, done = iter(range(count)), []

    def work() -> None:
        for index in pending:
            task(index)
            done.append(index)

    threads = torch.get_num_threads()
    if min(threads, count) <= 1:
        work()
    elif hasattr(_torch, "GOMP_parallel_start"):  # torch's Linux builds use GNU OpenMP
        _on_torchs_threads(work, threads)
    else:
        _on_new_threads(work, threads)
    if len(done) < count:  # ctypes prints an error in a callback, and cannot raise it
        raise RuntimeError("a kernel failed on another thread, with the error printed above")
