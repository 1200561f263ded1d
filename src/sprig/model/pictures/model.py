"""The picture model: a ground network, and sprites that it discovers without labels."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.caption_limits import NO_ENCODER
from sprig.grammar.banded import BandedGrammar
from sprig.grammar.derive import leaves_of
from sprig.grammar.tree import ParseNode
from sprig.model.inputs import checked_captions, checked_images
from sprig.model.objects import Found
from sprig.model.pictures.config import PicturesConfig
from sprig.model.pictures.context import planes_of
from sprig.model.pictures.ground import FEATURES, Ground
from sprig.model.pictures.placing import Held, Placed, Placing
from sprig.model.pictures.reader import KindReader
from sprig.model.pictures.rules import EMPTY_ROW, FIRST_SLOT_ROW, ObjectRules, get_tables
from sprig.model.pictures.sprites import Sprite, SpriteBank
from sprig.model.pictures.texels import BARE, FIRST_SPRITE, SpriteEvidence, SpriteTexels
from sprig.model.seam import PartialImage
from sprig.model.sprig import Objective, Reduce, SprigModel

BARE_LOGIT_LIMIT = 7.9  # see `placing.HOPELESS`
SIGHTING_GAIN = 50.0  # nats: enough that the rules must explain every sprite that was seen
# The rules are few and their sweep is costly, so they learn in a share of the steps, from the
# batch's first pictures: with captions, twice as many.
PARSED_SHARE, PARSED = 0.25, 8


@dataclass(frozen=True)
class PicturesObjective(Objective):
    pixels: int = 6144  # of a batch, from which the ground learns


class PicturesModel(SprigModel):
    config: PicturesConfig
    config_class = PicturesConfig
    objective: PicturesObjective = PicturesObjective()
    prepare_images = 512
    learning_rates = 3e-2, 5e-3

    def __init__(self, config: PicturesConfig) -> None:
        super().__init__(config)
        self.ground, self.rules = Ground(config), ObjectRules(config)
        self.sprites = SpriteBank(config.kinds, min(config.side, *config.canvas))
        self.kind_logits = nn.Parameter(torch.zeros(config.kinds))
        self.bare_logits = nn.Parameter(torch.tensor([0.0] + [-4.0] * config.slots))
        has_captions = config.encoder != NO_ENCODER
        self.reader = KindReader(config, sum(self.rules.sizes)) if has_captions else None
        self.n_symbols, self.n_texels = self.rules.sizes[0], FIRST_SPRITE + config.kinds

    def condition(
        self, emb: Tensor, emb_len: Tensor, bf16: bool = False
    ) -> tuple[BandedGrammar, SpriteTexels]:
        config, placing = self.config, Placing(self.lattice, self.sprites)
        if self.reader is None:
            votes = emb.new_zeros(len(emb), config.slots, config.kinds)
            steering = emb.new_zeros(len(emb), sum(self.rules.sizes))
        else:
            votes, steering = self.reader(emb.to(self.dtype), emb_len)
        kinds = F.pad(votes, (0, 0, 1, 0)) + self.kind_logits  # the crowd hears no words
        kinds = kinds.where(self.sprites.sizes[:, 0] > 0, -1e4).log_softmax(2)
        bare = self.bare_logits.clamp(-BARE_LOGIT_LIMIT, BARE_LOGIT_LIMIT).expand(len(emb), -1)
        logits = torch.cat([bare[..., None], kinds], 2)  # [B, 1 + slots, T]
        logits = F.pad(logits, (0, 0, FIRST_SLOT_ROW - 1, 0), value=-torch.inf)
        logits[:, EMPTY_ROW, BARE] = 0
        texels = SpriteTexels(
            self.ground, placing, logits, get_tables(config.slots, emb.device).row
        )
        return self.rules(steering, self.lattice), texels

    def loss(
        self, batch: Mapping[str, Tensor], reduce: Reduce | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """A step of hard EM, far cheaper than the likelihood and much less noisy for its cost.

        `sightings` [n, 4] are the batch's sprites, as `Placed`; `callbacks.discovery` adds them.
        The ground learns from random subpixels, each as far as no sprite takes it. The rules and
        the caption network learn to put the sprites there, summed over all trees.
        """
        image = checked_images(self.config, batch["image"]).to(self.device)
        emb, emb_len = checked_captions(self.config, batch["emb"], batch["emb_len"], len(image))
        seen = Placed(*batch.get("sightings", image.new_zeros(0, 4).long()).to(self.device).T)
        area, count = image[0, ..., 0].numel(), max(1, self.objective.pixels)
        picture = torch.arange(count, device=self.device) % len(image)
        place = torch.randint(area, (count,), device=self.device)
        log_p = self.ground.log_prob_at(
            planes_of(image), picture, place, self.objective.bf16_networks
        )
        nll = -(log_p * self._left_to_ground(seen, len(image))[:, picture, place]).mean()

        parsed = PARSED if self.reader is None else 2 * PARSED
        layout = self._layout_nll(seen.take(seen.owner < parsed), emb[:parsed], emb_len[:parsed])
        return 3 * area * nll + layout, {"nll": nll.detach()}

    def _left_to_ground(self, seen: Placed, count: int) -> Tensor:
        """[3, count, H·W]"""
        weights = self.kind_logits.new_ones(3, count, *self.config.canvas)
        left, sizes = 1 - Sprite.unpack(self.sprites.packed).share, self.sprites.sizes.tolist()
        for owner, kind, y, x in torch.stack(seen, 1).tolist():
            height, width = sizes[kind]
            weights[:, owner, y : y + height, x : x + width] *= left[kind, :, :height, :width]
        return weights.flatten(2)

    def _layout_nll(self, seen: Placed, emb: Tensor, emb_len: Tensor) -> Tensor:
        """About −log p(these sprites at these places | caption), in nats per picture."""
        if torch.rand(()) > PARSED_SHARE or not self.sprites.sizes.any():
            # Every rank must give every parameter a gradient.
            ground = set(self.ground.parameters())
            return 0 * torch.stack([p.sum() for p in self.parameters() if p not in ground]).sum()
        grammar, texels = self.condition(*self._here(emb, emb_len))
        which, region = texels.placing.holders(seen)
        options = seen.take(which)
        scores = texels.placing.log_prior(options, region) + SIGHTING_GAIN
        bare = scores.new_zeros(len(emb), self.lattice.n_leaves)
        evidence = SpriteEvidence(texels, bare, Held(options.owner, region, options.kind, scores))
        total = SIGHTING_GAIN * len(seen.owner) - evidence.log_z(grammar)(None).sum()
        return (total / len(emb)).to(self.dtype)

    def prepare(self, image: Tensor) -> None:
        planes = planes_of(checked_images(self.config, image))
        self.ground.usual.copy_(planes.median(1, keepdim=True).values)

    def restart(self) -> None:
        self.prepare_images = type(self).prepare_images

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        tables = [*self.parameters(recurse=False), *self.rules.parameters()]
        ids = set(map(id, tables))
        return {"tables": tables, "networks": [p for p in self.parameters() if id(p) not in ids]}

    def bytes_per_image(self) -> int:
        lattice, area = self.lattice, self.config.canvas[0] * self.config.canvas[1]
        sweep = 32 * sum(self.rules.sizes) * lattice.n_regions + 16 * lattice.n_cuts
        return sweep + 4 * area * (FEATURES + 2 * self.config.kinds)

    @torch.no_grad()
    def find_objects(self, image: Tensor, tree: ParseNode) -> list[Found]:
        own = [leaf for leaf in tree.leaves() if leaf.texel != BARE]
        if not own:
            return []
        leaves, texels = leaves_of(own, self.lattice)
        image, (height, width) = image[None].to(self.device), self.config.canvas
        canvas = PartialImage(image, torch.ones_like(image[..., 0], dtype=torch.bool))
        blank = image.new_zeros(1, 1, self.config.emb_dim, dtype=self.dtype), texels.new_ones(1)
        leaves = leaves._replace(tree=torch.zeros_like(leaves.tree))
        placed = self.condition(*blank)[1].place(leaves, texels, canvas, None)
        found = []
        for leaf, (_, kind, y, x) in zip(own, torch.stack(placed, 1).tolist(), strict=True):
            down, across = self.sprites.sizes[kind].tolist()
            box = max(x, 0), max(y, 0), min(x + across, width), min(y + down, height)
            found.append(Found(leaf, box, kind))
        return found

    def object_mask(self, image: Tensor, found: Found) -> Tensor:
        body, (x0, y0, x1, y1) = self.sprites.sprites()[found.kind].body[0].cpu() > 0, found.ink
        # The canvas may have cut its box.
        top, left = (y0 == 0) * (len(body) - y1), (x0 == 0) * (body.shape[1] - x1)
        return body[top : top + y1 - y0, left : left + x1 - x0]

    def texel_name(self, texel: int) -> str:
        return "ground" if texel == BARE else f"kind {texel - FIRST_SPRITE}"

    def texel_pictures(self, emb: Tensor, emb_len: Tensor) -> Tensor:
        """On mid-grey. Only their probabilities depend on the caption."""
        side = max(1, int(self.sprites.sizes.max()))
        sprites = Sprite.unpack(F.pad(self.sprites.packed, (0,) * 6 + (FIRST_SPRITE, 0)))
        return sprites._replace(colour=sprites.colour * sprites.body).rgb[:, :side, :side]

    def object_pictures(self) -> dict[int, Tensor]:
        return {
            kind: torch.cat([sprite.rgb, 255 * sprite.body.byte().movedim(0, 2)], 2)
            for kind, sprite in self.sprites.sprites().items()
        }
