"""Launching the Triton kernels, and saying what a machine lacks for that."""

import atexit
import os
import shutil
import sysconfig
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor
from triton.backends.compiler import GPUTarget

from sprig.errors import SprigError
from sprig.kernels.dispatch import OR_REFERENCE

_ROOM_TO_START = 2**20  # bytes


@cache
def _ensure_cache(folder: str) -> None:
    """Triton cannot compile without a cache, so an unwritable one gives way to a temporary one."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_ROOM_TO_START))
    except OSError as error:
        triton.knobs.cache.dir = spare = tempfile.mkdtemp(prefix="sprig-triton-")
        atexit.register(shutil.rmtree, spare, ignore_errors=True)
        warnings.warn(
            f"the GPU kernels are compiled at every start ({folder}: {error.strerror}): "
            "set TRITON_CACHE_DIR to a writable folder to keep them",
            stacklevel=1,
        )


def _remedy(error: Exception) -> str | None:
    """Triton builds its launcher from C, and its own errors are a compiler's command line."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        names = " or ".join(compilers)
        return f"a C compiler and found no {names}: install one (apt install gcc) or name it in CC"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        package = f"python{sysconfig.get_python_version()}-dev"
        return f"Python.h: install Python's headers (apt install {package})"
    if isinstance(error, OSError):
        return f"to write files ({error}): point TRITON_CACHE_DIR and TMPDIR at folders with room"
    return None


@contextmanager
def _toolchain() -> Iterator[None]:
    if triton.knobs.runtime.interpret:
        with np.errstate(divide="ignore"):  # the interpreter's NumPy would warn of every log 0
            yield
        return
    try:
        _ensure_cache(triton.knobs.cache.dir)
        yield
    except (RuntimeError, CalledProcessError, OSError) as error:
        if remedy := _remedy(error):
            raise SprigError(f"Triton needs {remedy}, {OR_REFERENCE}") from error
        raise


def target() -> GPUTarget:
    """What the kernels are compiled for. On a GPU its `backend` is "cuda" or "hip"."""
    if triton.knobs.runtime.interpret:
        return GPUTarget("interpreter", 0, 32)
    with _toolchain():
        return triton.runtime.driver.active.get_current_target()


def launch(
    kernel: Any, grid: tuple[int, ...], *arguments: Any, registers: int = 0, **options: Any
) -> None:
    """Run a kernel on the device that holds its tensors, which need not be the current one.

    `registers` is a thread's budget, which only NVIDIA's assembler takes.

    Every kernel wants fused multiply-adds, which Triton 3.10 no longer makes by default. None
    relies on the rounding of a product, and Viterbi's scores, whose ties matter, are only sums.
    """
    tensor = next(argument for argument in arguments if isinstance(argument, Tensor))
    with torch.cuda.device_of(tensor), _toolchain():
        if registers and target().backend == "cuda":
            options["maxnreg"] = registers
        kernel[grid](*arguments, **options, enable_fp_fusion=True)


def as_float(tensor: Tensor) -> Tensor:
    return tensor.float().contiguous()
