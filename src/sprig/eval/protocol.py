"""What a suite of measurements is given, and what it gives back."""

from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any, Protocol

import torch

from sprig.eval.report import Gallery

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel


@dataclass(frozen=True)
class Sizes:
    """How much an evaluation measures."""

    prompts: int
    """Per strict category, with one sample each."""
    pair_samples: int
    """Per prompt of the minimal pairs and held-out combinations."""
    scored: int
    """Images for bpd and Δc. This and the next four are what a slow model pays for."""
    parsed: int
    near_miss: int
    among_8: int
    usage: int
    classifier_steps: int = 1500
    baseline_steps: int = 512

    def at_most(self, other: "Sizes") -> "Sizes":
        return Sizes(*map(min, astuple(self), astuple(other)))


FULL = Sizes(400, 64, scored=1000, parsed=2000, near_miss=300, among_8=128, usage=256)
QUICK = Sizes(60, 32, scored=64, parsed=96, near_miss=40, among_8=16, usage=32)
QUICK_IF_COSTLY = Sizes(8, 16, scored=24, parsed=32, near_miss=8, among_8=4, usage=16)
COSTLY_BYTES = 2**25
"""An image's time goes with the memory that it fills, which a model states."""


@dataclass(frozen=True)
class Findings:
    """Top-level keys of metrics.json, the report's pictures, and what was measured, in words."""

    metrics: dict[str, Any]
    samples: list[Gallery]
    parses: list[Gallery]
    worst: list[Gallery]
    measured_on: str


class Suite(Protocol):
    """Its constructor refuses what it cannot measure, so that no work is wasted."""

    def run(self, model: "SprigModel", sizes: Sizes, seed: int) -> Findings: ...


def quick_sizes(model: "SprigModel") -> Sizes:
    return QUICK_IF_COSTLY if model.bytes_per_image() > COSTLY_BYTES else QUICK


def untrained(model: "SprigModel") -> "SprigModel":
    """The same architecture at its initial weights: a control for every suite."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return type(model)(model.config).to(model.device).eval()
