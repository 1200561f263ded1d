"""How many images to handle at once, and the refusal of work that cannot fit."""

import psutil
import torch

from sprig.errors import SprigError

CHUNK_BYTES = {"cpu": 2**28, "cuda": 2**32}


def require_memory(needed: int, device: torch.device, what: str) -> None:
    if device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
    else:
        total = psutil.virtual_memory().total
    if needed > total:
        raise SprigError(
            f"{what} needs about {needed / 2**30:,.1f} GiB, and {device} has {total / 2**30:,.1f}"
        )


def chunks(count: int, bytes_each: int, device: torch.device) -> list[slice]:
    step = max(1, CHUNK_BYTES[device.type] // bytes_each)
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]
