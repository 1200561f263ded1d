"""The caption network: from token embeddings to what each slot, ground and root rule favours."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.model.bind.config import BindConfig
from sprig.model.bind.symbols import State

WINDOW = 5
# About one token in eight opens a new slot, before any training.
BOUNDARY_BIAS = -2.0


class Reading(NamedTuple):
    """Logits for B captions."""

    attributes: Tensor  # [B, slots, stencils + patterns + inks]
    grounds: Tensor  # [B, states, palette + 1]
    steering: Tensor  # [B, n] for the root's rules
    membership: Tensor  # [B, L, slots] each token's weight in each slot; not a logit


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear(WINDOW * width, width)
        self.out = nn.Linear(width, width)

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        padded = F.pad(self.norm(tokens) * real, (0, 0, WINDOW // 2, WINDOW // 2))
        return tokens + self.out(F.gelu(self.mix(padded.unfold(1, WINDOW, 1).flatten(2))))


class CaptionReader(nn.Module):
    """Tokens vote, and their votes add up, so a colour and a shape combine without having met."""

    def __init__(self, config: BindConfig, n_steering: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.project = nn.Linear(config.emb_dim, width)
        self.blocks = nn.ModuleList(_Block(width) for _ in range(2))
        self.norm = nn.LayerNorm(width)
        self.assign = nn.Linear(width, 1 if config.anchored_slots else config.slots)
        self.attributes = nn.Linear(width, config.stencils + config.patterns + config.inks, False)
        self.grounds = nn.Linear(width, len(State) * (config.palette + 1), False)
        self.cues = nn.Linear(width, width)
        self.steering = nn.Linear(width, n_steering)
        for head in (self.assign, self.attributes, self.grounds, self.steering):
            for parameter in head.parameters():
                nn.init.normal_(parameter, std=0.003)

    def forward(self, emb: Tensor, emb_len: Tensor) -> Reading:
        real = (torch.arange(emb.shape[1], device=emb.device) < emb_len[:, None])[..., None]
        tokens = self.project(F.layer_norm(emb.where(real, 0.0), emb.shape[2:]))
        for block in self.blocks:
            tokens = block(tokens, real)
        tokens = self.norm(tokens) * real
        logits = self.assign(tokens).to(emb.dtype)
        if self.config.anchored_slots:
            membership = count_boundaries((logits + BOUNDARY_BIAS).sigmoid(), self.config.slots)
        else:
            membership = logits.softmax(2)
        return Reading(
            membership.mT @ self.attributes(tokens),
            self.grounds(tokens.sum(1)).unflatten(1, (len(State), -1)),
            self.steering((self.cues(tokens).relu() * real).amax(1)),
            membership * real,
        )


def count_boundaries(opens: Tensor, slots: int) -> Tensor:
    """P(exactly j tokens up to this one open a new slot), [B, L, slots], from [B, L, 1]."""
    count = F.pad(torch.ones_like(opens[:, 0]), (0, slots - 1))
    counts = []
    for chance in opens.unbind(1):
        count = count.lerp(F.pad(count[:, :-1], (1, 0)), chance)
        counts.append(count)
    return torch.stack(counts, 1)
