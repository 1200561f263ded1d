"""The arithmetic of the caption networks. Everything after them is float32 or float64."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch


def has_fast_bf16(device: torch.device) -> bool:
    """Where bf16 is only emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def _autocast(device: torch.device, bf16: bool) -> AbstractContextManager[object]:
    if not has_fast_bf16(device):
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16, enabled=bf16)


@contextmanager
def network_precision(device: torch.device, bf16: bool) -> Iterator[None]:
    """bf16 if it is asked for and quicker, else true float32: cuDNN would round to TF32."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        with _autocast(device, bf16):
            yield
    finally:
        convolutions.fp32_precision = before
