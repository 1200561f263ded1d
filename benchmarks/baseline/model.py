"""The baseline's contracts, with the signatures of `SprigModel`."""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.baseline import trees
from benchmarks.baseline.emission import score_leaves
from benchmarks.baseline.networks import AtlasRenderer, RuleNetwork
from benchmarks.baseline.sweep import Grammar, cut_log_probs, inside
from sprig.grammar.tree import ParseNode
from sprig.model.v01.model import V01Model
from sprig.model.v01.release import to_release


class Baseline(nn.Module):
    def __init__(self, model: V01Model) -> None:
        """A copy of the model's weights, η and device. Its τ is folded into the weights."""
        super().__init__()
        config = model.config
        sizes = config.symbols, config.rank, config.texels, config.width, config.heads
        self.gmt = RuleNetwork(*sizes, config.emb_dim)
        self.atlas = AtlasRenderer(config.texels, config.width, config.emb_dim)
        tensors = to_release(model)[1]
        self.load_state_dict({name: tensors[name] for name in tensors.keys() - {"tau", "eta"}})
        self.to(model.device)
        self.lattice, self.eta = model.lattice, model.eta.clone()
        # As specified, a GPU runs the networks of a training step in bf16.
        self.bf16 = model.objective.bf16_networks and model.device.type == "cuda"

        rects, canvas = self.lattice.leaf_rects.float(), self.lattice.rects[-1, 2:]
        sides, self.centres = (
            rects[:, 2:] - rects[:, :2],
            (rects[:, :2] + rects[:, 2:]) / 2 / canvas,
        )
        area, aspect = (sides / canvas).prod(1).log() / 8, (sides[:, 0] / sides[:, 1]).log() / 4
        values = torch.stack([area, aspect, *self.centres.T], 1)
        angles = math.pi * values[..., None] * values.new_tensor([1, 2, 4, 8, 16, 32, 3, 5])
        self.geometry = torch.cat([angles.sin(), angles.cos()], 2).flatten(1)

    def condition(
        self, emb: Tensor, emb_len: Tensor, bf16: bool = False
    ) -> tuple[Grammar, Tensor, Tensor]:
        """The grammar, the atlas [B, T, 40, 16, 16] and each leaf's light [B, leaves, 6]."""
        padding = torch.arange(emb.shape[1], device=emb.device) >= emb_len[:, None]
        with torch.autocast(emb.device.type, torch.bfloat16, enabled=bf16):
            logits = self.gmt(emb.float(), padding, self.geometry)
            atlas = self.atlas(emb.float(), padding)
        u, stop, cuts, field = (part.float() for part in logits)
        tables = (table.log_softmax(-1) for table in (u, self.gmt.V, self.gmt.W, self.gmt.P_T))
        points = (2 * self.centres - 1).expand(len(emb), 1, -1, -1)
        light = F.grid_sample(field[:, :6], points, padding_mode="border", align_corners=False)
        return Grammar(*tables, stop, cut_log_probs(self.lattice, cuts)), atlas, light[:, :, 0].mT

    def _observe(
        self, image: Tensor, emb: Tensor, emb_len: Tensor, bf16: bool = False
    ) -> tuple[Grammar, Tensor]:
        grammar, atlas, light = self.condition(emb, emb_len, bf16)
        return grammar, score_leaves(self.lattice, image, atlas, light)

    def _usage(self, grammar: Grammar, ell: Tensor, twice: bool) -> tuple[Tensor, Tensor, Tensor]:
        """log Z, and the shares of texels and of symbols, which `twice` makes differentiable."""
        texel, symbol = (
            ell.new_zeros(n).requires_grad_() for n in (ell.shape[2], len(self.gmt.E_N))
        )
        log_z = inside(self.lattice, grammar, ell + texel, symbol).log_z
        texels, symbols = torch.autograd.grad(log_z.sum(), (texel, symbol), create_graph=twice)
        return log_z, texels / texels.sum(), symbols / symbols.sum()

    def log_marginal(self, image: Tensor, emb: Tensor, emb_len: Tensor) -> Tensor:
        return inside(self.lattice, *self._observe(image, emb, emb_len)).log_z

    def loss(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        grammar, ell = self._observe(batch["image"], batch["emb"], batch["emb_len"], self.bf16)
        kappa = (self.lattice.leaf_areas[:, None] ** self.eta).clamp(min=1)
        log_z, *shares = self._usage(grammar, ell / kappa, twice=True)
        texel_hinge, symbol_hinge = (F.relu(1 / (4 * len(s)) - s).sum() for s in shares)
        loss = -log_z.mean() / batch["image"][0].numel() + texel_hinge + 0.5 * symbol_hinge
        return loss, {"texel_hinge": texel_hinge.detach(), "symbol_hinge": symbol_hinge.detach()}

    def posterior_usage(self, image: Tensor, emb: Tensor, emb_len: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            grammar, ell = self._observe(image, emb, emb_len)
        with torch.enable_grad():
            _, texels, symbols = self._usage(grammar, ell, twice=False)
        return {"texel_usage": texels, "symbol_usage": symbols}

    @torch.no_grad()
    def map_parse(self, image: Tensor, emb: Tensor, emb_len: Tensor) -> list[ParseNode]:
        grammar, ell = self._observe(image, emb, emb_len)
        chart = inside(self.lattice, grammar, ell, maximum=True)
        return [trees.best_parse(self.lattice, grammar, chart, ell, b) for b in range(len(image))]

    @torch.no_grad()
    def sample(
        self, emb: Tensor, emb_len: Tensor, seed_struct: int, seed_material: int, n: int
    ) -> tuple[Tensor, list[ParseNode]]:
        """n samples of the first caption. The networks run once."""
        conditioned = self.condition(emb[:1], emb_len[:1])
        structure, material = (
            torch.Generator(emb.device).manual_seed(seed) for seed in (seed_struct, seed_material)
        )
        drawn = [trees.draw(self.lattice, *conditioned, (structure, material)) for _ in range(n)]
        return torch.stack([image for image, _ in drawn]), [tree for _, tree in drawn]
