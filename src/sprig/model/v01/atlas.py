"""The texel atlas: each texel reads the caption and is rendered to 40 channels a pixel."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.kernels.emission.problem import CHANNELS
from sprig.kernels.linear import Linear, linear
from sprig.model.v01.attention import CaptionBlock
from sprig.model.v01.config import ATLAS_HEADS, V01Config
from sprig.model.v01.convolutions import SEED, KeptFold, upsampled_conv

COARSE, SIDE = 8, 16
"""Pixels a side: of the renderer's output, and of the bias grid."""


class Atlas(nn.Module):
    def __init__(self, config: V01Config) -> None:
        super().__init__()
        width = config.atlas_width
        self.texels = nn.Parameter(torch.randn(config.texels, config.width))
        self.bias_grid = nn.Parameter(torch.zeros(config.texels, CHANNELS, SIDE, SIDE))
        self.q_proj = Linear(config.width, width)
        self.cap_proj = Linear(config.emb_dim, width)
        self.blocks = nn.ModuleList(CaptionBlock(width, ATLAS_HEADS) for _ in range(2))
        self.ln_out = nn.LayerNorm(width)
        self.seed = Linear(width, width * SEED**2)
        self.conv1 = nn.Conv2d(width, width // 2, 3, padding=1)
        self.conv2 = nn.Conv2d(width // 2, CHANNELS, 3, padding=1)
        self._fold = KeptFold()

    def forward(self, emb: Tensor, real: Tensor, ids: Tensor | slice = slice(None)) -> Tensor:
        """The texels `ids` before their bias grid: [B, texels, 40, 8, 8]."""
        tokens, hidden = self.cap_proj(emb), self.q_proj(self.texels[ids])[None]
        for block in self.blocks:
            hidden = block(hidden, tokens, real)
        features = F.gelu(self._seed_and_convolve(self.ln_out(hidden).flatten(0, 1)))
        return upsampled_conv(self.conv2, features).unflatten(0, hidden.shape[:2])

    def _seed_and_convolve(self, hidden: Tensor) -> Tensor:
        """[n, width] -> [n, 16 pixels, width / 2]."""
        count, width = hidden.shape
        if 3 * count <= width:  # too few texels to pay for folding the two maps into one
            return self.conv1(self.seed(hidden).view(count, width, SEED, SEED)).flatten(2).mT
        return linear(hidden, *self._fold(self.seed, self.conv1)).view(count, SEED**2, -1)


def resampled(grids: Tensor, size: tuple[int, int]) -> Tensor:
    """[..., 40, 16, 16] average-pooled to a leaf's size: [..., 40, pixels]."""
    for dim, side in zip((-2, -1), size, strict=True):
        if 2 * side == SIDE:  # the usual case, and quicker than the products below
            first, second = grids.unflatten(dim, (side, 2)).unbind(dim)
            grids = first.lerp(second, 0.5)
    if grids.shape[-2:] != size:
        grids = (
            _pooling(grids.shape[-2], size[0], grids)
            @ grids
            @ _pooling(grids.shape[-1], size[1], grids).T
        )
    return grids.flatten(-2)


def _pooling(before: int, after: int, like: Tensor) -> Tensor:
    """The matrix of adaptive average pooling, [after, before]."""
    identity = torch.eye(before, dtype=like.dtype, device=like.device)
    return F.adaptive_avg_pool1d(identity, after).T


def coarse_for(coarse: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """The renderer's output for leaves of a size: [..., 40, Q], and each pixel's column of it."""
    if all(side == COARSE or side % SIDE == 0 for side in size):
        down, across = (torch.arange(n, device=coarse.device) * COARSE // n for n in size)
        return coarse.flatten(-2), (down[:, None] * COARSE + across).flatten()
    pooled = resampled(coarse.repeat_interleave(2, -1).repeat_interleave(2, -2), size)
    return pooled, torch.arange(pooled.shape[-1], device=coarse.device)
