import pytest
import torch
from torch import nn

from sprig.train.optim import GuardedAdamW, learning_rate_share, update_average


@pytest.mark.parametrize(
    ("step", "share"),
    [(0, 1 / 2000), (1999, 1), (2000, 1), (126_000, 0.55), (250_000, 0.1), (10**6, 0.1)],
)
def test_the_specified_schedule(step, share):
    assert learning_rate_share(step, 2000, 250_000, 0.1) == pytest.approx(share)


@pytest.mark.parametrize("clip", [None, 0.5, 100.0])
def test_the_guarded_step_is_adamw_after_clipping_and_ignores_bad_steps(clip):
    torch.manual_seed(0)
    ours = nn.Parameter(torch.randn(37))
    theirs = nn.Parameter(ours.detach().clone())
    guarded = GuardedAdamW({"tables": [ours]}, weight_decay=0.1)
    plain = torch.optim.AdamW([theirs], betas=(0.9, 0.95), weight_decay=0.1)
    for scale in (torch.nan, 3.0, 0.01, torch.inf, 1.0):
        gradient = scale * torch.randn(37)
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        _, finite = guarded.guard(torch.tensor(1.0), clip)
        guarded.step()
        assert finite == gradient.isfinite().all()
        if finite:
            nn.utils.clip_grad_norm_([theirs], clip or torch.inf)
            plain.step()
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-6)


def test_matrices_step_by_muon_ignore_bad_steps_and_resume():
    torch.manual_seed(0)
    start = torch.randn(24, 8)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    plain = torch.optim.Muon([theirs], 1e-3, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    state = None
    for scale in (3.0, torch.nan, 0.5, 1.0):
        guarded = GuardedAdamW({"matrices": [ours]}, weight_decay=0.1)
        guarded.load_state_dict(state or guarded.state_dict())
        gradient = scale * torch.randn(24, 8)
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        _, finite = guarded.guard(torch.tensor(1.0), None)
        guarded.step()
        state = guarded.state_dict()
        if finite:
            plain.step()
        assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()  # both round to bf16


def test_the_average_soon_forgets_the_first_weights():
    average = [torch.tensor(-1000.0)]
    for step in range(1, 201):
        update_average(average, [torch.tensor(float(step))], step, 0.9999)
    assert 175 < average[0] < 190


def test_the_average_settles_at_its_decay():
    average = [torch.tensor(0.0)]
    update_average(average, [torch.tensor(1.0)], 10**6, 0.9999)
    assert average[0].item() == pytest.approx(1e-4)
