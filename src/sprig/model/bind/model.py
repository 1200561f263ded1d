"""The binding model."""

import math
from collections.abc import Mapping
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.grammar.banded import BandedGrammar
from sprig.model.bind.caption_noise import with_noise_tokens
from sprig.model.bind.config import BindConfig
from sprig.model.bind.figures import Figures
from sprig.model.bind.ground import Ground
from sprig.model.bind.reader import CaptionLogits, CaptionReader
from sprig.model.bind.rules import SlotRules
from sprig.model.bind.smooth import Smooth
from sprig.model.bind.symbols import get_inventory
from sprig.model.bind.texels import FigureFamily, FlatFamily, GroundedTexels, SmoothFamily
from sprig.model.inputs import checked_images
from sprig.model.patches import Patches, interior, pack, unpack
from sprig.model.precision import network_precision
from sprig.model.sprig import SprigModel

FLAT, SMOOTH, FIRST_FIGURE = range(3)
"""The families, and the number of each one's first texel."""
# Flat, smooth, and a figure that no slot asked for. The last starts rare, so slots get the objects.
BODY_LOGITS = (0.0, -8.0, -12.0)


class BindModel(SprigModel):
    config: BindConfig
    config_class = BindConfig
    quick_in_torch = True
    prepare_images = 8192
    retired_buffers: ClassVar[Mapping[str, float]] = {"tau": 1.0, "eta": 0.0}

    def __init__(self, config: BindConfig) -> None:
        super().__init__(config)
        self.rules = SlotRules(config)
        self.reader = CaptionReader(config, sum(self.rules.steering))
        self.ground, self.smooth, self.figures = Ground(config), Smooth(), Figures(config)
        self.body_logits = nn.Parameter(torch.tensor(BODY_LOGITS))
        self.attribute_logits = nn.Parameter(torch.zeros(sum(self.figures.sizes)))
        self.n_symbols = self.rules.steering[0]
        self.n_texels = FIRST_FIGURE + math.prod(self.figures.sizes)
        self.object_texels = range(FIRST_FIGURE, self.n_texels)

    def condition(
        self, emb: Tensor, emb_len: Tensor, bf16: bool = False
    ) -> tuple[BandedGrammar, GroundedTexels]:
        with network_precision(emb.device, bf16):
            read = self.reader(emb.to(self.dtype), emb_len)
        read = CaptionLogits(*(part.to(self.dtype) for part in read))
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
        logits = F.pad(attributes, (0, 0, 1, 0)) + self.attribute_logits
        stencil, pattern, ink = (x.log_softmax(2) for x in logits.split(self.figures.sizes, 2))
        fill = pattern[..., None] + ink[:, :, None]  # [B, 1 + slots, patterns, inks]
        return (stencil[..., None, None] + fill[:, :, None]).flatten(2)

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
        """Networks are the caption reader's layers."""
        networks = [p for layer in self.reader.children() for p in layer.parameters()]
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
