"""Random kernel inputs at awkward sizes, and the comparison that every fused backend must pass."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import torch

from sprig.grammar.dense import DenseGrammar
from sprig.grammar.usage import zero_offsets
from sprig.kernels import use_backend
from sprig.kernels.emission import DROPPED_MASS, Emission, score_leaves
from sprig.kernels.inside import Sweep, Wiring, fill_chart, log_matmul, root_splits
from sprig.lattice import CUT_TYPES, get_lattice
from sprig.model.v01.texels import AtlasEvidence, TexelPrior
from tests import DATA


def random_sweep(canvas, rank, *, banded=False, spread=1.0, batch=2, device="cpu"):
    """Dense wiring with closed leaves, or ragged bands with open leaves and -inf entries."""
    rng = torch.Generator().manual_seed(rank)
    lattice = get_lattice(canvas, 8, 16, device)

    def scores(*size):
        values = spread * torch.randn(batch, *size, generator=rng)
        if banded:
            values[torch.rand(values.shape, generator=rng) < 0.15] = -torch.inf
        return values.to(device)

    wiring = Wiring.dense(rank, torch.device(device))
    if banded:
        count = rank // 2 + 1
        first = torch.randint(rank, (count,), generator=rng)
        widths = 1 + torch.randint(rank, (count,), generator=rng) % (rank - first)
        left, right = torch.randint(count, (2, rank), generator=rng)
        start = torch.cat([torch.zeros(1, dtype=torch.long), widths.cumsum(0)])
        wiring = Wiring(*(t.to(device) for t in (left, right, first, start)), int(widths.max()))
    return Sweep(
        lattice,
        wiring,
        banded,
        scores(lattice.n_leaves, len(wiring.first)).double() - 20.0 * lattice.leaf_areas[:, None],
        scores(lattice.n_classes, rank),
        scores(len(lattice.shapes) if banded else 1, int(wiring.start[-1])),
        torch.randn(batch, lattice.n_cuts, generator=rng).to(device),
    )


def random_emission(batch, leaves, texels, pixels, coarse, *, tails=True, device="cpu"):
    rng = torch.Generator().manual_seed(pixels)
    values = torch.randint(1, 255, (batch, leaves, 3, pixels), generator=rng, dtype=torch.uint8)
    if tails:
        values[:, ::2, :, ::3], values[:, ::2, 1, ::2] = 0, 255
    bias = torch.randn(texels, 4, 10, pixels, generator=rng)
    bias[:, :, 4:7] = 3 * bias[:, :, 4:7] - 2  # past both ends of the clamp
    weights = torch.randint(3, (batch, leaves, pixels), generator=rng).float()
    tensors = (
        values,
        weights,
        torch.arange(pixels) * coarse // pixels,
        0.2 * torch.randn(batch, leaves, 6, generator=rng),
        0.3 * torch.randn(batch, texels, 40, coarse, generator=rng),
        bias.flatten(1, 2),
    )
    return Emission(*(tensor.to(device) for tensor in tensors))


def _value_and_gradients(backend, function, inputs):
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    with use_backend(backend):
        value = function(*inputs)
    incoming = torch.randn(value.shape, generator=torch.Generator().manual_seed(0))
    incoming = incoming.where(incoming.abs() > 0.4, 0.0).to(value) * value.isfinite()
    return value.detach(), torch.autograd.grad(value, inputs, incoming)


def _assert_matches(backend, function, inputs, *, atol, rtol=0.0, grad_tolerance):
    value, grads = _value_and_gradients(backend, function, inputs)
    exact, exact_grads = _value_and_gradients("reference", function, [t.double() for t in inputs])
    torch.testing.assert_close(value.double(), exact, atol=atol, rtol=rtol)
    for grad, expected in zip(grads, exact_grads, strict=True):
        assert expected.norm() > 0
        assert (grad - expected).norm() <= grad_tolerance * expected.norm()


def assert_sweep_matches(backend, sweep):
    def run(leaves, cuts, transfer, cut_bias):
        return root_splits(
            replace(sweep, leaves=leaves, cuts=cuts, transfer=transfer, cut_bias=cut_bias)
        )

    _assert_matches(backend, run, sweep.scores, atol=5e-4, grad_tolerance=2e-4)
    for maximum in (False, True):
        charts = []
        for name in (backend, "reference"):
            with use_backend(name):
                chart = fill_chart(sweep, maximum)
            charts.append([part.double() + chart.scale[..., None] for part in chart[:2]])
        torch.testing.assert_close(*charts, atol=1e-3, rtol=0)


def assert_leaves_mix(backend, canvas, leaf, symbols, rank, spread, device="cpu"):
    """log Z and its gradients, from leaves scored by texel. Says if the fused kernel took them."""
    torch.manual_seed(0)
    lattice, texels = get_lattice(canvas, 8, leaf, device), 4
    sizes = (lattice.n_leaves, symbols), (rank, CUT_TYPES), (symbols, rank), (2 * rank, symbols)
    logits = [spread * torch.randn(2, *size) for size in (*sizes, (rank, texels))]
    logits.append(10 * spread * torch.randn(2, lattice.n_leaves, texels) - 3000)

    def run(dtype):
        inputs = [table.to(device, dtype).requires_grad_() for table in logits]
        stop, cuts, rules, children, by_rule, scores = inputs
        rules, children, by_rule = (t.log_softmax(-1) for t in (rules, children[0], by_rule[0]))
        grammar = DenseGrammar.from_scores(lattice, stop, cuts, rules, children)
        evidence = AtlasEvidence(TexelPrior(rules, by_rule), scores, None)
        offsets = zero_offsets(grammar, texels)
        offsets.symbol[0], offsets.texel[1] = 0.3, -0.2
        offsets.leaf[0, 2], offsets.cut[1, 3] = 0.5, 0.4
        wanted = [*inputs, *(part.requires_grad_() for part in offsets)]
        log_z = evidence.log_z(grammar)(offsets)
        return log_z.detach(), torch.autograd.grad(log_z.sum(), wanted)

    plain = patch.object(DenseGrammar, "log_z", autospec=True, side_effect=DenseGrammar.log_z)
    with use_backend(backend), plain as by_symbol:
        log_z, grads = run(torch.float32)
    with use_backend("reference"):
        exact, exact_grads = run(torch.float64)
    torch.testing.assert_close(log_z, exact, atol=1e-4 * spread, rtol=0)
    for grad, expected in zip(grads, exact_grads, strict=True):
        assert (grad - expected).norm() <= 1e-4 * spread * (1 + expected.norm())
    return not by_symbol.called


def assert_emission_matches(backend, emission):
    def run(light, coarse, bias):
        return score_leaves(emission._replace(light=light, coarse=coarse, bias=bias))

    _assert_matches(backend, run, emission[3:], atol=1e-3, rtol=1e-5, grad_tolerance=2e-4)


def assert_log_matmul_matches(backend, x_size, w_size, spread, device="cpu"):
    rng = torch.Generator().manual_seed(0)
    x, w = (spread * torch.randn(size, generator=rng).double() for size in (x_size, w_size))
    x, w = (x - 1e5).to(device), w.to(device)
    if spread > 100:
        x[:, 0], w[:, 1::2, 0] = -torch.inf, -torch.inf
    _assert_matches(backend, log_matmul, [x, w], atol=1e-3, grad_tolerance=1e-3)
    with use_backend(backend):
        best = log_matmul(x, w, maximum=True)
    torch.testing.assert_close(best, (x[..., None] + w[:, None]).amax(2), atol=1e-3, rtol=0)


def assert_nan_is_kept(backend, device="cpu"):
    """The trainer skips a step whose loss is not finite, so a kernel must not hide a NaN."""
    emission = random_emission(1, 1, 2, 16, 16, device=device)
    emission.coarse[0, 0, 1] = torch.nan
    sweep = random_sweep((8, 32), 2, batch=1, device=device)
    sweep.leaves[0, 0] = torch.nan
    x = torch.tensor([[[0.0, torch.nan], [0.0, 0.0]]], device=device)
    with use_backend(backend):
        assert score_leaves(emission).isnan().tolist() == [[[True, False]]]
        assert not root_splits(sweep).isfinite().any()
        assert log_matmul(x, torch.ones_like(x)).isnan().tolist() == [[[True] * 2, [False] * 2]]


def assert_skips_within_its_bound(backend, device="cpu"):
    emission = random_emission(1, 1, 3, 16, 16, device=device)
    emission.bias.requires_grad_()
    incoming = torch.tensor([[[1.0, DROPPED_MASS, DROPPED_MASS / 10]]], device=device)
    with use_backend(backend):
        (grad,) = torch.autograd.grad(score_leaves(emission), emission.bias, incoming)
    assert grad.flatten(1).any(1).tolist() == [True, True, False]


def assert_bin_masses_match_mpmath(backend, device="cpu"):
    pixel, mean, log_scale, expected = np.loadtxt(
        DATA / "reference/logistic_bins.csv", delimiter=",", skiprows=1, unpack=True
    )
    # One image per row. Green and blue sit deep inside a tail, where they have probability 1.
    rows = len(pixel)
    pixels = torch.zeros(rows, 1, 3, 1, dtype=torch.uint8)
    pixels[:, 0, 0, 0] = torch.tensor(pixel)
    channels = torch.tensor([0, 0, -9, -9, 0, -7, -7, 0, 0, 0.0]).repeat(rows, 1, 4, 1)
    channels[..., 1] = torch.tensor(mean)[:, None, None]
    channels[..., 4] = torch.tensor(log_scale)[:, None, None]
    emission = Emission(
        pixels,
        torch.ones(rows, 1, 1),
        torch.zeros(1, dtype=torch.long),
        torch.zeros(rows, 1, 6),
        channels.view(rows, 1, 40, 1),
        torch.zeros(1, 40, 1),
    )
    with use_backend(backend):
        scores = score_leaves(Emission(*(tensor.to(device) for tensor in emission)))
    error = np.abs(scores.flatten().cpu().numpy() - expected)
    assert (error <= np.maximum(1e-3, 1e-5 * np.abs(expected))).all()
