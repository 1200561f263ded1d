"""Process-wide settings. Only SPRIG's own commands and benchmarks make them, never an import."""

import ctypes
import os
import platform
from pathlib import Path

# glibc hands freed memory back to the system, to be faulted in again at the next layer. With these
# it keeps 64 MiB. Each has its `mallopt` number, and the variable that passes it on to a child.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": (-3, 2**25), "MALLOC_TRIM_THRESHOLD_": (-1, 2**26)}


def tune_process(*, huge_pages: bool = False) -> None:
    """Speed up CPU work in this process and its children. Call it before importing torch.

    A variable that is already set is left as it is. `huge_pages` suits training, where a step's
    large arrays are fresh memory each time.
    """
    if huge_pages and Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if platform.libc_ver()[0] == "glibc":
        for name, (parameter, size) in _MALLOC.items():
            if name not in os.environ:
                os.environ[name] = str(size)
                ctypes.CDLL(None).mallopt(parameter, size)
