"""What every SPRIG model can do, given its rules and its texels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from sprig.data.given import Given
from sprig.encoder import get_encoder
from sprig.errors import SprigError
from sprig.grammar.base import Grammar, ScoreOffsets
from sprig.grammar.choices import MATERIAL, STRUCTURE, choose, stream
from sprig.grammar.derive import Forest, derive, leaves_of
from sprig.grammar.tree import ParseNode
from sprig.grammar.usage import expected_counts, usage_report, usage_totals, zero_offsets
from sprig.lattice import Lattice, get_lattice
from sprig.model.config import ModelConfig, kind_of
from sprig.model.inputs import checked_captions, checked_count, checked_images, checked_mask
from sprig.model.memory import chunks, require_memory
from sprig.model.objects import Found, box_around, inked
from sprig.model.reading import Reading
from sprig.model.seam import Evidence, PartialImage, Texels

Reduce = Callable[[Tensor], Tensor]
"""Averages a tensor over the ranks."""


@dataclass(frozen=True)
class Objective:
    """A model's `objective.*` keys. One with more terms in its loss adds their weights."""

    bf16_networks: bool = False


class SprigModel(nn.Module, ABC):
    """A subclass names its `config_class`, sets its two counts and writes `condition`.

    Images are uint8 [B, H, W, 3], or whatever `checked_images` can turn into that. Captions are
    `emb` [B, L, D] and `emb_len` [B], as `encode` gives them; one caption may stand for a whole
    batch. `visible` is bool [B, H, W].
    """

    config_class: ClassVar[type[ModelConfig]] = ModelConfig
    n_symbols: int  # nonterminals
    n_texels: int
    # Texels that draw one whole object on flat ground, within the rim of a full-size leaf.
    object_texels = range(0)
    objective = Objective()
    exact_masking = False  # whether hidden pixels are summed out exactly
    weighs_pixels = False  # whether a training batch may have a `pixel_weight`
    quick_in_torch = False  # whether one picture takes less in plain torch than loading kernels
    prepare_images = word_examples = 0
    learning_rates = 3e-3, 1e-3  # for its tables and its networks, where `optim.*` says null
    # Constants that earlier files of this model hold. Loading drops them; tree files count them.
    retired_buffers: ClassVar[Mapping[str, float]] = {}
    # Parts that earlier files lack and that no likelihood uses. They load as zeros.
    optional_parts: ClassVar[tuple[str, ...]] = ()
    # Parts that give no symbol or texel its meaning, so that tree files outlive them.
    incidental_parts: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = replace(config, kind=kind_of(type(self)))
        self.register_load_state_dict_pre_hook(_upgrade_state)

    @abstractmethod
    def condition(self, emb: Tensor, emb_len: Tensor, bf16: bool = False) -> tuple[Grammar, Texels]:
        """The rules and texels under checked captions, in the model's dtype and on its device."""

    def bytes_per_image(self) -> int:
        """About the most memory that scoring or parsing one image takes.

        By default: a chart with as many rules as nonterminals, and every texel at every pixel.
        """
        lattice, (height, width) = self.lattice, self.config.canvas
        chart = 32 * lattice.n_regions * self.n_symbols + 16 * lattice.n_cuts
        return chart + 64 * lattice.n_leaves * self.n_symbols + 128 * self.n_texels * height * width

    def symbol_name(self, symbol: int) -> str:
        return f"S{symbol}"

    def texel_name(self, texel: int) -> str | None:
        """What a texel draws, if the model has words for it."""
        return None

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """The "tables" and the "networks", which learn at different rates.

        By default, tables are the model's own parameters and networks are those of its layers.
        Any "matrices" learn at the networks' rate, by Muon in place of AdamW.
        """
        tables = list(self.parameters(recurse=False))
        ids = set(map(id, tables))
        groups = {"tables": tables, "networks": [p for p in self.parameters() if id(p) not in ids]}
        return {name: group for name, group in groups.items() if group}

    def texel_pictures(self, emb: Tensor, emb_len: Tensor) -> Tensor | None:
        """Every texel under the first caption, uint8 [T, leaf, leaf, 3], if they can be shown."""
        return None

    def find_objects(self, image: Tensor, tree: ParseNode) -> list[Found]:
        """The objects in a derivation of uint8 [H, W, 3]. By default, those of `object_texels`."""
        found = []
        for leaf in tree.leaves():
            if leaf.texel is None or leaf.texel not in self.object_texels:
                continue
            if box := box_around(self.leaf_ink(image, leaf).numpy(), leaf.rect):
                found.append(Found(leaf, box, self.object_texels.index(leaf.texel)))
        return found

    def leaf_ink(self, image: Tensor, leaf: ParseNode) -> Tensor:
        """Which pixels of a leaf with an object texel are the object's: bool [h, w] on the CPU."""
        x0, y0, x1, y1 = leaf.rect
        return torch.from_numpy(inked(image[y0:y1, x0:x1].cpu().numpy()))

    def object_mask(self, image: Tensor, found: Found) -> Tensor:
        """Which pixels of its box are the object's: bool [h, w] on the CPU."""
        (x0, y0, x1, y1), (x, y, *_) = found.ink, found.leaf.rect
        return self.leaf_ink(image, found.leaf)[y0 - y : y1 - y, x0 - x : x1 - x]

    def object_name(self, found: Found) -> str:
        assert found.leaf.texel is not None
        return self.texel_name(found.leaf.texel) or f"kind {found.kind}"

    def object_pictures(self) -> dict[int, Tensor]:
        """The kinds of object that it has discovered, each as uint8 RGBA [h, w, 4].

        With any, `Texels.paint` must draw bare ground on the pixels for which it is given no leaf.
        """
        return {}

    def prepare(self, image: Tensor) -> None:
        """Fit whatever is not learned by gradient, from `prepare_images` training images."""

    def learn_words(self, image: Tensor, captions: Sequence[str]) -> None:
        """Find the words for `read`, from `word_examples` training pictures and their captions."""

    @property
    def learns_refusals(self) -> bool:
        """Whether a training batch may have a `refusal`."""
        return False

    @property
    def reads_back(self) -> bool:
        """Whether it has a `read`."""
        return False

    def read(self, emb: Tensor, emb_len: Tensor) -> Reading:
        """What it makes of one caption."""
        raise SprigError("this model cannot say how it reads a caption")

    def restart(self) -> None:
        """A new run starts from these trained weights: reset what the old run's schedules set."""

    def training_captions(self, emb: Tensor, emb_len: Tensor) -> tuple[Tensor, Tensor]:
        """The captions as `loss` reads them. A model may add noise here."""
        return emb, emb_len

    def training_evidence(self, evidence: Evidence) -> Evidence:
        """The leaves' scores as `loss` reads them. A model may temper them here."""
        return evidence

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype

    @property
    def lattice(self) -> Lattice:
        return get_lattice(self.config.canvas, self.config.grid, self.config.leaf, self.device)

    def optional_state(self) -> dict[str, Tensor]:
        """The tensors of `optional_parts`."""
        state = self.state_dict().items()
        return {name: x for name, x in state if name.partition(".")[0] in self.optional_parts}

    def encode(self, captions: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Embed captions with the encoder that the model was trained with."""
        config = self.config
        return get_encoder(config.encoder, config.max_tokens, self.device, config.emb_dim)(captions)

    def log_marginal(
        self,
        image: Given,
        emb: Tensor,
        emb_len: Tensor,
        tempered: bool = False,
        visible: Tensor | None = None,
    ) -> Tensor:
        """log p(image | caption) in nats, [B], by the inside algorithm.

        With `tempered` the leaves are scored as in training, so it may not be a likelihood.
        """
        scores = [
            (self.training_evidence(evidence) if tempered else evidence).log_z(grammar)(None)
            for _, grammar, _, evidence in self.observe(image, emb, emb_len, visible)
        ]
        return torch.cat(scores).to(self.dtype)

    def loss(
        self, batch: Mapping[str, Tensor], reduce: Reduce | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The negative log-likelihood, and detached metrics with "nll" in nats per subpixel.

        The loss is in nats per image: per subpixel, the rules' gradients would sink below Adam's ε.
        """
        grammar, evidence = self.observe_batch(batch)
        loss = -evidence.log_z(grammar)(None).mean().to(self.dtype)
        return loss, {"nll": loss.detach() / (3 * self.config.canvas[0] * self.config.canvas[1])}

    @torch.no_grad()
    def map_parse(
        self, image: Given, emb: Tensor, emb_len: Tensor, visible: Tensor | None = None
    ) -> list[ParseNode]:
        """The Viterbi parse of each image: its most probable derivation."""
        parts = self.observe(image, emb, emb_len, visible)
        return [tree for _, grammar, _, seen in parts for tree in self.best_trees(grammar, seen)]

    def best_trees(self, grammar: Grammar, evidence: Evidence) -> list[ParseNode]:
        """`map_parse` of what `observe` gave."""
        inside = grammar.inside(evidence.by_symbol(maximum=True), maximum=True)
        forest = derive(grammar, self._owners(len(grammar.start), 1), None, inside)
        return forest.trees(self.lattice, *_explain(forest, evidence, None))

    @torch.no_grad()
    def sample_posterior(
        self,
        image: Given,
        emb: Tensor,
        emb_len: Tensor,
        n: int = 1,
        seed: int = 0,
        visible: Tensor | None = None,
        noisy: bool = False,
    ) -> tuple[Tensor, list[ParseNode]]:
        """n derivations of each image, and the image with its hidden pixels filled in by each."""
        image, n = checked_images(self.config, image), checked_count("n", n)
        known = torch.ones_like(image[..., 0], dtype=torch.bool) if visible is None else visible
        known = checked_mask(image, known)
        structure, material = (stream(seed, use, self.device) for use in (STRUCTURE, MATERIAL))
        pictures, trees = [], []
        for rows, grammar, texels, seen in self.observe(image, emb, emb_len, visible):
            evidence = seen if visible is None else seen.paintable
            inside = grammar.inside(evidence.by_symbol())
            given = PartialImage(image[rows].to(self.device), known[rows].to(self.device))
            for owner in self._owners(len(grammar.start), n).split(self._trees_at_once(grammar)):
                forest = derive(grammar, owner, structure, inside)
                chosen, scores = _explain(forest, evidence, material)
                canvas = PartialImage(given.image[owner], given.known[owner])
                pictures.append(texels.paint(forest.leaves, chosen, canvas, material, noisy))
                trees += forest.trees(self.lattice, chosen, scores)
        return torch.cat(pictures), trees

    @torch.no_grad()
    def posterior_usage(self, image: Given, emb: Tensor, emb_len: Tensor) -> dict[str, Tensor]:
        """The batch's shares of symbols [S] and texels [T], and five summaries of its parses."""
        parts = [usage_totals(self.lattice, c) for c in self._counts(image, emb, emb_len, None)]
        totals = {name: torch.stack([part[name] for part in parts]).sum(0) for name in parts[0]}
        return usage_report(totals)

    @torch.no_grad()
    def posterior_marginals(
        self, image: Given, emb: Tensor, emb_len: Tensor, visible: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The probability of each leaf [B, n_leaves] and of each cut [B, n_cuts] of the lattice."""
        parts = list(self._counts(image, emb, emb_len, visible))
        return torch.cat([c.leaf for c in parts]), torch.cat([c.cut for c in parts])

    @torch.no_grad()
    def sample(
        self,
        emb: Tensor,
        emb_len: Tensor,
        seed_struct: int = 0,
        seed_material: int = 0,
        n: int = 1,
        noisy: bool = False,
    ) -> tuple[Tensor, list[ParseNode]]:
        """n pictures for each caption in turn, uint8 [B·n, H, W, 3], and their trees.

        Pixels take their texel's central colour. With `noisy` they are drawn too, so that the
        picture is an exact draw from the likelihood.
        """
        emb, emb_len = checked_captions(self.config, emb, emb_len)
        structure = stream(seed_struct, STRUCTURE, self.device)
        material = stream(seed_material, MATERIAL, self.device)
        pictures, trees = [], []
        for rows in self._chunks(len(emb)):
            grammar, texels = self.condition(*self._here(emb[rows], emb_len[rows]))
            owners = self._owners(len(grammar.start), checked_count("n", n))
            for owner in owners.split(self._trees_at_once(None)):
                forest = derive(grammar, owner, structure)
                leaves, canvas = forest.leaves, PartialImage.blank(len(owner), self.lattice)
                chosen = texels.draw(leaves, material)
                pictures.append(texels.paint(leaves, chosen, canvas, material, noisy))
                trees += forest.trees(self.lattice, chosen, forest.log_prior)
        return torch.cat(pictures), trees

    @torch.no_grad()
    def sample_bestof(
        self, emb: Tensor, emb_len: Tensor, K: int, seed: int = 0, seed_material: int | None = None
    ) -> tuple[Tensor, list[ParseNode]]:
        """For each caption, the one of K samples with the highest log p(tree, picture | caption).

        This ranking favours small trees; `sprig.tasks.sampling` has one that follows the prompt.
        """
        emb, emb_len = checked_captions(self.config, emb, emb_len)
        seed_material = seed if seed_material is None else seed_material
        pictures, trees = self.sample(emb, emb_len, seed, seed_material, checked_count("K", K))
        captions = emb.repeat_interleave(K, 0), emb_len.repeat_interleave(K)
        joint = torch.tensor([tree.score for tree in trees], dtype=torch.float64)
        for rows, _, _, evidence in self.observe(pictures, *captions):
            leaves, texels = leaves_of(trees[rows], self.lattice)
            emitted = evidence.joint(leaves).gather(1, texels[:, None])[:, 0]
            joint[rows].index_add_(0, leaves.tree.cpu(), emitted.double().cpu())
        best = (joint.view(-1, K).argmax(1) + K * torch.arange(len(emb))).tolist()
        return pictures[best], [trees[index] for index in best]

    def observe(
        self,
        image: Given,
        emb: Tensor,
        emb_len: Tensor,
        visible: Tensor | None = None,
    ) -> Iterator[tuple[slice, Grammar, Texels, Evidence]]:
        """Check the inputs and score them, in chunks of rows that keep memory bounded."""
        image = checked_images(self.config, image)
        emb, emb_len = checked_captions(self.config, emb, emb_len, len(image))
        visible = None if visible is None else checked_mask(image, visible)
        for rows in self._chunks(len(image)):
            grammar, texels = self.condition(*self._here(emb[rows], emb_len[rows]))
            weights = None if visible is None else visible[rows].to(self.device, self.dtype)
            yield rows, grammar, texels, texels.pruned.observe(image[rows].to(self.device), weights)

    def observe_batch(self, batch: Mapping[str, Tensor]) -> tuple[Grammar, Evidence]:
        """Check a training batch and score it whole, for `loss`."""
        image = checked_images(self.config, batch["image"]).to(self.device)
        captions = checked_captions(self.config, batch["emb"], batch["emb_len"], len(image))
        weights = batch.get("pixel_weight")
        if weights is not None:
            if not self.weighs_pixels:
                raise SprigError(
                    f"a {self.config.kind} model cannot weight pixels: set data.object_weight=1"
                )
            weights = weights.to(self.device, self.dtype)
        captions = self.training_captions(*self._here(*captions))
        grammar, texels = self.condition(*captions, self.objective.bf16_networks)
        return grammar, self.training_evidence(texels.pruned.observe(image, weights))

    def _counts(
        self, image: Given, emb: Tensor, emb_len: Tensor, visible: Tensor | None
    ) -> Iterator[ScoreOffsets]:
        for _, grammar, _, evidence in self.observe(image, emb, emb_len, visible):
            yield expected_counts(evidence.log_z(grammar), zero_offsets(grammar, self.n_texels))[1]

    def _here(self, emb: Tensor, emb_len: Tensor) -> tuple[Tensor, Tensor]:
        return emb.to(self.device, self.dtype), emb_len.to(self.device)

    def _owners(self, rows: int, each: int) -> Tensor:
        return torch.arange(rows * each, device=self.device) // each

    def _chunks(self, count: int) -> list[slice]:
        height, width = self.config.canvas
        require_memory(self.bytes_per_image(), self.device, f"one {width}×{height} image")
        return chunks(count, self.bytes_per_image(), self.device)

    def _trees_at_once(self, grammar: Grammar | None) -> int:
        """A tree's frontier has at most a node per cell, and a posterior weighs every rule."""
        options = self.n_symbols * (1 if grammar is None else grammar.cuts.shape[2])
        cells = self.lattice.shapes[0].n_regions
        each = 8 * cells * (options + self.n_texels + 64 * self.config.grid**2)
        return chunks(2**16, each, self.device)[0].stop


def _upgrade_state(model: SprigModel, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name in model.retired_buffers:
        state.pop(prefix + name, None)
    for name, tensor in model.optional_state().items():
        state.setdefault(prefix + name, torch.zeros_like(tensor, device="cpu"))


def _explain(
    forest: Forest, evidence: Evidence, generator: torch.Generator | None
) -> tuple[Tensor, Tensor]:
    """Each leaf's texel given its pixels, and each tree's log p(tree, image | caption)."""
    leaves = forest.leaves
    joint = evidence.joint(leaves)
    texels = choose(joint, generator)
    emitted = joint.gather(1, texels[:, None])[:, 0].double()
    return texels, forest.log_prior.index_add(0, leaves.tree, emitted)
