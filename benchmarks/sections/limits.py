"""main64's stages beside the least time that this machine's arithmetic or memory allows."""

from collections.abc import Iterator
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.sections.kernels import Stages
from benchmarks.timing import DEVICE, Row, Work, measure
from benchmarks.workloads import ON_GPU, Batch, new_model, scene_batch, warm_up
from sprig.kernels.linear import linear
from sprig.model.precision import has_fast_bf16, network_precision
from sprig.model.v01.model import V01Model
from sprig.train.optim import GuardedAdamW, update_average

# Float operations by the kernels' source, with an exp as 11 and a multiply-add as one.
PER_PIXEL_FORWARD, PER_PIXEL_BACKWARD = 290, 470
PER_TERM = 18 + 20  # of a log-domain sum, forward and back
# Read or written for each weight: 1 for the norm, 7 by AdamW, 3 by the average.
OPTIMISER_PASSES = 11


def _product_rate(dtype: torch.dtype) -> float:
    """Multiply-adds a second."""
    side = 8192 if ON_GPU else 1536
    square = torch.randn(side, side, device=DEVICE, dtype=dtype)
    return side**3 / min(measure("", "", 1, lambda: linear(square, square)).seconds)


def _copy_rate() -> float:
    """Bytes read and written a second."""
    source, target = torch.ones(2, 2**26, device=DEVICE)
    return 2 * source.nbytes / min(measure("", "", 1, lambda: target.copy_(source)).seconds)


def _networks(model: V01Model, batch: Batch, bf16: bool, backward: bool) -> Work:
    emb = batch["emb"].float()
    real = torch.ones_like(emb[..., 0], dtype=torch.bool)

    @torch.set_grad_enabled(backward)
    def work() -> None:
        with network_precision(DEVICE, bf16):
            outputs = *model.rules(emb, real), model.atlas(emb, real)
        if backward:
            sum(output.sum() for output in outputs).backward()

    return work


def _products(work: Work) -> float:
    """The multiply-adds of a warm call. The counter does not see oneDNN, so that is turned off."""
    work()
    with (
        patch("sprig.kernels.linear._HAS_AVX512", False),
        FlopCounterMode(display=False) as counter,
    ):
        work()
    return counter.get_total_flops() / 2


def _optimiser(model: V01Model) -> Work:
    weights, optimizer = list(model.parameters()), GuardedAdamW(model.parameter_groups())
    average = [weight.detach().clone() for weight in weights]
    for weight in weights:
        weight.grad = torch.ones_like(weight)

    def work() -> None:
        optimizer.guard(model.eta, 1.0)
        optimizer.step()
        update_average(average, weights, 1000, 0.9999)

    return work


def rows() -> Iterator[Row]:
    warm_up()
    size, model = 64 if ON_GPU else 4, new_model("main64")
    batch, config, lattice = scene_batch(model, size), model.config, model.lattice
    reading = _networks(new_model("main64").requires_grad_(False), batch, False, False)
    learning = _networks(model, batch, True, True)
    fp32 = _product_rate(torch.float32)
    training = _product_rate(torch.bfloat16) if has_fast_bf16(DEVICE) else fp32
    pixels = size * int(lattice.leaf_areas.sum()) * config.texels
    inner = lattice.n_regions - lattice.n_leaves
    terms = size * config.rank * lattice.n_cuts
    # Leaves go from texels to rules, to symbols, and to messages, and other regions straight from
    # rules to messages. A backward pass is twice that.
    widths = lattice.n_leaves * (config.texels + 4 * config.symbols) + inner * 2 * config.rank
    products = 3 * size * config.rank * widths
    weight_bytes = sum(weight.nbytes for weight in model.parameters())
    stages = Stages(model, batch)
    both = PER_PIXEL_FORWARD + PER_PIXEL_BACKWARD
    for task, work, floor in [
        ("networks, forward, float32", reading, _products(reading) / fp32),
        ("networks, training", learning, _products(learning) / training),
        ("emission, forward", stages.emission(False), pixels * PER_PIXEL_FORWARD / fp32),
        ("emission, forward and back", stages.emission(True), pixels * both / fp32),
        ("sweep, forward and back", stages.sweep, (terms * PER_TERM + products) / fp32),
        (
            "optimiser and average",
            _optimiser(model),
            OPTIMISER_PASSES * weight_bytes / _copy_rate(),
        ),
    ]:
        row = measure("main64", task, size, work)
        row.extra["floor"] = floor / size
        yield row
