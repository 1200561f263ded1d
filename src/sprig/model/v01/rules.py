"""The grammar-modulation transformer: a caption's rule logits and its illumination."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.kernels.linear import Linear, Mlp
from sprig.lattice import CUT_TYPES, Lattice
from sprig.model.v01.attention import CaptionBlock
from sprig.model.v01.config import V01Config

OCTAVES = 6
GEOMETRY = 64


class Modulation(NamedTuple):
    """What the network reads from B captions."""

    rules: Tensor  # [B, S, R] logits
    stop_features: Tensor  # [B, S, 64]
    cuts: Tensor  # [B, R, 14] logits
    field: Tensor  # [B, 8, 16, 16]


class RuleNetwork(nn.Module):
    def __init__(self, config: V01Config) -> None:
        super().__init__()
        width, symbols, rank = config.width, config.symbols, config.rank
        self.symbols = nn.Parameter(torch.randn(symbols, width))
        self.components = nn.Parameter(torch.randn(rank, width))
        self.low_child = nn.Parameter(torch.randn(rank, symbols))
        self.high_child = nn.Parameter(torch.randn(rank, symbols))
        self.texel_prior = nn.Parameter(torch.randn(rank, config.texels))
        self.stop_bias = nn.Parameter(torch.zeros(symbols))
        self.cap_proj = Linear(config.emb_dim, width)
        self.blocks = nn.ModuleList(CaptionBlock(width, config.heads) for _ in range(config.blocks))
        self.ln_out = nn.LayerNorm(width)
        self.rule_out = Linear(width, rank)
        self.stop_symbol = Mlp(width, GEOMETRY, GEOMETRY)
        self.stop_region = Mlp(GEOMETRY, GEOMETRY, GEOMETRY)
        self.cut_block = CaptionBlock(width, config.heads)
        self.cut_ln = nn.LayerNorm(width)
        self.cut_out = Linear(width, CUT_TYPES)
        self.light_seed = Mlp(width, 128, 32 * 4 * 4)
        self.light_up = nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1)
        self.light_out = nn.ConvTranspose2d(16, 8, 4, stride=2, padding=1)
        for parameter in self.light_out.parameters():
            nn.init.zeros_(parameter)

    def forward(self, emb: Tensor, real: Tensor) -> Modulation:
        tokens = self.cap_proj(emb)
        hidden: Tensor = self.symbols[None]
        for block in self.blocks:
            hidden = block(hidden, tokens, real)
        hidden = self.ln_out(hidden)
        cuts = self.cut_out(self.cut_ln(self.cut_block(self.components[None], tokens, real)))
        pooled = (tokens * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        field = self.light_out(F.gelu(self.light_up(self.light_seed(pooled).view(-1, 32, 4, 4))))
        return Modulation(self.rule_out(hidden), self.stop_symbol(hidden), cuts, field)

    def stop_logits(self, features: Tensor, lattice: Lattice) -> Tensor:
        """[B, S, 64] -> [B, n_leaves, S]."""
        regions = self.stop_region(geometry_features(lattice, features.dtype))
        return regions @ features.mT + self.stop_bias


def _centres(lattice: Lattice, dtype: torch.dtype) -> Tensor:
    """x and y of each leaf's centre, in 0…1: [n_leaves, 2]."""
    rects = lattice.leaf_rects.to(dtype)
    return (rects[:, :2] + rects[:, 2:]) / (2 * lattice.rects[-1, 2:])


def geometry_features(lattice: Lattice, dtype: torch.dtype) -> Tensor:
    """Sines and cosines of each leaf's area, aspect and centre: [n_leaves, 64]."""
    rects = lattice.leaf_rects.to(dtype)
    width, height = (rects[:, 2:] - rects[:, :2]).T
    area = (width * height / math.prod(lattice.canvas)).log() / 8
    values = torch.stack([area, (width / height).log() / 4, *_centres(lattice, dtype).T], 1)
    steps = torch.arange(OCTAVES, device=rects.device)
    frequencies = torch.cat([2**steps, 3 + 2 * steps[:2]])
    angles = math.pi * values[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], 2).flatten(1)


def leaf_light(field: Tensor, lattice: Lattice) -> Tensor:
    """The field [B, 8, 16, 16] at each leaf's centre: gains and shifts, [B, n_leaves, 6]."""
    points = (2 * _centres(lattice, field.dtype) - 1).expand(len(field), 1, -1, -1)
    read = F.grid_sample(field[:, :6], points, padding_mode="border", align_corners=False)
    return read[:, :, 0].mT
