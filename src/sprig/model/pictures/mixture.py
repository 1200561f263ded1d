"""The ground's distribution of one pixel: discretized logistics, and copies of known colours.

Given a logistic component, with e the error of a channel, its value less its mean:

    G ~ logistic(centre_G)
    R ~ logistic(centre_R + a·e_G)
    B ~ logistic(centre_B + b·e_G + c·e_R)

Values are rounded to levels, and levels 0 and 255 take the tails. Each channel, given the earlier
ones, is then mixed with a small uniform share, so that none costs more than 17 nats.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.choices import choose
from sprig.kernels.dispatch import is_fused
from sprig.kernels.ground import NEGLIGIBLE, TAIL, UNIFORM
from sprig.model.pixels import logistic_noise


def bin_masses(errors: Tensor, levels: Tensor, log_scales: Tensor) -> Tensor:
    """The mass of `levels` that are `errors` from the centre of a logistic, broadcast.

    A bin's mass is σ(u) − σ(l) = σ(u) · σ(−l) · (1 − exp(l − u)), which has no cancellation.
    """
    above, below = 0.5 + TAIL * (levels == 255), 0.5 + TAIL * (levels == 0)
    sharpness, far = (-log_scales).exp(), -math.log(NEGLIGIBLE)
    upper, lower = (
        F.hardtanh(bound * sharpness, -far, far).sigmoid()
        for bound in (errors + above, below - errors)
    )
    return upper * lower * (1 - F.hardtanh(-(above + below) * sharpness, -far, 0).exp())


class Mixture(NamedTuple):
    """K logistics and C copies for n pixels, in levels. The channels are green, red and blue."""

    logits: Tensor  # [K + C, n]
    centres: Tensor  # [3, K, n]
    log_scales: Tensor  # [3, K, n]
    couplings: Tensor  # [3, K, n] a, b and c
    copies: Tensor  # [3, C, n]

    def log_prob(self, colours: Tensor) -> Tensor:
        """log p(channel | the earlier channels), [3, n], for `colours` [3, n]."""
        if is_fused(self.logits):
            from sprig.kernels.ground.mixture import log_prob

            return log_prob(self, colours)
        chances = torch.stack([joint.sum(0) for joint in self._joints(colours)])
        return ((1 - UNIFORM) * chances + UNIFORM / 256).log()

    def draw(self, channel: int, colours: Tensor, generator: torch.Generator) -> Tensor:
        """Levels [n] of one channel, given the earlier channels of `colours` [3, n]."""
        logits = self._joints(colours)[channel - 1].log() if channel else self.logits
        means = colours[channel] - self._errors(colours)[channel]
        noise = self.log_scales[channel].exp() * logistic_noise(means, generator)
        options = torch.cat([(means + noise).round().clamp(0, 255), self.copies[channel]])
        level = options.gather(0, choose(logits.T, generator)[None])[0]
        chance, uniform = torch.rand(2, len(level), generator=generator, device=level.device)
        return level.where(chance >= UNIFORM, (256 * uniform).floor())

    def cooled(self, temperature: float) -> "Mixture":
        return self._replace(log_scales=self.log_scales + math.log(temperature))

    def _errors(self, colours: Tensor) -> Tensor:
        (green, red, blue), (a, b, c) = colours[:, None] - self.centres, self.couplings
        red = red - a * green
        return torch.stack([green, red, blue - b * green - c * red])

    def _joints(self, colours: Tensor) -> list[Tensor]:
        """For each channel, p(component, its level | the earlier channels): [K + C, n]."""
        errors, colours = self._errors(colours), colours[:, None]
        bins = bin_masses(errors, colours, self.log_scales)
        masses = torch.cat([bins, (colours == self.copies).to(bins.dtype)], 1)
        joints, weights = [], self.logits.softmax(0)
        for mass in masses:
            joints.append((weights + NEGLIGIBLE) * mass)
            weights = joints[-1] / joints[-1].sum(0)
        return joints
