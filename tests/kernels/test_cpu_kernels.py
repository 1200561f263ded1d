from functools import partial

import pytest
import torch

from sprig import SprigError
from sprig.kernels import backend_for, use_backend
from sprig.kernels.emission import score_leaves
from sprig.kernels.inside import cpu, cpu_plan, root_splits
from tests.kernels import cases


@pytest.mark.parametrize("spread", [1.0, 8.0, 40.0])
@pytest.mark.parametrize("banded", [False, True])
@pytest.mark.parametrize(
    ("canvas", "rank"), [((24, 40), 5), ((8, 56), 3), ((48, 32), 37), ((32, 40), 32)]
)
def test_sweep_matches_the_reference(canvas, rank, banded, spread):
    sweep = cases.random_sweep(canvas, rank, banded=banded, spread=spread, batch=4)
    cases.assert_sweep_matches("cpu", sweep)


@pytest.mark.parametrize(("banded", "rank"), [(False, 16), (False, 5), (True, 7)])
def test_strips_give_the_reference_on_any_number_of_threads(banded, rank, monkeypatch, request):
    monkeypatch.setattr(cpu_plan, "_WORTH_SHARING", 0)
    monkeypatch.setattr(cpu_plan, "_BAND", 2)
    monkeypatch.setattr(cpu, "waves_of", cpu_plan.waves_of.__wrapped__)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    sweep = cases.random_sweep((72, 40), rank, banded=banded, spread=2.0, batch=3)
    assert [len(wave) for wave in cpu.waves_of(sweep.lattice)] == [5, 4, 3, 2, 1]
    cases.assert_sweep_matches("cpu", sweep)
    found = []
    for threads in (1, 4):
        torch.set_num_threads(threads)
        scores = [score.requires_grad_() for score in sweep.scores]
        found.append(torch.autograd.grad(root_splits(sweep).logsumexp(1).sum(), scores))
    assert all(a.equal(b) for a, b in zip(*found, strict=True))


@pytest.mark.parametrize("spread", [1.0, 40.0, 600.0])
@pytest.mark.parametrize("sizes", [((2, 5, 7), (2, 7, 3)), ((1, 70, 33), (3, 33, 17))])
def test_log_matmul_is_exact_at_any_range(sizes, spread):
    cases.assert_log_matmul_matches("cpu", *sizes, spread)


@pytest.mark.parametrize("tails", [False, True])
@pytest.mark.parametrize("sizes", [(2, 3, 5, 64, 64), (1, 7, 9, 256, 64), (3, 2, 1, 75, 7)])
def test_emission_matches_the_reference(sizes, tails):
    cases.assert_emission_matches("cpu", cases.random_emission(*sizes, tails=tails))


@pytest.mark.parametrize("tails", [False, True])
def test_emission_where_every_probability_underflows(tails):
    emission = cases.random_emission(1, 50, 3, 32, 8, tails=tails)
    channels = emission.bias.view(3, 4, 10, 32)
    channels[:, :, 0] *= 100  # weights
    channels[0, :, 1:4] *= 30  # means
    channels[:2, :, 4:7] = -6.5
    cases.assert_emission_matches("cpu", emission)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_bin_masses_match_mpmath(backend):
    cases.assert_bin_masses_match_mpmath(backend)


def test_the_backward_skips_only_what_its_bound_allows():
    cases.assert_skips_within_its_bound("cpu")


def test_backend_follows_the_device_unless_overridden(monkeypatch):
    host = torch.device("cpu")
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    assert (backend_for(host), backend_for(torch.device("cuda"))) == ("cpu", "triton")
    monkeypatch.setenv("SPRIG_BACKEND", "reference")
    assert backend_for(host) == "reference"
    for name, message in [("fast", "unknown backend"), ("triton", "needs a CUDA device")]:
        with use_backend(name), pytest.raises(SprigError, match=message):
            backend_for(host)


def test_a_nan_is_never_turned_into_a_number():
    cases.assert_nan_is_kept("cpu")


@pytest.mark.parametrize("tails", [False, True])
def test_a_hopeless_texel_gets_a_bound_and_any_other_its_score(tails):
    emission = cases.random_emission(2, 9, 30, 150, 15, tails=tails)
    log_scales = emission.bias.view(30, 4, 10, -1)[:, :, 4:7]
    log_scales.mul_(0.1).add_(torch.linspace(-3, 2.5, 30)[:, None, None, None])
    margins = torch.linspace(5, 60, 30)
    with use_backend("cpu"):
        found = score_leaves(emission, margins).double()
    exact = score_leaves(
        emission._make(x.double() if x.is_floating_point() else x for x in emission)
    )
    is_whole = (found - exact).abs() < 1e-5 * exact.abs() + 1e-3
    assert 0.1 < is_whole.float().mean() < 0.8
    floors = (exact - margins).amax(2, keepdim=True)
    assert (is_whole | ((exact < found) & (found < floors))).all()
