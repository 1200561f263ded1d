"""How much an evaluation measures."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Sizes:
    prompts: int
    """Per strict category, with one sample each."""
    card_samples: int
    """Per prompt of the minimal pairs and held-out combinations."""
    scored: int
    """Scenes for bpd and Δc. This and the next four are what a slow model pays for."""
    parsed: int
    near_miss: int
    among_8: int
    usage: int
    probe_steps: int = 1500
    baseline_steps: int = 512

    def at_most(self, other: "Sizes") -> "Sizes":
        return Sizes(*map(min, astuple(self), astuple(other)))


FULL = Sizes(400, 64, scored=1000, parsed=2000, near_miss=300, among_8=128, usage=256)

QUICK = {
    "v0.1": Sizes(8, 16, scored=24, parsed=32, near_miss=8, among_8=4, usage=16),
    "bind": Sizes(60, 32, scored=64, parsed=96, near_miss=40, among_8=16, usage=32),
}
"""By model kind: `main64` costs several times as much for each image and each caption."""
