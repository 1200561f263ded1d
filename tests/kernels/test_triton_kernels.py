"""The Triton kernels against the reference: on a CUDA device if there is one, else interpreted."""

import pytest
import torch

from sprig.kernels import use_backend
from sprig.model.build import build_model
from tests import DEVICE
from tests.kernels import cases

pytest.importorskip("triton")


def on_gpu(*values):
    """A case that fills the device, where a race would show. The interpreter would take hours."""
    return pytest.param(*values, marks=pytest.mark.skipif(DEVICE == "cpu", reason="needs CUDA"))


@pytest.mark.parametrize(
    ("canvas", "rank", "banded", "spread", "batch"),
    [
        ((24, 40), 3, False, 1.0, 2),
        ((8, 56), 5, False, 40.0, 1),
        ((8, 32), 67, False, 40.0, 1),
        ((32, 24), 7, True, 40.0, 2),
        ((16, 24), 67, True, 1.0, 1),
        ((8, 24), 261, True, 1.0, 1),
        on_gpu((64, 64), 64, False, 1.0, 8),
        on_gpu((64, 64), 64, False, 10.0, 8),
        on_gpu((40, 32), 600, True, 1.0, 2),
    ],
)
def test_sweep_matches_the_reference(canvas, rank, banded, spread, batch):
    options = {"banded": banded, "spread": spread, "batch": batch, "device": DEVICE}
    cases.assert_sweep_matches("triton", cases.random_sweep(canvas, rank, **options))


@pytest.mark.parametrize(
    ("canvas", "leaf", "symbols", "rank", "spread"),
    [
        ((16, 24), 16, 35, 3, 1),
        ((8, 32), 24, 5, 17, 25),
        ((16, 24), 16, 3, 3, 300),
        ((8, 24), 16, 3, 65, 1),
        *(on_gpu((64, 64), 16, 1024, 64, spread) for spread in (1, 8, 25, 300)),
        on_gpu((72, 72), 16, 70, 17, 8),
    ],
)
def test_mixed_leaves_match_the_reference_however_sharp(canvas, leaf, symbols, rank, spread):
    was_mixed = cases.assert_leaves_mix("triton", canvas, leaf, symbols, rank, spread, DEVICE)
    assert was_mixed == (rank <= 64)


@pytest.mark.parametrize("spread", [1.0, 40.0, 600.0])
@pytest.mark.parametrize(
    "sizes",
    [
        ((2, 5, 7), (1, 7, 3)),
        ((1, 67, 19), (2, 19, 17)),
        on_gpu(((4, 225, 1024), (1, 1024, 128))),
    ],
)
def test_log_matmul_is_exact_at_any_range(sizes, spread):
    cases.assert_log_matmul_matches("triton", *sizes, spread, DEVICE)


@pytest.mark.parametrize(
    ("sizes", "tails"),
    [
        ((2, 3, 2, 32, 8), False),
        ((1, 2, 5, 43, 7), True),
        ((1, 1, 1, 3, 1), False),
        on_gpu((4, 49, 256, 256, 64), True),
    ],
)
def test_emission_matches_the_reference(sizes, tails):
    emission = cases.random_emission(*sizes, tails=tails, device=DEVICE)
    cases.assert_emission_matches("triton", emission)


def test_emission_in_the_64_wide_tiles_of_amd(monkeypatch):
    monkeypatch.setattr("sprig.kernels.emission.triton.tile_size", lambda: 64)
    cases.assert_emission_matches("triton", cases.random_emission(1, 2, 2, 75, 7, device=DEVICE))


def test_bin_masses_match_mpmath():
    cases.assert_bin_masses_match_mpmath("triton", DEVICE)


def test_the_backward_skips_only_what_its_bound_allows():
    cases.assert_skips_within_its_bound("triton", DEVICE)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, in the interpreter
def test_a_nan_is_never_turned_into_a_number():
    cases.assert_nan_is_kept("triton", DEVICE)


def test_a_model_trains_the_same_as_on_the_reference():
    torch.manual_seed(0)
    sizes = {"symbols": 5, "rank": 3, "texels": 3, "width": 12, "atlas_width": 8, "emb_dim": 4}
    model = build_model({"canvas": [8, 24], **sizes}).to(DEVICE)
    model.eta.fill_(0.5)
    with torch.no_grad():
        model.rules.low_child[:, 1] = model.rules.high_child[:, 1] = -4  # to engage a hinge
    batch = {
        "image": torch.randint(256, (1, 8, 24, 3), dtype=torch.uint8),
        "emb": torch.randn(1, 3, 4),
        "emb_len": torch.tensor([2]),
    }
    results = []
    for backend in ("triton", "reference"):
        with use_backend(backend):
            loss, metrics = model.loss(batch)
        grads = torch.autograd.grad(loss, list(model.parameters()))
        results.append((metrics, torch.cat([grad.flatten() for grad in grads])))
    (metrics, grad), (expected_metrics, expected_grad) = results
    assert expected_metrics["symbol_hinge"] > 0
    torch.testing.assert_close(metrics, expected_metrics, atol=1e-4, rtol=1e-4)
    assert (grad - expected_grad).norm() < 2e-3 * expected_grad.norm()
