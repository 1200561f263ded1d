"""Process-wide settings. Only SPRIG's own commands and benchmarks make them, never an import."""

import ctypes
import os
import platform
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

# glibc hands freed memory back to the system, to be faulted in again at the next layer. With these
# it keeps 64 MiB. Each has its `mallopt` number, and the variable that passes it on to a child.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": (-3, 2**25), "MALLOC_TRIM_THRESHOLD_": (-1, 2**26)}
_SHARE = "SPRIG_SHARE_OPENMP"


def tune_process(*, huge_pages: bool = False) -> None:
    """Speed up CPU work in this process and its children. Call it before importing torch.

    A variable that is already set is left as it is. `huge_pages` suits training, where a step's
    large arrays are fresh memory each time.
    """
    os.environ.setdefault(_SHARE, "1")
    if huge_pages and Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if platform.libc_ver()[0] == "glibc":
        for name, (parameter, size) in _MALLOC.items():
            if name not in os.environ:
                os.environ[name] = str(size)
                ctypes.CDLL(None).mallopt(parameter, size)


@cache
def _openmp() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
    except OSError:  # this torch was built with other threads
        return None


def run_on_openmp(work: Callable[[], None], threads: int) -> bool:
    """After `tune_process`, run `work` on each of torch's GNU OpenMP threads. Otherwise False.

    They spin for 5 ms after each operation, so threads of our own must fight them for cores.
    """
    if sys.platform != "linux" or os.environ.get(_SHARE) != "1" or not (openmp := _openmp()):
        return False
    errors: list[BaseException] = []

    def guarded(_: object) -> None:
        try:
            work()
        except BaseException as error:  # noqa: BLE001 - it cannot cross C, and is raised below
            errors.append(error)

    openmp.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(guarded), None, threads, 0)
    if errors:
        raise errors[0]
    return True
