"""A caption network for free wording: a token says how many objects it brings, and what kind."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from sprig.model.bind.config import BindConfig
from sprig.model.bind.packing import GAP, Packing
from sprig.model.bind.reader import CaptionLogits
from sprig.model.bind.symbols import PALETTES, State, get_inventory
from sprig.model.reading import Cause

# What a place back and a place ahead cost each head: two look one way, one near and one far.
SLOPES = ((0.1, 4.0), (4.0, 0.1), (0.4, 0.4), (0.02, 0.02))
HEADS = len(SLOPES)
FOCUS_BIAS = -1.25
"""A token sets its pointers' slopes itself, from a quarter: in a list they must be steep."""
# About one token in twelve brings an object, before any training.
NONE_BIAS, ONE_BIAS = 5.0, 2.3
LOGIT_GAIN = 3.0
"""Sure readings need logits of ten or more, which Adam's small steps would be slow to reach."""
TINY = 1e-30


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    """On rows this short, a CPU runs these three steps four times as fast as the fused kernel."""
    q, k, v = (rearrange(x, "b t (h d) -> (b h) t d", h=HEADS) for x in (query, key, value))
    weights = bias.flatten(0, 1).baddbmm(q, k.mT, alpha=q.shape[2] ** -0.5).softmax(2)
    return rearrange(weights @ v, "(b h) t d -> b t (h d)", h=HEADS)


class _Local(nn.Module):
    """A depthwise convolution over five tokens, then a gated feed-forward layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.window = nn.Parameter(0.25 * torch.randn(2 * GAP + 1, width))
        self.up, self.down = nn.Linear(width, 3 * width), nn.Linear(3 * width // 2, width)

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        own = self.norm(tokens) * real
        near = own
        for shift, weight in enumerate(self.window.to(own.dtype), -GAP):
            near = near.addcmul(own.roll(shift, 1), weight)  # what comes round the row is a gap
        gate, value = self.up(near).chunk(2, 2)
        return tokens + self.down(F.silu(gate) * value)


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.project, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.project(self.norm(tokens)).chunk(3, 2)
        return tokens + self.out(_attend(query, key, value, bias))


class CountingReader(nn.Module):
    """Each token brings 0 to `slots` objects, or too many, and they fill the slots in turn.

    A token points at the words that describe its objects. Those words vote knowing only their
    neighbours, so a colour and a shape combine without having met.
    """

    refuses: Tensor  # bool []: whether its latest run showed it what to refuse

    def __init__(self, config: BindConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        with torch.device("cpu"):
            n_kinds = len(get_inventory(config).kinds)
        self.words = nn.Sequential(
            nn.Linear(config.emb_dim, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.phrases = _Local(width)
        self.attentions = nn.ModuleList(_Attention(width) for _ in range(config.depth))
        self.locals = nn.ModuleList(_Local(width) for _ in range(config.depth))
        self.norm = nn.LayerNorm(width)
        self.pointer = nn.Linear(width, 2 * width)
        self.focus = nn.Linear(width, 2 * HEADS)
        self.ballots = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        # A stencil has two heads, since it takes two words: its size and its shape.
        self.shares = width // 2, width // 4, width // 4
        self.sizes = config.stencils, config.patterns, config.inks
        self.votes = nn.ModuleList(map(nn.Linear, self.shares, self.sizes))
        # Stencils may depend on the count. Without this, a pointer leaves its word to tell it.
        self.crowding = nn.Linear(config.slots + 2, config.stencils, bias=False)
        self.brings = nn.Linear(width, config.slots + 3)  # 0 to slots, too many, and their side
        self.cues = nn.Linear(width, width)
        self.topics = PALETTES * (config.palette + 1), n_kinds, 1, 1, 1, Cause.COUNT - 1
        self.whole = nn.Linear(width, sum(self.topics))
        self.register_buffer("refuses", torch.tensor(False))
        for head in self._heads():
            for parameter in head.parameters():
                nn.init.normal_(parameter, std=0.003)

    def _heads(self) -> list[nn.Module]:
        return [*self.votes, self.crowding, self.focus, self.brings, self.whole]

    def matrices(self) -> list[nn.Parameter]:
        """The weights of the hidden layers."""
        heads = self._heads()
        hidden = (m for m in self.modules() if isinstance(m, nn.Linear) and m not in heads)
        return [p for layer in hidden for p in layer.parameters() if p.ndim == 2]

    def forward(self, emb: Tensor, emb_len: Tensor, blur: float = 0.0) -> CaptionLogits:
        """`blur` is the standard deviation of noise on the normalised embeddings."""
        packing, dtype = Packing.of(emb_len, emb.shape[1]), self.norm.weight.dtype
        words = F.layer_norm(packing.pack(emb).to(dtype), emb.shape[2:])
        if blur:
            words = words + torch.empty_like(words).uniform_(-(3**0.5) * blur, 3**0.5 * blur)
        each, cues = self._tokens(words, packing)
        with torch.autocast(emb.device.type, enabled=False):
            each = LOGIT_GAIN * packing.unpack(each).to(dtype)
            whole = LOGIT_GAIN * self.whole(packing.unpack(cues).max(1).values.to(dtype))
            return self._logits(each, whole, packing.real)

    def _tokens(self, words: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        """Each packed token's counts, side and attributes; and its cues about the whole scene."""
        real = (packing.owner >= 0)[..., None]
        tokens = phrases = self.phrases(self.words(words), real)
        bias = packing.attention_bias(tokens.new_tensor(SLOPES)[:, None])
        for attention, local in zip(self.attentions, self.locals, strict=True):
            tokens = local(attention(tokens, bias), real)
        tokens = self.norm(tokens)
        query, key = self.pointer(tokens).chunk(2, 2)
        slopes = F.softplus(self.focus(tokens) + FOCUS_BIAS).to(tokens.dtype)
        bias = packing.attention_bias(rearrange(slopes, "b t (h way) -> b h t way", h=HEADS))
        heard = _attend(query, key, self.ballots(phrases), bias).split(self.shares, 2)
        votes = [head(part) for head, part in zip(self.votes, heard, strict=True)]
        return torch.cat([self.brings(tokens), *votes], 2), self.cues(tokens)

    def _logits(self, each: Tensor, whole: Tensor, real: Tensor) -> CaptionLogits:
        """A slot takes its owner's side and attributes. With s[j] = ±1 as a root rule sends slot j
        low or high, and kin[j, k] from 0 to 1 as slots j and k draw alike and so stay together:

        logit(rule) = kinds[its kind] + Σ s[j] · (side[j] + order · (kin[j, first] − kin[j, last]))
        """
        slots, inventory = self.config.slots, get_inventory(self.config, each.device)
        counts = each[..., : slots + 2] + each.new_tensor([NONE_BIAS, ONE_BIAS, *[0] * slots])
        counts = counts.double().softmax(2).where(real[..., None], torch.eye(slots + 2).to(each)[0])
        owners, total = deal_slots(counts)
        per_slot = owners.to(each.dtype).mT @ each[..., slots + 2 :]  # [B, slots, 1 + attributes]
        crowd = LOGIT_GAIN**2 * self.crowding(total.detach().to(each.dtype))
        attributes = per_slot[..., 1:] + F.pad(crowd, (0, sum(self.sizes[1:])))[:, None]
        grounds, kinds, axis, order, enclosed, causes = whole.split(self.topics, 1)

        log_total = (total + TINY).log().to(each.dtype)
        start = log_total[:, inventory.load] + enclosed * (inventory.state == State.ENCLOSURE)
        low, high = (inventory.holds[child].to(each.dtype) for child in inventory.children)
        sent = low - high  # [R, slots]
        roots = (part.softmax(2).sqrt() for part in attributes.detach().split(self.sizes, 2))
        kin = torch.stack([root @ root.mT for root in roots]).prod(0)  # Bhattacharyya's overlap
        kin_sent = sent @ kin  # [B, R, slots]
        last = (inventory.holder[inventory.parent] - 1).clamp(min=0)
        with_last = kin_sent[:, torch.arange(len(last), device=last.device), last]
        lean = per_slot[..., 0] @ sent.T + order * (kin_sent[..., 0] - with_last)
        rules = kinds[:, inventory.kind] + lean
        too_many = log_total[:, -1:] - log_total[:, :-1].logsumexp(1, keepdim=True)
        return CaptionLogits(
            attributes,
            grounds.unflatten(1, (PALETTES, -1)),
            torch.cat([start, rules, 2 * axis.expand_as(kinds)], 1),
            torch.cat([F.pad(causes, (1, 0)), too_many], 1),
        )


def deal_slots(counts: Tensor) -> tuple[Tensor, Tensor]:
    """From P(token t brings k objects), [B, L, slots + 2], whose last k is "too many":

    P(token t fills slot j | some token does), [B, L, slots], and P(k in all), [B, slots + 2].

        P(t fills j) = P(more than j up to t) − P(more than j before t)
    """
    k = torch.arange(counts.shape[2], device=counts.device)
    adds_up = F.one_hot((k[:, None] + k).clamp(max=len(k) - 1)).to(counts)  # [had, brought, has]
    steps = torch.einsum("blk,hkn->lbhn", counts, adds_up)
    totals = [adds_up[0, 0].expand(len(counts), -1)]
    for step in steps:
        totals.append((totals[-1][..., None] * step).sum(1))
    more_than = torch.stack(totals, 1) @ (k[:, None] > k[:-2]).to(counts)  # [B, 1 + L, slots]
    return more_than.diff(dim=1) / (more_than[:, -1:] + TINY), totals[-1]
