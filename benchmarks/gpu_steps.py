"""A stage of `gpu_check`: each bare model learns, and v0.1 never makes the host wait."""

import sys

import torch

from benchmarks.workloads import MODELS, ON_GPU, new_model, scene_batch, training_step
from sprig.model.v01.model import V01Model

STEPS, BATCH = 20, 16


def learns(name: str, size: int = BATCH, steps: int = STEPS) -> bool:
    """Whether a few steps make a batch likelier. After the first, a host sync is an error.

    The binding model may wait: it scores only the leaves and placements that can be figures.
    """
    model = new_model(name)
    batch = scene_batch(model, size)
    score = torch.no_grad()(lambda: float(model.log_marginal(**batch).mean()))
    before, step = score(), training_step(model, [batch], 1e-4)
    step()
    if ON_GPU and isinstance(model, V01Model):
        torch.cuda.set_sync_debug_mode("error")
    for _ in range(steps - 1):
        step()
    if ON_GPU:
        torch.cuda.set_sync_debug_mode("default")
    after = score()
    print(f"{name}: log-likelihood {before:,.0f} -> {after:,.0f} nats in {steps} steps")
    return after > before


def main() -> None:
    stuck = [name for name in MODELS if not learns(name)]
    sys.exit(f"no better after training: {', '.join(stuck)}" if stuck else 0)


if __name__ == "__main__":
    main()
