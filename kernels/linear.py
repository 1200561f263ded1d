"""Linear layers that use oneDNN for float32 on a CPU with AVX-512.

torch's default, MKL, leaves AVX-512 idle on AMD processors and runs at half the speed. With only
AVX2 it is the quicker of the two. torch turns to oneDNN, forward and back, for an input in the
`mkldnn` layout. `torch.backends.mkldnn.enabled = False` turns all this off.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_WORTH_THE_COPIES = 2**21  # multiply-adds
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        _HAS_AVX512
        and x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and x.numel() * len(weight) >= _WORTH_THE_COPIES
        and torch.backends.mkldnn.is_available()
        and bool(torch.backends.mkldnn.enabled)
        and not torch.is_autocast_enabled("cpu")
    )


def _as_onednn_rows(x: Tensor) -> Tensor:
    return x.reshape(-1, x.shape[-1]).to_mkldnn()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, differentiable once."""
    if x.is_mkldnn or not _suits_onednn(x, weight):
        return F.linear(x, weight, bias)
    rows = F.linear(_as_onednn_rows(x), weight.contiguous(), bias)
    return rows.to_dense().view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Mlp(nn.Sequential):
    """Linear, the exact GELU, Linear.

    The wide hidden layer is never copied out of oneDNN's layout, so a hook on one of the three
    layers should call `to_dense()` on what it is given.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__(Linear(inputs, hidden), nn.GELU(), Linear(hidden, outputs))

    def forward(self, input: Tensor) -> Tensor:
        if not _suits_onednn(input, next(self.parameters())):
            return super().forward(input)
        return super().forward(_as_onednn_rows(input)).to_dense().view(*input.shape[:-1], -1)
