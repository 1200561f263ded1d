import numpy as np
import pytest
import torch

from sprig import SprigError
from sprig.kernels import backend_for, use_backend
from sprig.kernels.emission import DROPPED_MASS, Emission, score_leaves
from tests import DATA
from tests.kernels import cases


@pytest.mark.parametrize("spread", [1.0, 40.0])
@pytest.mark.parametrize("banded", [False, True])
@pytest.mark.parametrize(("canvas", "rank"), [((24, 40), 5), ((8, 56), 3), ((48, 32), 37)])
def test_sweep_matches_the_reference(canvas, rank, banded, spread):
    sweep = cases.random_sweep(canvas, rank, banded=banded, spread=spread, batch=4)
    cases.assert_sweep_matches("cpu", sweep)


@pytest.mark.parametrize("spread", [1.0, 40.0, 600.0])
@pytest.mark.parametrize("sizes", [((2, 5, 7), (2, 7, 3)), ((1, 9, 33), (3, 33, 17))])
def test_log_matmul_is_exact_at_any_range(sizes, spread):
    cases.assert_log_matmul_matches("cpu", *sizes, spread)


@pytest.mark.parametrize("tails", [False, True])
@pytest.mark.parametrize("sizes", [(2, 3, 5, 64, 64), (1, 7, 9, 256, 64), (3, 2, 1, 75, 7)])
def test_emission_matches_the_reference(sizes, tails):
    cases.assert_emission_matches("cpu", cases.random_emission(*sizes, tails=tails))


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_bin_masses_match_mpmath(backend):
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
        error = np.abs(score_leaves(emission).flatten().numpy() - expected)
    assert (error <= np.maximum(1e-3, 1e-5 * np.abs(expected))).all()


def test_the_backward_skips_only_what_its_bound_allows():
    emission = cases.random_emission(1, 1, 3, 64, 64)
    emission.bias.requires_grad_()
    incoming = torch.tensor([[[1.0, DROPPED_MASS, DROPPED_MASS / 10]]])
    (grad,) = torch.autograd.grad(score_leaves(emission), emission.bias, incoming)
    assert grad.flatten(1).any(1).tolist() == [True, True, False]


def test_backend_follows_the_device_unless_overridden(monkeypatch):
    cpu = torch.device("cpu")
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    assert (backend_for(cpu), backend_for(torch.device("cuda"))) == ("cpu", "triton")
    monkeypatch.setenv("SPRIG_BACKEND", "reference")
    assert backend_for(cpu) == "reference"
    for name, message in [("fast", "unknown backend"), ("triton", "needs a CUDA device")]:
        with use_backend(name), pytest.raises(SprigError, match=message):
            backend_for(cpu)


def test_a_nan_is_never_turned_into_a_number():
    cases.assert_nan_is_kept("cpu")
