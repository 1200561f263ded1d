"""The caption network: from token embeddings to what each slot, ground and root rule favours."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.model.bind.config import BindConfig
from sprig.model.bind.symbols import PALETTES

WINDOW = 5
ATTRIBUTES = 3  # stencil, pattern and ink
# About one token in eight opens a new slot, before any training.
BOUNDARY_BIAS = -2.0


class CaptionLogits(NamedTuple):
    """Logits for B captions."""

    attributes: Tensor  # [B, slots, stencils + patterns + inks]
    grounds: Tensor  # [B, palettes, palette + 1]
    steering: Tensor  # [B, n] for the root's rules
    causes: Tensor  # [B, causes], or [B, 1] from a network that never refuses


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
        # A token's votes come from its own embedding. Its context only says what they are for.
        self.topics = (
            config.stencils,
            config.patterns,
            config.inks,
            *[config.palette + 1] * PALETTES,
        )
        self.votes = nn.Linear(config.emb_dim, sum(self.topics), False)
        self.topic = nn.Linear(width, len(self.topics) + 1)
        # What silence means: a slot with a shape word and no texture word is probably plain.
        self.defaults = nn.Parameter(torch.zeros(ATTRIBUTES, sum(self.topics[:ATTRIBUTES])))
        self.cues = nn.Linear(width, width)
        self.steering = nn.Linear(width, n_steering)
        for head in (self.assign, self.votes, self.topic, self.steering):
            for parameter in head.parameters():
                nn.init.normal_(parameter, std=0.003)

    def forward(self, emb: Tensor, emb_len: Tensor) -> CaptionLogits:
        """For slot j and each attribute a, with sums over the tokens t:

        logits[j, a] = Σ membership[t, j] · shares[t, a] · ballots[t, a]
                       + what `defaults` adds for tanh(Σ membership[t, j] · shares[t, ·])
        """
        real = (torch.arange(emb.shape[1], device=emb.device) < emb_len[:, None])[..., None]
        words = F.layer_norm(emb.where(real, 0.0), emb.shape[2:])
        tokens = self.project(words)
        for block in self.blocks:
            tokens = block(tokens, real)
        tokens = self.norm(tokens) * real
        logits = self.assign(tokens).to(emb.dtype)
        if self.config.anchored_slots:
            membership = count_boundaries((logits + BOUNDARY_BIAS).sigmoid(), self.config.slots)
        else:
            membership = logits.softmax(2)
        shares = self.topic(tokens).softmax(2)[..., 1:] * real  # [B, L, topics]
        ballots = self.votes(words).split(self.topics, 2)  # [B, L, options] for each topic
        votes = [share * ballot for share, ballot in zip(shares.split(1, 2), ballots, strict=True)]
        mentioned = (membership.mT @ shares[..., :ATTRIBUTES]).tanh()  # [B, slots, 3]
        return CaptionLogits(
            membership.mT @ torch.cat(votes[:ATTRIBUTES], 2) + mentioned @ self.defaults,
            torch.stack(votes[ATTRIBUTES:], 2).sum(1),
            self.steering((self.cues(tokens).relu() * real).amax(1)),
            tokens.new_zeros(len(tokens), 1),
        )


def count_boundaries(opens: Tensor, slots: int) -> Tensor:
    """P(exactly j tokens up to this one open a new slot), [B, L, slots], from [B, L, 1]."""
    count = F.pad(torch.ones_like(opens[:, 0]), (0, slots - 1))
    counts = []
    for chance in opens.unbind(1):
        count = count.lerp(F.pad(count[:, :-1], (1, 0)), chance)
        counts.append(count)
    return torch.stack(counts, 1)
