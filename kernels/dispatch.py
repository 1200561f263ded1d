"""Choose between the plain reference, the fused CPU kernels and the Triton kernels."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType

import torch

from sprig.errors import SprigError

BACKENDS = ("reference", "cpu", "triton")
OR_REFERENCE = "or set SPRIG_BACKEND=reference for plain torch, which is far slower"
_BY_DEVICE = {"cpu": "cpu", "cuda": "triton"}
_forced: ContextVar[str | None] = ContextVar("sprig_backend", default=None)


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run forward passes on one backend. Their backward passes follow, wherever they happen."""
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def backend_for(device: torch.device) -> str:
    """`use_backend`, else the SPRIG_BACKEND variable, else the fastest backend for the device."""
    name = _forced.get() or os.environ.get("SPRIG_BACKEND") or _BY_DEVICE.get(device.type)
    if name is None:
        raise SprigError(f"SPRIG runs on cpu and cuda devices, not on {device.type}")
    if name not in BACKENDS:
        raise SprigError(f"unknown backend {name!r}: choose from {', '.join(BACKENDS)}")
    if name == "cpu" and device.type != "cpu":
        raise SprigError(f"the cpu backend cannot run on {device}")
    if name == "triton" and device.type != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
        raise SprigError("the triton backend needs a CUDA device, or TRITON_INTERPRET=1")
    return name


def is_fused(tensor: torch.Tensor) -> bool:
    """Whether a CPU kernel that has no gradient can take work on this tensor."""
    needs_grad = tensor.requires_grad and torch.is_grad_enabled()
    return tensor.dtype == torch.float32 and not needs_grad and backend_for(tensor.device) == "cpu"


def implementation(package: str, backend: str) -> ModuleType:
    """Imported on first use, so that a GPU never loads numba and a CPU never loads Triton."""
    try:
        return import_module(f"{package}.{backend}")
    except ModuleNotFoundError as error:
        if error.name != "triton":
            raise
        remedy = "pip install triton (it is built for Linux only; on Windows use WSL)"
        raise SprigError(f"the GPU kernels need Triton: {remedy}, {OR_REFERENCE}") from error
