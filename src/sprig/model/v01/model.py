"""The v0.1 model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.grammar.dense import DenseGrammar
from sprig.kernels.emission import problem
from sprig.model.inputs import checked_captions, distinct_captions
from sprig.model.pixels import to_unit
from sprig.model.precision import network_precision
from sprig.model.seam import Evidence
from sprig.model.sprig import Reduce, SprigModel
from sprig.model.v01.atlas import COARSE, SIDE, Atlas, coarse_for, resampled
from sprig.model.v01.config import V01Config
from sprig.model.v01.objective import HingedObjective, hinged_loss
from sprig.model.v01.painting import paint_leaves
from sprig.model.v01.rules import Modulation, RuleNetwork, leaf_light
from sprig.model.v01.texels import AtlasEvidence, AtlasTexels, TexelPrior

REVIVED_LOG_SCALES = (-5.0, -4.5, -3.0, -1.0)
"""One per component: sharp enough to win its own crop, broad enough to learn from similar ones."""
GROUND = 1
"""This component takes the crop's median colour, so it also fits that ground with nothing on it."""
PRIMED_GAIN, PRIMED_FLOOR = 16, -15.0
"""The factor on a new model's rule logits, and the least logit added to a child's."""


class V01Model(SprigModel):
    config: V01Config
    config_class = V01Config
    objective: HingedObjective = HingedObjective()
    exact_masking = True
    weighs_pixels = True

    tau: Tensor  # divides the rules' logits; part of the model
    eta: Tensor  # tempers the leaves' scores; in training only

    def __init__(self, config: V01Config) -> None:
        super().__init__(config)
        self.n_symbols, self.n_texels = config.symbols, config.texels
        self.register_buffer("tau", torch.tensor(1.0))
        self.register_buffer("eta", torch.tensor(0.0))
        self.rules = RuleNetwork(config)
        self.atlas = Atlas(config)

    def condition(
        self, emb: Tensor, emb_len: Tensor, bf16: bool = False
    ) -> tuple[DenseGrammar, AtlasTexels]:
        lattice, network, tau = self.lattice, self.rules, self.tau
        emb, real, row = distinct_captions(emb, emb_len)
        emb = emb.to(tau.dtype)

        def render(ids: Tensor | slice) -> Tensor:
            with network_precision(emb.device, bf16):
                return self.atlas(emb, real, ids).to(tau.dtype)[row]

        with network_precision(emb.device, bf16):
            read = Modulation(*(part.to(tau.dtype)[row] for part in network(emb, real)))
        rules = (read.rules / tau).log_softmax(2)
        children = (torch.cat([network.low_child, network.high_child]) / tau).log_softmax(1)
        stop = network.stop_logits(read.stop_features, lattice) / tau
        grammar = DenseGrammar.from_scores(lattice, stop, read.cuts / tau, rules, children)
        prior = TexelPrior(rules, (network.texel_prior / tau).log_softmax(1))
        light = leaf_light(read.field, lattice)
        return grammar, AtlasTexels(lattice, prior, light, self.atlas.bias_grid, render, self.eta)

    def loss(
        self, batch: Mapping[str, Tensor], reduce: Reduce | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The tempered loss in nats per subpixel, with its hinges, and detached metrics."""
        return hinged_loss(self.objective, *self.observe_batch(batch), self.n_texels, reduce)

    def training_evidence(self, evidence: Evidence) -> AtlasEvidence:
        """Each leaf's score is divided by κ = max(1, area^η)."""
        assert isinstance(evidence, AtlasEvidence)
        return replace(evidence, kappa=(self.lattice.leaf_areas[:, None] ** self.eta).clamp(min=1))

    def restart(self) -> None:
        self.tau.fill_(1.0)
        self.eta.fill_(0.0)

    def bytes_per_image(self) -> int:
        config, lattice = self.config, self.lattice
        sweep = 32 * lattice.n_regions * config.rank + 16 * lattice.n_cuts
        leaves = lattice.n_leaves * (64 * config.symbols + 32 * config.texels)
        atlas = 8 * config.texels * problem.CHANNELS * COARSE**2
        return sweep + leaves + atlas + 48 * config.symbols * config.width

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """Tables are the parameters that belong to no layer."""
        tables = [p for part in (self.rules, self.atlas) for p in part.parameters(recurse=False)]
        ids = set(map(id, tables))
        return {"tables": tables, "networks": [p for p in self.parameters() if id(p) not in ids]}

    def colour_shares(self, shares: Sequence[float]) -> list[tuple[nn.Parameter, Tensor]]:
        """The parameters that add straight to a colour, each with a factor that broadcasts over it.

        It is shares[j] for component j's means and couplings, the least share for the light, which
        moves all components, and 1 for the mixture's weights and scales.
        """
        by_channel = self.tau.new_tensor(shares)[:, None].repeat(1, problem.PER_COMPONENT)
        by_channel[:, problem.WEIGHT] = by_channel[:, problem.LOG_SCALES : problem.COUPLINGS] = 1
        by_channel, last = by_channel.flatten(), self.atlas.conv2
        return [
            (self.atlas.bias_grid, by_channel[:, None, None]),
            (cast(nn.Parameter, last.weight), by_channel[:, None, None, None]),
            (cast(nn.Parameter, last.bias), by_channel),
            *((part, by_channel.min()) for part in self.rules.light_out.parameters()),
        ]

    @torch.no_grad()
    def silence_renderer(self) -> list[nn.Parameter]:
        """Leave the texels to their bias grids. Returns the parameters that changed."""
        changed = list(self.atlas.conv2.parameters())
        for parameter in changed:
            parameter.zero_()
        return changed

    @torch.no_grad()
    def make_rules_persistent(self, emb: Tensor, emb_len: Tensor) -> list[nn.Parameter]:
        """Have each symbol favour one rule under this caption, and each rule the symbols that do.

        A node's children then resemble it. Returns the parameters that changed.
        """
        network = self.rules
        emb, real, _ = distinct_captions(
            *self._here(*checked_captions(self.config, emb, emb_len, 1))
        )
        for parameter in network.rule_out.parameters():
            parameter.mul_(PRIMED_GAIN)
        logits = network(emb.to(self.tau.dtype), real).rules[0]  # [S, R]
        network.rule_out.bias.sub_(logits.mean(0))  # or all symbols would favour the same few
        favour = (logits - logits.mean(0)).log_softmax(1).clamp(min=PRIMED_FLOOR).T
        children = [network.low_child, network.high_child]
        for table in children:
            table.add_(favour)
        return [*network.rule_out.parameters(), *children]

    @torch.no_grad()
    def texel_pictures(self, emb: Tensor, emb_len: Tensor) -> Tensor:
        emb, emb_len = self._here(*checked_captions(self.config, emb, emb_len))
        size = self.config.leaf, self.config.leaf
        texels = self.condition(emb[:1], emb_len[:1])[1]
        coarse, source = coarse_for(texels.render(slice(None))[0], size)
        ids, grids = (
            torch.arange(self.n_texels, device=self.device),
            resampled(texels.bias_grid, size),
        )
        light, corner = texels.light[0].mean(0).expand(len(ids), -1), F.pad(ids[:, None], (0, 2))
        pictures = ids.new_empty(len(ids), *size, 3, dtype=torch.uint8)
        paint_leaves(
            pictures, problem.Painting(size, source, coarse, grids, ids, ids, light, corner), None
        )
        return pictures

    @torch.no_grad()
    def revive_texels(
        self, ids: Tensor, crops: Tensor, emb: Tensor, emb_len: Tensor, generator: torch.Generator
    ) -> list[nn.Parameter]:
        """Make texel ids[i] draw crops[i], uint8 [n, h, w, 3], under caption i.

        Returns the parameters whose rows `ids` changed.
        """
        emb, emb_len = self._here(*checked_captions(self.config, emb, emb_len, len(crops)))
        atlas, ids = self.atlas, ids.to(self.device)
        noise = torch.randn(
            len(ids), self.config.width, generator=generator, device=generator.device
        )
        atlas.texels[ids] += 0.01 * noise.to(self.device)
        colours = F.adaptive_avg_pool2d(to_unit(crops.to(self.device)).permute(0, 3, 1, 2), SIDE)
        scales = colours.new_tensor(REVIVED_LOG_SCALES).view(-1, 1, 1, 1)
        # Neighbours under one caption share a pass of the networks.
        same = (emb[1:] == emb[:-1]).flatten(1).all(1) & (emb_len[1:] == emb_len[:-1])
        firsts = [0, *((~same).nonzero().flatten() + 1).tolist()]
        for group in map(slice, firsts, [*firsts[1:], len(ids)]):
            texels = self.condition(emb[group][:1], emb_len[group][:1])[1]
            # The crop may lie anywhere, so undo the mean light.
            gain, shift = texels.light[0].mean(0).view(2, 3, 1, 1)
            means = (colours[group] - shift) / (1 + gain).clamp(min=0.1)
            ground = means.flatten(2).median(2).values[..., None, None]
            wanted = means.new_zeros(len(means), len(scales), problem.PER_COMPONENT, SIDE, SIDE)
            wanted[:, :, problem.MEANS : problem.LOG_SCALES] = means[:, None]
            wanted[:, GROUND, problem.MEANS : problem.LOG_SCALES] = ground
            wanted[:, :, problem.LOG_SCALES : problem.COUPLINGS] = scales
            # The renderer's output is added to the grid, so the grid holds the difference.
            rendered = F.interpolate(texels.render(ids[group])[0], SIDE)
            atlas.bias_grid[ids[group]] = wanted.flatten(1, 2) - rendered
        return [atlas.texels, atlas.bias_grid]
