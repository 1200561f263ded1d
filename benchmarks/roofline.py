"""The least time that the torch operations of a main64 step could take on an H100. Needs no GPU.

The step runs at batch 256 on torch's meta device. Each operation costs the longer of its arithmetic
at the peak rate and its operands at the memory's. Triton's kernels and T5 are not counted.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.flop_counter import flop_registry

from benchmarks import markdown
from benchmarks.compiled import on_meta

# From NVIDIA's data sheet for the H100 SXM. float32 does not use the tensor cores.
BYTES_A_SECOND = 3.35e12
FLOPS = {torch.bfloat16: 989e12, torch.float32: 67e12, torch.float64: 67e12}
# What CUDA's autocast does with the operations that the networks use.
TO_BF16 = {"linear", "matmul", "baddbmm", "bmm", "addmm", "conv2d", "conv_transpose2d"}
TO_FLOAT = {"layer_norm", "softmax", "sum"}
FREE = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view"}
READS_NO_VALUES = {"zeros_like", "ones_like", "new_zeros", "new_ones", "new_full", "fill_", "zero_"}


class _CudaAutocast(TorchFunctionMode):
    """Autocast leaves meta tensors alone, so this follows the CPU's switch for them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        is_attention = func is F.scaled_dot_product_attention
        if torch.is_autocast_enabled("cpu") and (is_attention or name in TO_BF16 | TO_FLOAT):
            dtype = torch.float32 if name in TO_FLOAT else torch.bfloat16
            args = tree_map_only(
                Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, args
            )
        if is_attention:  # as one kernel, which the meta device would take apart
            return torch.ops.aten._scaled_dot_product_efficient_attention(*args[:3], None, True)[0]
        return func(*args, **kwargs or {})


@contextmanager
def _precision(device: torch.device, bf16: bool) -> Iterator[None]:
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16), _CudaAutocast():
        yield


def _bytes(tensor: Tensor) -> int:
    """A broadcast value is read once."""
    sides = [side for side, step in zip(tensor.shape, tensor.stride(), strict=True) if step]
    return torch.Size(sides).numel() * tensor.element_size()


class _Costs(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.seconds: Counter[tuple[str, str]] = Counter()  # by operation and its largest operand

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **kwargs or {}), func.overloadpacket.__name__
        given = () if name in READS_NO_VALUES else (args, kwargs)
        tensors = [x for x in tree_leaves((given, result)) if isinstance(x, Tensor) and x.is_meta]
        if tensors and not func.is_view and name not in FREE:
            seconds, largest = sum(map(_bytes, tensors)) / BYTES_A_SECOND, max(tensors, key=_bytes)
            if formula := flop_registry.get(func.overloadpacket):
                flops = formula(*args, **kwargs or {}, out_val=result)
                seconds = max(seconds, flops / FLOPS[tensors[0].dtype])
            self.seconds[name, f"{str(largest.dtype)[6:]} {list(largest.shape)}"] += seconds
        return result


def step_costs() -> Counter[tuple[str, str]]:
    """Seconds for the loss and its backward pass."""
    with (
        on_meta("main64") as (model, batch),
        patch("sprig.kernels.emission.triton.tile_size", lambda: 32),
        patch("sprig.kernels.emission.triton.launch"),
        patch("sprig.kernels.inside.triton.launch"),
        patch("sprig.kernels.inside.triton_mixing._launch"),
        patch("sprig.model.v01.model.network_precision", _precision),
        _Costs() as costs,
    ):
        model.loss(batch)[0].backward()
    return costs.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--top", type=int, default=15, help="operations to list")
    top, seconds = parser.parse_args().top, step_costs()
    rows = [(*key, f"{1000 * cost:.2f}") for key, cost in seconds.most_common(top)]
    print(markdown.table(["Operation", "Largest operand", "ms"], rows))
    print(f"\nIn all: {1000 * seconds.total():.1f} ms")


if __name__ == "__main__":
    main()
