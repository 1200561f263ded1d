"""The rule network and the atlas renderer, layer by layer, under a release's tensor names."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.lattice import CUT_TYPES


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def _table(*size: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(size))


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.ln_q, self.ln_kv, self.ln_f = (nn.LayerNorm(width) for _ in range(3))
        self.attn = nn.MultiheadAttention(width, heads, batch_first=True)
        self.ffn = _mlp(width, 4 * width, width)

    def forward(self, queries: Tensor, tokens: Tensor, padding: Tensor) -> Tensor:
        keys = self.ln_kv(tokens)
        hidden = queries + self.attn(self.ln_q(queries), keys, keys, padding, False)[0]
        return hidden + self.ffn(self.ln_f(hidden))


class RuleLogits(NamedTuple):
    u: Tensor  # [B, S, R]
    stop: Tensor  # [B, leaves, S]
    cuts: Tensor  # [B, R, 14]
    field: Tensor  # [B, 8, 16, 16]


class RuleNetwork(nn.Module):
    def __init__(self, symbols: int, rank: int, texels: int, width: int, heads: int, emb: int):
        super().__init__()
        self.E_N, self.e_k = _table(symbols, width), _table(rank, width)
        self.V, self.W, self.P_T = (
            _table(rank, symbols),
            _table(rank, symbols),
            _table(rank, texels),
        )
        self.term_bias = _table(symbols)
        self.cap_proj = nn.Linear(emb, width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(4))
        self.ln_out, self.W_u = nn.LayerNorm(width), nn.Linear(width, rank)
        self.mlp_h, self.mlp_g = _mlp(width, 64, 64), _mlp(64, 64, 64)
        self.cut_block, self.cut_ln = Block(width, heads), nn.LayerNorm(width)
        self.cut_out = nn.Linear(width, CUT_TYPES)
        self.phi_mlp = _mlp(width, 128, 512)
        self.phi_deconv1 = nn.ConvTranspose2d(32, 16, 4, 2, 1)
        self.phi_deconv2 = nn.ConvTranspose2d(16, 8, 4, 2, 1)

    def forward(self, emb: Tensor, padding: Tensor, geometry: Tensor) -> RuleLogits:
        tokens, hidden = self.cap_proj(emb), self.E_N.expand(len(emb), -1, -1)
        for block in self.blocks:
            hidden = block(hidden, tokens, padding)
        hidden = self.ln_out(hidden)
        components = self.cut_block(self.e_k.expand(len(emb), -1, -1), tokens, padding)
        pooled = (tokens * ~padding[..., None]).sum(1) / (~padding).sum(1, keepdim=True)
        seed = self.phi_mlp(pooled).view(-1, 32, 4, 4)
        return RuleLogits(
            self.W_u(hidden),
            self.mlp_g(geometry) @ self.mlp_h(hidden).mT + self.term_bias,
            self.cut_out(self.cut_ln(components)),
            self.phi_deconv2(F.gelu(self.phi_deconv1(seed))),
        )


class AtlasRenderer(nn.Module):
    def __init__(self, texels: int, width: int, emb: int):
        super().__init__()
        self.E_T, self.bias_grid = _table(texels, width), _table(texels, 40, 16, 16)
        self.q_proj, self.cap_proj = nn.Linear(width, 256), nn.Linear(emb, 256)
        self.blocks = nn.ModuleList(Block(256, 4) for _ in range(2))
        self.ln_out, self.seed = nn.LayerNorm(256), nn.Linear(256, 4096)
        self.conv1, self.conv2 = nn.Conv2d(256, 128, 3, padding=1), nn.Conv2d(128, 40, 3, padding=1)

    def forward(self, emb: Tensor, padding: Tensor) -> Tensor:
        """[B, T, 40, 16, 16]."""
        tokens, hidden = self.cap_proj(emb), self.q_proj(self.E_T).expand(len(emb), -1, -1)
        for block in self.blocks:
            hidden = block(hidden, tokens, padding)
        planes = F.gelu(self.conv1(self.seed(self.ln_out(hidden)).view(-1, 256, 4, 4)))
        planes = F.interpolate(self.conv2(F.interpolate(planes, scale_factor=2)), scale_factor=2)
        return planes.unflatten(0, (len(emb), -1)) + self.bias_grid
