"""The block through which symbols, rules and texels read the caption."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.kernels.linear import Mlp, linear


class CaptionBlock(nn.Module):
    """Pre-norm cross-attention, then a feed-forward layer. Queries never see each other."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.ln_q, self.ln_kv, self.ln_f = (nn.LayerNorm(width) for _ in range(3))
        self.attn = nn.MultiheadAttention(width, heads)
        self.ffn = Mlp(width, 4 * width, width)

    def forward(self, queries: Tensor, tokens: Tensor, real: Tensor) -> Tensor:
        """queries [B or 1, N, d], tokens [B, L, d], real bool [B, L] -> [B, N, d]."""
        width, heads = queries.shape[-1], self.attn.num_heads
        weight, kv_weight = self.attn.in_proj_weight.split([width, 2 * width])
        bias, kv_bias = self.attn.in_proj_bias.split([width, 2 * width])
        both = linear(self.ln_kv(tokens), kv_weight, kv_bias)
        k, v = both.unflatten(-1, (2, heads, -1)).permute(2, 0, 3, 1, 4)
        is_short = 2 * heads * tokens.shape[1] <= width and 4 * tokens.shape[1] <= queries.shape[1]
        attend = self._attend_folded if is_short and queries.is_cpu else self._attend
        hidden = queries + attend(self.ln_q(queries), weight, bias, k, v, real)
        return hidden + self.ffn(self.ln_f(hidden))

    def _attend(
        self, queries: Tensor, weight: Tensor, bias: Tensor, k: Tensor, v: Tensor, real: Tensor
    ) -> Tensor:
        """k and v are [B, heads, L, d / heads]. Shared queries are projected once."""
        q = linear(queries, weight, bias).expand(len(k), -1, -1)
        q = q.unflatten(-1, (k.shape[1], -1)).transpose(1, 2)
        read = F.scaled_dot_product_attention(q, k, v, real[:, None, None])
        return linear(read.transpose(1, 2).flatten(2), *self.attn.out_proj.parameters())

    def _attend_folded(
        self, queries: Tensor, weight: Tensor, bias: Tensor, k: Tensor, v: Tensor, real: Tensor
    ) -> Tensor:
        """The same, with both projections applied to the few tokens and not to the many queries."""
        _, heads, _, size = k.shape
        k, out = k / size**0.5, self.attn.out_proj
        keys = torch.einsum("bhle,hed->bhld", k, weight.view(heads, size, -1)).flatten(1, 2)
        values = torch.einsum("bhle,dhe->bdhl", v, out.weight.view(-1, heads, size)).flatten(2)
        offsets = (k * bias.view(heads, 1, size)).sum(3).where(real[:, None], -torch.inf)
        rows = []
        for own, key, offset, value in zip(
            queries.expand(len(k), -1, -1), keys, offsets, values, strict=True
        ):
            scores = linear(key, own).view(*offset.shape, -1) + offset[..., None]
            rows.append(linear(scores.softmax(1).flatten(0, 1).T, value, out.bias))
        return torch.stack(rows)
