"""The optimiser step and the weight average. Neither makes the host wait for the device."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from sprig.model.precision import has_fast_bf16

MATRICES = "matrices"
MUON_MOMENTUM = 0.95


def learning_rate_share(
    step: int,
    warmup_steps: int,
    decay_steps: int | None,
    final_share: float,
    time_share: float = 0.0,
) -> float:
    """The share of the peak rate at 0-based `step`: a linear warm-up, then half a cosine.

    The cosine is at least `time_share` of the way through.
    """
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    if decay_steps is None and not time_share:
        return 1.0
    progress = (step - warmup_steps) / max(1, decay_steps - warmup_steps) if decay_steps else 0.0
    progress = min(1.0, max(progress, time_share))
    return final_share + (1 - final_share) * (1 + math.cos(math.pi * progress)) / 2


class GuardedAdamW(torch.optim.AdamW):
    """Fused AdamW whose kernel also clips the gradient, and leaves all alone if it is not finite.

    The fused kernel reads both attributes, which exist for mixed-precision loss scaling.
    A group named "matrices" steps by Muon instead, at the size that AdamW's steps would have.
    """

    grad_scale: Tensor | None
    found_inf: Tensor

    def __init__(
        self,
        groups: dict[str, list[nn.Parameter]],
        betas: tuple[float, float] = (0.9, 0.95),
        weight_decay: float = 0.0,
    ) -> None:
        named = [{"name": name, "params": group} for name, group in groups.items() if group]
        super().__init__(named, betas=betas, weight_decay=weight_decay, fused=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            if group["name"] == MATRICES:
                self._muon(group)
        super().step()
        return loss

    @torch.no_grad()
    def _muon(self, group: dict[str, Any]) -> None:
        """Nesterov momentum, orthogonalised. It uses up the gradients, so AdamW passes them by."""
        counts = self.found_inf == 0
        for weight in (p for p in group["params"] if p.grad is not None):
            grad, weight.grad = weight.grad, None
            grad = (grad if self.grad_scale is None else grad / self.grad_scale).where(counts, 0.0)
            if weight not in self.state:  # AdamW loads no state that lacks a step
                self.state[weight] = {"momentum": torch.zeros_like(weight), "step": torch.zeros(())}
            momentum = self.state[weight]["momentum"]
            momentum.lerp_(grad, counts * (1 - MUON_MOMENTUM))
            update = orthogonalised(grad.lerp(momentum, MUON_MOMENTUM))
            update = 0.2 * max(weight.shape) ** 0.5 * update + group["weight_decay"] * weight
            weight.sub_(counts * group["lr"] * update)

    def guard(self, loss: Tensor, clip_norm: float | None) -> tuple[Tensor, Tensor]:
        """Call before each `step`. Returns the gradient's norm and whether the step will count."""
        parameters = [parameter for group in self.param_groups for parameter in group["params"]]
        norm = nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
        finite = (norm + loss).isfinite()
        self.found_inf = (~finite).float()
        self.grad_scale = None if clip_norm is None else (norm / clip_norm).clamp(min=1.0)
        return norm, finite


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values all brought near 1, by Muon's five Newton–Schulz steps."""
    tall = len(matrix) > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    x = x.bfloat16() if has_fast_bf16(x.device) else x
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.T if tall else x).to(matrix.dtype)


def update_average(
    average: Sequence[Tensor], weights: Sequence[Tensor], step: int, decay: float
) -> None:
    """Until `decay` takes over, the average spans about the last tenth of the `step`s so far."""
    get_ema_multi_avg_fn(min(decay, step / (step + 9)))(list(average), list(weights), step)
