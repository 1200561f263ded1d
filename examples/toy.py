"""A whole SPRIG model: a small PCFG whose leaves are patches of one colour.

PYTHONPATH=. sprig-train --config-dir examples +experiment=toy
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sprig import SprigModel
from sprig.grammar.base import Nodes
from sprig.grammar.dense import DenseGrammar
from sprig.kernels.emission.reference import log_bin_mass
from sprig.lattice import CUT_TYPES
from sprig.model.config import ModelConfig, size
from sprig.model.families import Family, FamilyTexels, Scores
from sprig.model.patches import Observed, Patches, pack
from sprig.model.pixels import logistic_noise, to_bytes


@dataclass(frozen=True)
class ToyConfig(ModelConfig):
    nonterminals: int = size(8, most=256)
    rules: int = size(8, most=256)
    colours: int = size(16, most=256)


@dataclass(frozen=True)
class Colours(Family):
    """Each texel is a colour, with independent logistic noise on every subpixel."""

    means: Tensor  # [colours, 3] on [-1, 1]
    log_scales: Tensor

    def score(self, observed: Observed) -> Scores:
        by_pixel = log_bin_mass(observed.image[..., None, :], self.means, self.log_scales).sum(-1)
        return Scores(observed.leaf_sums(by_pixel))  # [B, H, W, colours] -> [B, leaves, colours]

    def paint(
        self, leaves: Nodes, texels: Tensor, given: Patches, generator: torch.Generator, noisy: bool
    ) -> Tensor:
        colour = self.means[texels, None, None].expand(*given.codes.shape, 3)
        if noisy:
            scale = self.log_scales[texels, None, None].exp()
            colour = colour + scale * logistic_noise(colour, generator)
        return pack(to_bytes(colour))


class ToyModel(SprigModel):
    """The caption chooses each nonterminal's rules and colours. The rest is plain tables."""

    config_class = ToyConfig
    exact_masking = True

    def __init__(self, config: ToyConfig) -> None:
        super().__init__(config)
        self.n_symbols, self.n_texels = config.nonterminals, config.colours
        self.reader = nn.Linear(config.emb_dim, self.n_symbols * (config.rules + config.colours))
        self.stop_logits = nn.Parameter(torch.zeros(self.n_symbols))
        self.cut_logits = nn.Parameter(torch.zeros(config.rules, CUT_TYPES))
        self.child_logits = nn.Parameter(torch.randn(2 * config.rules, self.n_symbols))
        self.means = nn.Parameter(2 * torch.rand(config.colours, 3) - 1)
        self.log_scales = nn.Parameter(torch.full((config.colours, 3), -2.0))

    def condition(
        self, emb: Tensor, emb_len: Tensor, bf16: bool = False
    ) -> tuple[DenseGrammar, FamilyTexels]:
        real = torch.arange(emb.shape[1], device=emb.device) < emb_len[:, None]
        caption = emb.where(real[..., None], 0.0).sum(1) / emb_len[:, None]  # the mean token
        logits = self.reader(caption).unflatten(1, (self.n_symbols, -1))
        rules, colours = logits.split([len(self.cut_logits), self.n_texels], 2)
        grammar = DenseGrammar.from_scores(
            self.lattice,
            stop_logits=self.stop_logits.expand(len(emb), self.lattice.n_leaves, -1),
            cut_logits=self.cut_logits.expand(len(emb), -1, -1),
            rules=rules.log_softmax(2),
            children=self.child_logits.log_softmax(1),
        )
        family = Colours(colours.log_softmax(2), self.means, self.log_scales)
        return grammar, FamilyTexels(grammar, [family])
