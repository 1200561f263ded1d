"""A leaf's ground: a copy of a canvas corner, or a new colour from the palette.

The leaves that hold the four corners are drawn first, in reading order, and each sees the corners
before its own. Every other leaf sees all four. With `base` the state's palette mixture,

    p(g) = base(g) · (α + number of seen corners equal to g) / (α + Σ base(seen corner)),

so a state copies the corner that looks like its own palette, and draws anew if none does.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.grammar.choices import choose
from sprig.kernels.emission.reference import log_bin_mass
from sprig.kernels.inside import log_matmul
from sprig.kernels.semiring import log_sum
from sprig.lattice import Lattice
from sprig.model.bind.config import BindConfig
from sprig.model.bind.symbols import PALETTES, State
from sprig.model.patches import pack, unpack
from sprig.model.pixels import logistic_noise, to_bytes

CORNERS = 4
LOG_UNIFORM = -24 * math.log(2)


def corner_colours(codes: Tensor) -> Tensor:
    """[B, H, W] -> [B, 4], in reading order."""
    return codes[:, [0, 0, -1, -1], [0, -1, 0, -1]]


def turns(lattice: Lattice) -> Tensor:
    """The first corner that each possible leaf holds, or 4 for none: [n_leaves]."""
    x0, y0, x1, y1 = lattice.leaf_rects.T
    top, bottom, left, right = y0 == 0, y1 == lattice.canvas[0], x0 == 0, x1 == lattice.canvas[1]
    holds = [top & left, top & right, bottom & left, bottom & right, torch.ones_like(top)]
    return torch.stack(holds, 1).byte().argmax(1)


class Ground(nn.Module):
    """The palette is Q logistic colours and a uniform one. Colours are packed int32."""

    means: Tensor  # [Q, 3] on [-1, 1]
    log_scales: Tensor  # [Q, 3]

    def __init__(self, config: BindConfig) -> None:
        super().__init__()
        self.copies = config.ground_copies
        self.register_buffer("means", 2 * torch.rand(config.palette, 3) - 1)
        self.register_buffer("log_scales", torch.full((config.palette, 3), -2.0))
        self.logits = nn.Parameter(torch.zeros(PALETTES, config.palette + 1))
        self.log_alpha = nn.Parameter(torch.full((len(State), CORNERS + 1), -12.0))

    def weights(self, votes: Tensor) -> Tensor:
        """A caption's logits [B, PALETTES, Q + 1] -> log-weights [B, states, Q + 1]."""
        weights = (votes + self.logits).log_softmax(2)
        return torch.cat([weights, weights[:, State.OPEN, None]], 1)

    def log_prob(self, colours: Tensor, corners: Tensor, turn: Tensor, weights: Tensor) -> Tensor:
        """float64 [B, n, states] for colours [B, n] with turns [n], under log-weights per state."""
        base = log_matmul(self.components(torch.cat([colours, corners], 1)), weights.mT)
        base, of_corners = base[:, :-CORNERS], base[:, -CORNERS:]
        steps = torch.arange(CORNERS + 1, device=turn.device)
        sees = (steps[:-1] < steps[:, None]) & self.copies  # [turns, corners]
        log_alpha = self.log_alpha.T.double()
        seen = log_sum(of_corners[:, None].where(sees[..., None], -torch.inf), 2)
        total = torch.logaddexp(log_alpha, seen)
        matches = ((colours[..., None] == corners[:, None]) & sees[turn]).sum(2, keepdim=True)
        return base + torch.logaddexp(log_alpha[turn], matches.double().log()) - total[:, turn]

    def draw(
        self,
        corners: Tensor,
        seen: Tensor,
        log_alpha: Tensor,
        weights: Tensor,
        generator: torch.Generator,
        noisy: bool,
    ) -> Tensor:
        """[n] from corners [n, 4], of which `seen` count, α [n] and log-weights [n, Q + 1]."""
        of_corners = (self.components(corners) + weights[:, None]).logsumexp(2)
        of_corners = of_corners.where(seen & self.copies, -torch.inf)
        option = choose(torch.cat([of_corners, weights + log_alpha[:, None]], 1), generator)
        component = (option - CORNERS).clamp(0, len(self.means) - 1)
        colour = self.means[component]
        if noisy:
            colour = colour + self.log_scales[component].exp() * logistic_noise(colour, generator)
        uniform = torch.randint(2**24, option.shape, generator=generator, device=option.device)
        new = pack(to_bytes(colour)).where(option < CORNERS + len(self.means), uniform.int())
        copied = corners.gather(1, option.clamp(max=CORNERS - 1)[:, None])[:, 0]
        return copied.where(option < CORNERS, new)

    def components(self, colours: Tensor) -> Tensor:
        """[...] -> log p(colour | component), [..., Q + 1]."""
        distinct, which = colours.unique(return_inverse=True)
        scores = log_bin_mass(unpack(distinct)[:, None], self.means, self.log_scales).sum(-1)
        return F.pad(scores, (0, 1), value=LOG_UNIFORM)[which]
