"""Linear layers that use oneDNN for float32 on a CPU with AVX-512.

torch's default, MKL, leaves AVX-512 idle on AMD processors and runs at half the speed. With only
AVX2 it is the quicker of the two.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_WORTH_THE_CALL = 2**21  # multiply-adds
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (of_x, of_weight, of_bias) = ctx.saved_tensors, ctx.needs_input_grad
        x, grad = x.contiguous(), grad.contiguous()
        grad_weight = None
        if of_weight:  # the first operand is copied, so let it be the smaller one
            is_wide = grad.shape[1] > x.shape[1]
            grad_weight = _product(x.T, grad.T).T if is_wide else _product(grad.T, x.T)
        grad_x = _product(grad, weight.T) if of_x else None
        return grad_x, grad_weight, grad.sum(0) if of_bias else None


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        _HAS_AVX512
        and x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and x.numel() * len(weight) >= _WORTH_THE_CALL
        and (weight.is_contiguous() or weight.T.is_contiguous())
        and torch.backends.mkldnn.is_available()
        and not torch.is_autocast_enabled("cpu")
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, differentiable once."""
    if _suits_onednn(x, weight):
        rows = _OneDnnLinear.apply(x.reshape(-1, x.shape[-1]), weight, bias)
        return rows.view(*x.shape[:-1], -1)
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Mlp(nn.Sequential):
    """Linear, the exact GELU, Linear."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__(Linear(inputs, hidden), nn.GELU(), Linear(hidden, outputs))

    def forward(self, input: Tensor) -> Tensor:
        up, _, down = self
        weight, bias = up.parameters()
        learns = torch.is_grad_enabled() and any(t.requires_grad for t in (input, weight, bias))
        if learns or not _suits_onednn(input, weight):
            return super().forward(input)
        return down(torch.ops.mkldnn._linear_pointwise(input, weight, bias, "gelu", [], "none"))
