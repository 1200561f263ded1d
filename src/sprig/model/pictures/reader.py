"""The caption network: each token votes for kinds of object, in the slot that it falls in."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.kernels.linear import Linear
from sprig.model.pictures.config import PicturesConfig

WIDTH, WINDOW = 64, 5
GAIN = 4.0  # the length of a token's vector, which suits it to the ground's learning rate
OPENS_BIAS = -2.0  # about one token in eight opens a new slot, before any training


class KindReader(nn.Module):
    def __init__(self, config: PicturesConfig, n_steering: int) -> None:
        super().__init__()
        self.slots = config.slots
        self.project, self.mix = Linear(config.emb_dim, WIDTH), Linear(WINDOW * WIDTH, WIDTH)
        self.gates, self.steering = Linear(WIDTH, 2), Linear(2 * WIDTH, n_steering)
        self.votes = Linear(config.emb_dim, config.kinds, bias=False)
        for head in (self.gates, self.steering, self.votes):
            for parameter in head.parameters():
                nn.init.normal_(parameter, std=0.003)

    def forward(self, emb: Tensor, emb_len: Tensor) -> tuple[Tensor, Tensor]:
        """Logits for each slot's kind, [B, slots, kinds], and for the root, [B, n_steering].

        A token falls in the slots nearest to the count of tokens, up to it, that open a new one.
        """
        real = (torch.arange(emb.shape[1], device=emb.device) < emb_len[:, None])[..., None]
        words = F.layer_norm(emb.where(real, 0.0), emb.shape[2:])
        words = words * GAIN / math.sqrt(emb.shape[2])
        tokens = F.pad(self.project(words) * real, (0, 0, WINDOW // 2, WINDOW // 2))
        tokens = F.gelu(self.mix(tokens.unfold(1, WINDOW, 1).flatten(2))) * real
        opens, speaks = self.gates(tokens).split(1, 2)  # [B, L, 1]
        count = (opens + OPENS_BIAS).sigmoid().cumsum(1)
        distance = count - torch.arange(self.slots, device=emb.device)
        membership = (-3 * distance.square()).softmax(2) * 2 * speaks.sigmoid()  # [B, L, slots]
        summary = torch.cat([tokens.relu().amax(1), tokens.sum(1) / 8], 1)
        return membership.mT @ self.votes(words), self.steering(summary)
