"""The block through which symbols, rules and texels read the caption."""

import torch.nn.functional as F
from torch import Tensor, nn


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


class CaptionBlock(nn.Module):
    """Pre-norm cross-attention, then a feed-forward layer. Queries never see each other."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.ln_q, self.ln_kv, self.ln_f = (nn.LayerNorm(width) for _ in range(3))
        self.attn = nn.MultiheadAttention(width, heads)
        self.ffn = mlp(width, 4 * width, width)

    def forward(self, queries: Tensor, tokens: Tensor, real: Tensor) -> Tensor:
        """queries [B or 1, N, d], tokens [B, L, d], real bool [B, L] -> [B, N, d]."""
        attn, width = self.attn, queries.shape[-1]
        weights, biases = (p.split([width, 2 * width]) for p in self._projection())
        # Called directly, the module would project shared queries once per caption.
        q = F.linear(self.ln_q(queries), weights[0], biases[0]).expand(len(tokens), -1, -1)
        k, v = F.linear(self.ln_kv(tokens), weights[1], biases[1]).chunk(2, -1)
        q, k, v = (x.unflatten(-1, (attn.num_heads, -1)).transpose(1, 2) for x in (q, k, v))
        read = F.scaled_dot_product_attention(q, k, v, real[:, None, None])
        hidden = queries + attn.out_proj(read.transpose(1, 2).flatten(2))
        return hidden + self.ffn(self.ln_f(hidden))

    def _projection(self) -> tuple[Tensor, Tensor]:
        return self.attn.in_proj_weight, self.attn.in_proj_bias
