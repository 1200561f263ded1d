"""The colour of one pixel of a figure.

A pixel that is not ground is centred on `ground + coverage · (shade · ink − ground)`. Its `base`
distribution is a logistic whose channels are coupled by the errors in those three factors. Like
a ground, it may copy an earlier pixel of its leaf, so an object's own tint is paid for once:

    q(x) = base(x) · (α + earlier pixels equal to x) / (α · (1 − base(ground)) + Σ base(earlier)).
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.kernels.emission.problem import HALF_BIN
from sprig.model.bind.config import BindConfig
from sprig.model.bind.ground import LOG_UNIFORM
from sprig.model.patches import pack, unpack
from sprig.model.pixels import logistic_noise, to_bytes, to_unit

# The share of `base` that is uniform. It keeps 1 − base(ground) away from zero.
WILD = 1e-4
# Factors stop at exp(_FAR), which is lost beside that share and keeps (slow) subnormals away.
_FAR = -41.0
_ENDLESS = 1e4  # half the width of a tail
LOG_SCALE_PER_DEVIATION = math.log(math.sqrt(3) / math.pi)


class CoupledLogistic(NamedTuple):
    """A coupled logistic. Each field is [3, ...]."""

    means: Tensor
    log_scales: Tensor
    couplings: Tensor  # green on red, blue on red, blue on green

    def prob(self, codes: Tensor, row: Tensor | slice = slice(None)) -> Tensor:
        """base(colour) under the logistics in `row`, broadcast.

        The uniform share dwarfs whatever underflows, so this needs no logs. An inner bin has
        σ(a) − σ(b) = σ(a) · σ(−b) · (1 − exp(b − a)), and a tail one of the two sigmoids.
        """
        rates = (-self.log_scales).exp()
        widths = -torch.expm1(-2 * HALF_BIN * rates)
        own = CoupledLogistic(*(field[:, row] for field in self))
        errors: list[Tensor] = []
        total = self.means.new_tensor(1 - WILD)
        for index, value in enumerate(unpack(codes).unbind(-1)):
            errors.append(to_unit(value.to(total.dtype)) - own._mean(index, errors))
            rate, half = rates[index, row], total.new_tensor(HALF_BIN)
            top, bottom = (half.where(value != edge, _ENDLESS) for edge in (255, 0))
            for distance in (top + errors[-1], bottom - errors[-1]):
                total = total * (distance * rate).clamp(min=_FAR).sigmoid()
            is_inner = (value > 0) & (value < 255)
            total = (total * widths[index, row].where(is_inner, 1.0)).clamp(min=math.exp(_FAR))
        return total + WILD * math.exp(LOG_UNIFORM)

    def draw(self, generator: torch.Generator) -> Tensor:
        noise = self.log_scales.exp() * logistic_noise(self.means, generator)
        errors: list[Tensor] = []
        channels = []
        for index in range(3):
            mean = self._mean(index, errors)
            channels.append(to_bytes(mean + noise[index]))
            errors.append(to_unit(channels[-1].to(mean.dtype)) - mean)
        drawn, device = pack(torch.stack(channels, -1)), noise.device
        uniform = torch.randint(2**24, drawn.shape, generator=generator, device=device).int()
        wild = torch.rand(drawn.shape, generator=generator, device=device) < WILD
        return uniform.where(wild, drawn)

    def _mean(self, channel: int, errors: list[Tensor]) -> Tensor:
        mean = self.means[channel]
        for earlier, error in enumerate(errors):
            mean = mean.addcmul(self.couplings[channel - 1 + earlier], error)
        return mean


class Tolerances(nn.Module):
    """How far pixels stray from their stencil, pattern and ink. Colours run from 0 to 2."""

    bare: Tensor  # [coverages] the logit that a pixel is ground
    log_alpha: Tensor  # [coverages]
    coverage: Tensor  # [coverages] log standard deviations, like the rest
    shade: Tensor  # [shades]
    ink: Tensor  # [inks]
    rounding: Tensor  # []

    def __init__(self, config: BindConfig) -> None:
        super().__init__()
        self.register_buffer("bare", torch.linspace(3.0, -12.0, config.coverages))
        self.register_buffer("log_alpha", torch.full((config.coverages,), -7.0))
        self.register_buffer("coverage", torch.full((config.coverages,), -3.0))
        self.register_buffer("shade", torch.full((config.shades,), -4.0))
        self.register_buffer("ink", torch.full((config.inks,), -3.0))
        self.register_buffer("rounding", torch.tensor(-5.5))


class Inks(nn.Module):
    colours: Tensor  # [inks, 3] on [-1, 1]
    shades: Tensor  # [shades] factors on an ink

    def __init__(self, config: BindConfig) -> None:
        super().__init__()
        self.copies = config.ink_copies
        self.register_buffer("colours", 2 * torch.rand(config.inks, 3) - 1)
        self.register_buffer("shades", torch.linspace(1.0, 0.5, config.shades))
        self.tolerances = Tolerances(config)

    def logistic(self, ground: Tensor, step: Tensor, shade: Tensor, ink: Tensor) -> CoupledLogistic:
        """For a packed ground and indices of coverage, shade and ink, of equal rank, broadcast."""
        spread = self.tolerances
        under = to_unit(unpack(ground).to(self.shades.dtype)).movedim(-1, 0) + 1
        colour, factor = self.colours[ink].movedim(-1, 0) + 1, self.shades[shade]
        coverage = step.to(under.dtype) / (len(spread.coverage) - 1)
        contrast = factor * colour - under
        by_coverage = spread.coverage[step].exp() * contrast
        by_shade = spread.shade[shade].exp() * coverage * colour
        own = (coverage * factor * spread.ink[ink].exp()).square() + (2 * spread.rounding).exp()

        def shared(i: int, j: int) -> Tensor:
            return by_coverage[i] * by_coverage[j] + by_shade[i] * by_shade[j]

        # The covariance as L·D·Lᵀ: D has each channel's variance given those before it.
        red = shared(0, 0) + own
        g_r, b_r = shared(1, 0) / red, shared(2, 0) / red
        green = torch.maximum(shared(1, 1) + own - g_r.square() * red, own)
        b_g = (shared(2, 1) - g_r * b_r * red) / green
        blue = torch.maximum(shared(2, 2) + own - b_r.square() * red - b_g.square() * green, own)
        log_scales = torch.stack([red, green, blue]).log() / 2 + LOG_SCALE_PER_DEVIATION
        return CoupledLogistic(
            under + coverage * contrast - 1, log_scales, torch.stack([g_r, b_r, b_g])
        )

    @property
    def sizes(self) -> tuple[int, int, int]:
        return len(self.tolerances.coverage), len(self.shades), len(self.colours)

    def every_logistic(self, ground: Tensor) -> tuple[CoupledLogistic, Tensor]:
        """On grounds [n], with fields [3, n, coverages · shades · inks]; and α along that axis."""
        grid = torch.meshgrid(
            [torch.arange(n, device=ground.device) for n in self.sizes], indexing="ij"
        )
        logistic = self.logistic(ground[:, None], *(index.reshape(1, -1) for index in grid))
        return logistic, self.tolerances.log_alpha[grid[0].flatten()].exp()

    def log_prob(self, codes: Tensor, real: Tensor, ground: Tensor) -> Tensor:
        """log q of the first `real` [n, m] of inked pixels [n, m], on grounds [n].

        Returns [n, m, coverages, shades, inks], and 0 for padding.
        """
        logistic, alpha = self.every_logistic(ground)
        # An object repeats its colours, so each distinct one is scored once.
        leaf = torch.arange(len(codes), device=codes.device)[:, None]
        distinct, which = (leaf << 24 | codes.where(real, 0)).unique(return_inverse=True)
        base = logistic.prob((distinct & 2**24 - 1)[:, None], distinct >> 24)
        # q = base · weight / total: the module's formula, for [n, m, coverages · shades · inks].
        total = (alpha * (1 - logistic.prob(ground[:, None])))[:, None]
        weight = alpha
        if self.copies:
            earlier = F.pad(F.embedding(which[:, :-1], base), (0, 0, 1, 0))
            total = total + earlier.cumsum(1)
            weight = alpha + (which[..., None] == which[:, None]).tril(-1).sum(2, keepdim=True)
        scores = (F.embedding(which, base) * weight / total).log() * real[..., None]
        return scores.unflatten(2, self.sizes)

    def draw(
        self,
        logistic: CoupledLogistic,
        step: Tensor,
        earlier: Tensor,
        ground: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        """One inked pixel of each of n leaves, from logistics [n, 1] and earlier pixels [n, m]."""
        copyable = (earlier != ground[:, None]) & self.copies
        weights = torch.cat(
            [self.tolerances.log_alpha[step].exp(), logistic.prob(earlier) * copyable], 1
        )
        colour = ground
        # Drawing again whenever the ground comes up is what 1 − base(ground) accounts for.
        while (again := colour == ground).any():
            options = torch.cat([logistic.draw(generator), earlier], 1)
            drawn = options.gather(1, torch.multinomial(weights, 1, generator=generator))[:, 0]
            colour = drawn.where(again, colour)
        return colour
