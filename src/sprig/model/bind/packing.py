"""Captions side by side in a few full rows, so that a network spends little on padding."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

GAP = 2
"""Empty places after each caption, which a convolution cannot see across."""
ROUND = 16
"""In training, rows have a multiple of this many places, so that its products have few shapes."""


class Packing(NamedTuple):
    real: Tensor  # bool [B, L]
    place: Tensor  # [B, L] each token's index in the flattened rows
    owner: Tensor  # [rows, width] the caption at each place, or -1

    @classmethod
    def of(cls, emb_len: Tensor, length: int) -> Self:
        """First fit, longest first."""
        sizes = (emb_len + GAP).tolist()
        width = -(-max(sizes) // ROUND) * ROUND if torch.is_grad_enabled() else max(sizes)
        used: list[int] = []
        starts = [0] * len(sizes)
        for caption in sorted(range(len(sizes)), key=lambda caption: -sizes[caption]):
            row = next((i for i, n in enumerate(used) if n + sizes[caption] <= width), len(used))
            used += [0] * (row == len(used))
            starts[caption] = row * width + used[row]
            used[row] += sizes[caption]
        position = torch.arange(length, device=emb_len.device)
        real = position < emb_len[:, None]
        place = position.new_tensor(starts)[:, None] + position * real
        owner = place.new_full((len(used) * width,), -1)
        owner[place[real]] = real.nonzero()[:, 0]
        return cls(real, place, owner.view(-1, width))

    def pack(self, padded: Tensor) -> Tensor:
        """[B, L, D] -> [rows, width, D], with zeros between captions."""
        rows = padded.new_zeros(self.owner.numel(), padded.shape[2])
        rows[self.place[self.real]] = padded[self.real]
        return rows.unflatten(0, self.owner.shape)

    def unpack(self, rows: Tensor) -> Tensor:
        """[rows, width, D] -> [B, L, D]. Padding repeats its caption's first token."""
        found = rows.flatten(0, 1).index_select(0, self.place.flatten())
        return found.unflatten(0, self.place.shape)

    def attention_bias(self, slopes: Tensor) -> Tensor:
        """[rows, heads, width, width], from the costs of a place back and a place ahead.

        `slopes` broadcasts to [rows, heads, width, 2].
        """
        position = torch.arange(self.owner.shape[1], device=slopes.device)
        ahead = position - position[:, None]
        cost = (-ahead).relu() * slopes[..., :1] + ahead.relu() * slopes[..., 1:]
        same = self.owner[:, :, None] == self.owner[:, None]
        return (-cost).where(same[:, None], -torch.inf)
