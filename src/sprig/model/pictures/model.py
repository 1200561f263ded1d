"""The picture model: a ground network, and sprites that it discovers without labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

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
from sprig.model.pictures.residuals import FIRST_HEAD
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
MANY_CUTS = 2**14  # on a larger lattice, the share falls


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
        sizes = config.width, config.depth, config.components, config.heads
        self.ground, self.rules = Ground(config.canvas, *sizes), ObjectRules(config)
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
        return self.rules(steering, self.lattice, placing.usual_cells()), texels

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
        nll, area = self._pixel_nll(image, seen), image[0, ..., 0].numel()
        parsed = PARSED if self.reader is None else 2 * PARSED
        layout = self._layout_nll(seen.take(seen.owner < parsed), emb[:parsed], emb_len[:parsed])
        return 3 * area * nll + layout, {"nll": nll.detach()}

    def _pixel_nll(self, image: Tensor, seen: Placed) -> Tensor:
        """The part of −log p(subpixel | the sightings) that the network can change, on average."""
        shares = self.kind_logits.new_zeros(3, *image.shape[:3])
        heads = shares.new_full(image.shape[:3], -1, dtype=torch.long)
        bank, sizes = Sprite.unpack(self.sprites.packed), self.sprites.sizes.tolist()
        head_of = (bank.predictor[:, 0, 0, 0].long() - FIRST_HEAD).tolist()
        for owner, kind, y, x in torch.stack(seen, 1).tolist():
            height, width = sizes[kind]
            box = owner, slice(y, y + height), slice(x, x + width)
            share = bank.share[kind, :, :height, :width]
            if head_of[kind] >= 0:
                heads[box].masked_fill_(share[0] > shares[0][box], head_of[kind])
            shares[:, *box].clamp_(min=share)

        planes, count = planes_of(image), max(1, self.objective.pixels)
        picture = torch.arange(count, device=self.device) % len(image)
        place = torch.randint(heads[0].numel(), (count,), device=self.device)
        share, head = shares.flatten(2)[:, picture, place], heads.flatten(1)[picture, place]
        context = self.ground(planes, picture, place, self.objective.bf16_networks)
        colours = planes[:, picture, place].to(self.dtype)
        log_p = self.ground.mixture(context).log_prob(colours)
        total = (log_p * (1 - share) * (head < 0)).sum() + 0 * self.ground.heads.sum()
        if len(its := (head >= 0).nonzero()[:, 0]):
            other = self.ground.mixture(context.take(its), head[its]).log_prob(colours[:, its])
            is_open = self.ground.is_open(planes, picture[its], place[its], self.sprites.hues)
            other = other.exp().where(is_open.gather(0, head[None, its]), 1 / 256)
            total = total + log_p[:, its].exp().lerp(other, share[:, its]).log().sum()
        return -total / (3 * count)

    def _layout_nll(self, seen: Placed, emb: Tensor, emb_len: Tensor) -> Tensor:
        """About −log p(these sprites at these places | caption), in nats per picture."""
        share = PARSED_SHARE * min(1, MANY_CUTS / self.lattice.n_cuts) ** 0.5
        if torch.rand(()) > share or not self.sprites.sizes.any():
            # Every rank must give every parameter a gradient.
            ground = set(self.ground.parameters())
            return 0 * torch.stack([p.sum() for p in self.parameters() if p not in ground]).sum()
        grammar, texels = self.condition(*self._here(emb, emb_len))
        # Objects that fit in the slots must use them, or the crowd would learn first and keep them.
        tables, count = (
            get_tables(self.config.slots, self.device),
            seen.owner.bincount(minlength=len(emb)),
        )
        is_wanted = tables.load == count.where(count <= self.config.slots, -1)[:, None]
        grammar = replace(grammar, start=grammar.start.where(is_wanted, -torch.inf))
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
        matrices = self.ground.matrices()
        ids = set(map(id, tables + matrices))
        networks = [p for p in self.parameters() if id(p) not in ids]
        return {"tables": tables, "networks": networks, "matrices": matrices}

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
        return self._without_parts(found)

    def _without_parts(self, found: list[Found]) -> list[Found]:
        """A thing that is not round may take several blobs of a head. The largest stands for it."""
        sprites, wholes = self.sprites.sprites(), list[Found]()

        def is_part(part: Found, whole: Found) -> bool:
            own, other = sprites[part.kind], sprites[whole.kind]
            a, b = (torch.tensor(each.ink).view(2, 2).sum(0) / 2 for each in (part, whole))
            touch = bool((a - b).norm() < (own.size[0] + other.size[0]) / 2 + 1)
            return touch and own.head == other.head >= 0

        for each in sorted(found, key=lambda each: -sprites[each.kind].size[0]):
            if not any(is_part(each, whole) for whole in wholes):
                wholes.append(each)
        return [each for each in found if each in wholes]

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
