"""One measurement, and the machine that it was taken on."""

import ctypes
import platform
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
Work = Callable[[], object]

# A call is repeated until it has had this long, and at least twice.
SECONDS_EACH = 0.5
MOST_REPEATS = 25
# On a CPU, a first call that is longer than this is counted: warming up is a small part of it.
SLOW_CALL = 1.5
TURNS = 3
GIB = 2**30


@dataclass
class Row:
    """The seconds that each repeat of a task took, for `count` images, scenes or captions."""

    subject: str
    task: str
    count: int
    seconds: list[float]
    path: str = "ours"  # or "baseline"
    peak_gib: float | None = None
    extra: dict[str, float] = field(default_factory=dict)

    @property
    def each(self) -> float:
        """The median, in seconds an item."""
        return median(self.seconds) / self.count

    @property
    def spread(self) -> float:
        """Half the range, as a share of the median."""
        return (max(self.seconds) - min(self.seconds)) / 2 / median(self.seconds)


def seconds_of(work: Work) -> float:
    wait = torch.cuda.synchronize if DEVICE.type == "cuda" else lambda: None
    wait()
    start = perf_counter()
    work()
    wait()
    return round(perf_counter() - start, 6)


def _repeats(work: Work, least: int = 2) -> list[float]:
    first = seconds_of(work)
    seconds = [first] if DEVICE.type == "cpu" and first > SLOW_CALL else []
    while len(seconds) < least or (sum(seconds) < SECONDS_EACH and len(seconds) < MOST_REPEATS):
        seconds.append(seconds_of(work))
    return seconds


def measure(subject: str, task: str, count: int, work: Work) -> Row:
    _forget_peak()
    return Row(subject, task, count, _repeats(work), peak_gib=_peak_gib())


def compare(subject: str, task: str, count: int, work: Work, baseline: Work) -> list[Row]:
    """The two take turns, so that a machine whose speed drifts treats them alike."""
    ours = measure(subject, task, count, work)
    # From here no memory is handed back, which would cost the baseline far more page faults.
    plain = Row(subject, task, count, _repeats(baseline, 1), "baseline", _peak_gib())
    for _ in range(TURNS - 1):
        ours.seconds += _repeats(work)
        plain.seconds += _repeats(baseline, 1)
    return [ours, plain]


def _forget_peak() -> None:
    if DEVICE.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    elif platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # hand back what earlier tasks freed
        Path("/proc/self/clear_refs").write_text("5")


def _peak_gib() -> float | None:
    """Allocated memory on a GPU. On a CPU, the whole process's resident memory, on Linux."""
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_allocated() / GIB
    if platform.libc_ver()[0] != "glibc":
        return None
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**20


def machine() -> dict[str, str]:
    processor = platform.processor() or platform.machine()
    if sys.platform == "linux":
        names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = names[0] if names else processor
    wanted = ("torch", "triton", "numba", "numpy")
    return {
        **({"gpu": torch.cuda.get_device_name()} if DEVICE.type == "cuda" else {}),
        "cpu": f"{processor} ({torch.backends.cpu.get_cpu_capability()})",
        "threads": str(torch.get_num_threads()),
        "memory": f"{psutil.virtual_memory().total / GIB:.0f} GiB",
        "python": platform.python_version(),
        **dict(sorted((d.name, d.version) for d in distributions() if d.name in wanted)),
    }
