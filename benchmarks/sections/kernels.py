"""The sweep and the emission alone, and a whole training step, against the baseline."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from benchmarks.baseline import emission as plain_emission
from benchmarks.baseline import sweep as plain_sweep
from benchmarks.baseline.model import Baseline
from benchmarks.timing import Row, Work, compare
from benchmarks.workloads import SHARED_BATCH, Batch, new_model, operation, scene_batch, warm_up
from sprig.model.v01.model import V01Model
from sprig.model.v01.texels import TexelPrior


def _leaf(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_()


class Stages:
    """A model's work on one batch, cut apart where the networks end."""

    def __init__(self, model: V01Model, batch: Batch) -> None:
        self.image = batch["image"]
        with torch.no_grad():
            grammar, texels = model.condition(batch["emb"], batch["emb_len"])
            rendered = _leaf(texels.render(slice(None)))
        tables = ("stop", "cuts", "expand", "rules", "children")
        self.grammar = replace(grammar, **{name: _leaf(getattr(grammar, name)) for name in tables})
        prior = TexelPrior(self.grammar.rules, _leaf(texels.texel_prior.by_rule))
        self.texels = replace(
            texels, texel_prior=prior, light=_leaf(texels.light), render=lambda _: rendered
        )
        evidence = self.texels.observe(self.image, None)
        self.evidence = replace(evidence, scores=_leaf(evidence.scores))
        self._scores = [self.evidence.scores, prior.by_rule]
        self._scores += [getattr(self.grammar, name) for name in tables]

    def sweep(self) -> tuple[Tensor, ...]:
        return torch.autograd.grad(self.evidence.log_z(self.grammar)(None).sum(), self._scores)

    def emission(self, backward: bool) -> Work:
        return _emission(lambda: self.texels.observe(self.image, None).scores, backward)


def _emission(score: Work, backward: bool) -> Work:
    """The backward pass is dense: every (leaf, texel) pair has a gradient."""
    return (lambda: score().sum().backward()) if backward else torch.no_grad()(score)


def _plain_stages(baseline: Baseline, batch: Batch, ell: Tensor) -> list[Work]:
    with torch.no_grad():
        grammar, atlas, light = baseline.condition(batch["emb"], batch["emb_len"])
    grammar, atlas, light = plain_sweep.Grammar(*map(_leaf, grammar)), _leaf(atlas), _leaf(light)

    def score() -> Tensor:
        return plain_emission.score_leaves(baseline.lattice, batch["image"], atlas, light)

    def sweep() -> None:
        log_z = plain_sweep.inside(baseline.lattice, grammar, ell).log_z
        torch.autograd.grad(log_z.sum(), (ell, *grammar))

    return [sweep, _emission(score, False), _emission(score, True)]


def rows() -> Iterator[Row]:
    warm_up()
    tasks = "sweep, forward and back", "emission, forward", "emission, forward and back", "step"
    for name in ("main64", "smoke"):
        model, size = new_model(name), SHARED_BATCH[name]
        batch, baseline = scene_batch(model, size), Baseline(model)
        stages = Stages(model, batch)
        ours = [stages.sweep, stages.emission(False), stages.emission(True)]
        plain = _plain_stages(baseline, batch, stages.evidence.scores)
        ours.append(operation("step", model, batch))
        plain.append(operation("step", baseline, batch))
        for task, *works in zip(tasks, ours, plain, strict=True):
            yield from compare(name, task, size, *works)
