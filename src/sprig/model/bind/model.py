"""The binding model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.data.example import NO_TIER
from sprig.errors import SprigError
from sprig.grammar.banded import BandedGrammar
from sprig.grammar.tree import ParseNode
from sprig.model.bind.caption_noise import with_noise_tokens
from sprig.model.bind.config import BindConfig
from sprig.model.bind.counting_reader import CountingReader
from sprig.model.bind.figures import Figures
from sprig.model.bind.gist import Gist, find_gists, gist_log_prob
from sprig.model.bind.ground import Ground
from sprig.model.bind.lexicon import Lexicon
from sprig.model.bind.lossy import Lossy
from sprig.model.bind.readback import learn_names, object_words, reading_of
from sprig.model.bind.reader import CaptionLogits, CaptionReader
from sprig.model.bind.rules import SlotRules
from sprig.model.bind.smooth import Smooth
from sprig.model.bind.symbols import PALETTES, get_inventory
from sprig.model.bind.texels import (
    FIRST_FIGURE,
    SMOOTH,
    FigureFamily,
    FlatFamily,
    GroundedTexels,
    SmoothFamily,
)
from sprig.model.bind.views import Views
from sprig.model.inputs import checked_captions, checked_images, distinct_captions
from sprig.model.patches import Patches, interior, pack, unpack
from sprig.model.precision import network_precision
from sprig.model.reading import Reading
from sprig.model.seam import Texels
from sprig.model.sprig import Objective, Reduce, SprigModel

# Flat, smooth, and a figure that no slot asked for. The last starts rare, so slots get the objects.
BODY_LOGITS = (0.0, -8.0, -12.0)
PLAIN_PENALTY = 4.0
"""Nats that zones or an enclosure must gain to be in a gist."""
MOST_GISTS = 2**17
LOSSY_WEIGHTS = {"smooth": 1.0, "flat": 0.3, "figure": 0.3}


@dataclass(frozen=True)
class BindObjective(Objective):
    """With `gists`, the caption network trains alone, on likelihoods from each picture's gist.

    The next two keys apply then: the weight of refusals, and noise on the embeddings.
    With `lossy`, that part trains alone, on the batch's photographs and on copies of its scenes.
    """

    gists: bool = False
    refusal_weight: float = 1.0
    blur: float = 0.0
    lossy: bool = False


class BindModel(SprigModel):
    config: BindConfig
    config_class = BindConfig
    quick_in_torch = True
    objective: BindObjective = BindObjective()
    prepare_images = 8192
    learning_rates = 5e-2, 1e-3
    word_examples = 4096
    optional_parts = ("lexicon",)
    incidental_parts = ("lexicon", "lossy")
    retired_buffers: ClassVar[Mapping[str, float]] = {"tau": 1.0, "eta": 0.0}

    def __init__(self, config: BindConfig) -> None:
        super().__init__(config)
        self.rules = SlotRules(config)
        self.reader = (
            CountingReader(config)
            if config.reader == "counts"
            else CaptionReader(config, sum(self.rules.steering))
        )
        self.ground, self.smooth, self.figures = Ground(config), Smooth(), Figures(config)
        self.lexicon = Lexicon(config)
        self.body_logits = nn.Parameter(torch.tensor(BODY_LOGITS))
        self.attribute_logits = nn.Parameter(torch.zeros(sum(self.figures.sizes)))
        self.n_symbols = self.rules.steering[0]
        self.n_texels = FIRST_FIGURE + math.prod(self.figures.sizes)
        self.object_texels = range(FIRST_FIGURE, self.n_texels)
        self.lossy = Lossy(config.canvas) if config.lossy else None
        self._gists: dict[bytes, Gist] = {}

    def condition(
        self, emb: Tensor, emb_len: Tensor, bf16: bool = False
    ) -> tuple[BandedGrammar, Texels]:
        emb, real, row = distinct_captions(emb, emb_len)
        read = self._logits(emb.to(self.dtype), real.sum(1), bf16=bf16)
        grammar, exact = self._conditioned(CaptionLogits(*(part[row] for part in read)))
        if self.lossy is None:
            return grammar, exact
        return grammar, Views(grammar, exact, self.lossy, self.figures)

    def _logits(self, emb: Tensor, *more: Tensor | float, bf16: bool = False) -> CaptionLogits:
        with network_precision(emb.device, bf16):
            read = self.reader(emb, *more)
        return CaptionLogits(*(part.to(self.dtype) for part in read))

    def _conditioned(self, read: CaptionLogits) -> tuple[BandedGrammar, GroundedTexels]:
        grammar = self.rules(read.steering, self.lattice)
        inventory, certain = get_inventory(self.config, self.device), read.steering.new_zeros(1)
        families = [
            FlatFamily(certain),
            SmoothFamily(certain, self.smooth),
            FigureFamily(self._figure_prior(read.attributes), self.figures),
        ]
        return grammar, GroundedTexels(
            grammar,
            families,
            self._family_logits(len(grammar.lattice.leaf_shapes)),
            rows=inventory.holder,
            ground=self.ground,
            states=inventory.state,
            palettes=self.ground.weights(read.grounds),
        )

    def _figure_prior(self, attributes: Tensor) -> Tensor:
        """log p(stencil) + log p(pattern) + log p(ink), [B, 1 + slots, figures].

        Row 0 is the stray figure, which hears no words.
        """
        stencil, pattern, ink = self.attribute_priors(F.pad(attributes, (0, 0, 1, 0)))
        fill = pattern[..., None] + ink[:, :, None]  # [B, 1 + slots, patterns, inks]
        return (stencil[..., None, None] + fill[:, :, None]).flatten(2)

    def attribute_priors(self, attributes: Tensor) -> list[Tensor]:
        """log p(stencil), log p(pattern) and log p(ink), [B, rows, size] each."""
        logits = attributes + self.attribute_logits
        return [part.log_softmax(2) for part in logits.split(self.figures.sizes, 2)]

    def _family_logits(self, n_shapes: int) -> Tensor:
        """[leaf shapes, 1 + slots, families]. A slot's leaf has the largest shape, and a figure."""
        logits = self.body_logits.repeat(n_shapes, 1 + self.config.slots, 1)
        logits[-1, 1:, :FIRST_FIGURE] = -torch.inf
        return logits

    def prepare(self, image: Tensor) -> None:
        # scikit-learn takes a second to import, and only new runs need it.
        from sprig.model.bind.fitting import fit_figures, fit_palette

        image, device = checked_images(self.config, image).cpu(), self.device
        self.cpu()
        fit_palette(self.ground, image, self.config.grid)
        fit_figures(self.figures, image, self.lattice)
        self.to(device)

    def learn_words(self, image: Tensor, captions: Sequence[str]) -> None:
        learn_names(self, checked_images(self.config, image), captions)

    @property
    def reads_back(self) -> bool:
        return bool(self.lexicon.options.any())

    def read(self, emb: Tensor, emb_len: Tensor) -> Reading:
        if not self.reads_back:
            return super().read(emb, emb_len)
        with torch.no_grad():
            read = self._logits(*self._here(*checked_captions(self.config, emb, emb_len, 1)))
        refuses = isinstance(self.reader, CountingReader) and bool(self.reader.refuses)
        return reading_of(self, read, refuses)

    def texel_name(self, texel: int) -> str | None:
        if texel not in self.object_texels or not self.reads_back:
            return None
        sizes = self.figures.sizes
        options = torch.tensor(np.unravel_index(texel - FIRST_FIGURE, sizes))
        words = object_words(self.lexicon.names(), *map(F.one_hot, options, sizes))
        return None if words == "object" else words

    def leaf_ink(self, image: Tensor, leaf: ParseNode) -> Tensor:
        assert leaf.texel is not None
        x0, y0, x1, y1 = leaf.rect
        patch = image[y0:y1, x0:x1].to(self.device)
        return self.figures.ink_of(leaf.texel - FIRST_FIGURE, patch).cpu()

    @property
    def learns_refusals(self) -> bool:
        return self.objective.gists and isinstance(self.reader, CountingReader)

    def restart(self) -> None:
        """New captions may name what the old ones could not."""
        if isinstance(self.reader, CountingReader):
            self.reader.refuses.fill_(False)

    def loss(
        self, batch: Mapping[str, Tensor], reduce: Reduce | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        if self.objective.gists:
            return self._gist_loss(batch)
        if self.objective.lossy:
            return self._lossy_loss(batch)
        loss, metrics = super().loss(batch, reduce)
        if self.lossy is not None:  # every rank must give every parameter a gradient
            loss = loss + 0 * sum(parameter.sum() for parameter in self.lossy.parameters())
        return loss, metrics

    @property
    def _trained(self) -> set[str]:
        return {n.partition(".")[0] for n, p in self.named_parameters() if p.requires_grad}

    def _lossy_loss(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        from sprig.model.bind.lossy_training import lossy_losses  # it imports Pillow

        if self.lossy is None or self._trained != {"lossy"}:
            raise SprigError("objective.lossy needs model.lossy=true, and all else `frozen`")
        image = checked_images(self.config, batch["image"]).to(self.device)
        is_scene = batch.get("tier", torch.tensor(NO_TIER)) != NO_TIER
        if is_scene.all() or not is_scene.any():
            raise SprigError("objective.lossy needs both photographs and scenes: set data.replay")
        pictures, bf16 = (image[~is_scene], image[is_scene]), self.objective.bf16_networks
        losses = lossy_losses(self.lossy, self.figures, self.lattice, *pictures, bf16)
        loss = torch.stack([LOSSY_WEIGHTS[name] * each for name, each in losses.items()]).sum()
        metrics = {name: value.detach() for name, value in losses.items()}
        return image[0].numel() * loss, metrics | {"nll": metrics["smooth"]}

    def _gist_loss(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        """A row with a `refusal` teaches only that."""
        objective, reader = self.objective, self.reader
        if not isinstance(reader, CountingReader) or self._trained != {"reader"}:
            raise SprigError("objective.gists needs model.reader=counts, and all else `frozen`")
        image = checked_images(self.config, batch["image"])
        captions = checked_captions(self.config, batch["emb"], batch["emb_len"], len(image))
        emb, emb_len = (part.to(self.device) for part in captions)
        read = self._logits(emb, emb_len, objective.blur, bf16=objective.bf16_networks)
        cause = batch.get("refusal", torch.zeros(len(image))).to(self.device, torch.long)
        nats = -self.gist_log_prob(self._cached_gists(image), read).to(self.dtype)
        loss, metrics = (nats * (cause == 0)).mean(), {}
        metrics["nll"] = (
            loss.detach() / (cause == 0).float().mean().clamp(min=1e-6) / image[0].numel()
        )
        if "refusal" in batch:
            reader.refuses.fill_(True)
            refusal = F.cross_entropy(read.causes, cause)
            loss, metrics["refusal"] = loss + objective.refusal_weight * refusal, refusal.detach()
        return loss, metrics

    def gists(self, image: Tensor) -> Gist:
        """What a caption can change of these pictures' likelihoods."""
        count, logits = len(image), self.attribute_logits
        neutral = CaptionLogits(
            -logits.expand(count, self.config.slots, -1),
            torch.zeros_like(self.ground.logits).expand(count, -1, -1),
            self.rules.plain_steering(PLAIN_PENALTY).expand(count, -1),
            logits.new_zeros(count, 1),
        )
        inventory = get_inventory(self.config, self.device)
        return find_gists(image, *self._conditioned(neutral), inventory, self.figures.sizes)

    def gist_log_prob(self, gist: Gist, read: CaptionLogits) -> Tensor:
        """Nearly `log_marginal`, with no sweep."""
        return gist_log_prob(
            gist,
            self.rules.at_root(read.steering, self.lattice),
            self.attribute_priors(read.attributes),
            self.ground.weights(read.grounds)[:, :PALETTES],
            get_inventory(self.config, self.device),
        )

    def _cached_gists(self, image: Tensor) -> Gist:
        """Kept in memory, so that a picture's later captions cost only the caption network."""
        keys = [blake2b(each.tobytes(), digest_size=16).digest() for each in image.cpu().numpy()]
        if len(self._gists) > MOST_GISTS:
            self._gists.clear()
        new = [row for row, key in enumerate(keys) if key not in self._gists]
        for rows in (new[chunk] for chunk in self._chunks(len(new))):
            found = self.gists(image[rows].to(self.device))
            self._gists |= zip((keys[row] for row in rows), map(Gist, *found), strict=True)
        return Gist(*map(torch.stack, zip(*(self._gists[key] for key in keys), strict=True)))

    def training_captions(self, emb: Tensor, emb_len: Tensor) -> tuple[Tensor, Tensor]:
        if not self.config.noise_tokens:
            return emb, emb_len
        return with_noise_tokens(emb, emb_len, self.config.noise_tokens)

    def bytes_per_image(self) -> int:
        lattice, (n_symbols, n_rules, _) = self.lattice, self.rules.steering
        sweep = 8 * (n_rules + n_symbols) * (lattice.n_regions + 2 * lattice.n_classes)
        figures = 4 * self.n_texels * (1 + self.config.slots) * lattice.leaf_shapes[-1].n_regions
        return sweep + figures + 16 * lattice.n_cuts + 64 * lattice.n_leaves * n_symbols

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """Networks are the caption reader's layers and the lossy part.

        Either one, trained alone, has "matrices" too.
        """
        if self.objective.gists and isinstance(self.reader, CountingReader):
            return _with_matrices(self.reader, self.reader.matrices())
        if self.objective.lossy and self.lossy is not None:
            return _with_matrices(self.lossy, self.lossy.ground.matrices())
        layers = [*self.reader.children(), *([self.lossy] if self.lossy else [])]
        networks = [p for layer in layers for p in layer.parameters()]
        ids = set(map(id, networks))
        return {"tables": [p for p in self.parameters() if id(p) not in ids], "networks": networks}

    @torch.no_grad()
    def texel_pictures(self, emb: Tensor, emb_len: Tensor) -> Tensor:
        """On a mid-grey ground. Only their probabilities depend on the caption."""
        size, generator = (self.config.leaf, self.config.leaf), torch.Generator(self.device)
        pictures = torch.full((self.n_texels, *size, 3), 128, dtype=torch.uint8, device=self.device)
        pictures[SMOOTH] += self.smooth.draw(1, size, generator)[0]
        codes = pack(pictures[FIRST_FIGURE:])
        blank = Patches(codes, torch.zeros_like(codes, dtype=torch.bool), codes[:, 0, 0])
        figure = torch.arange(len(codes), device=self.device)
        interior(codes)[:] = self.figures.draw(figure, blank, generator, noisy=False)
        return torch.cat([pictures[:FIRST_FIGURE], unpack(codes)])


def _with_matrices(part: nn.Module, matrices: list[nn.Parameter]) -> dict[str, list[nn.Parameter]]:
    ids = set(map(id, matrices))
    return {"networks": [p for p in part.parameters() if id(p) not in ids], "matrices": matrices}
