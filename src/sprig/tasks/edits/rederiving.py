"""Deriving part of a tree again, which any grammar can do."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from sprig.errors import SprigError
from sprig.grammar.base import Grammar, Nodes
from sprig.grammar.choices import MATERIAL, STRUCTURE, choose, stream
from sprig.grammar.derive import derive, leaves_of
from sprig.grammar.tree import ParseNode, Rect
from sprig.model.seam import Evidence, PartialImage, Texels
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.edits.regions import holds, overlaps, window
from sprig.tasks.inputs import pixels
from sprig.tasks.parsed_image import ParsedImage, parsed_images

AT_ONCE = 64


def rederive(
    model: SprigModel,
    original: ParsedImage,
    rect: Rect,
    caption: str,
    n: int,
    seed: int,
    keep_layout: bool,
) -> list[ParsedImage]:
    """n versions of a picture, drawn again in `rect`. No pixel outside it changes.

    Each largest node inside it keeps its symbol and is derived again; with `keep_layout` it keeps
    all its cuts and symbols. Every leaf that it touches gets a new texel, which for a leaf that
    it only partly covers is drawn given the pixels that stay.
    """
    image = pixels(model, original.image).to(model.device)
    known = torch.ones_like(image[..., 0], dtype=torch.bool)
    known[0][window(rect)] = False
    kept = PartialImage(image * known[..., None], known)
    structure, material = (stream(seed, use, model.device) for use in (STRUCTURE, MATERIAL))
    versions = []
    with torch.no_grad():
        grammar, texels = model.condition(*encode(model, [caption]))
        touched = [leaf for leaf in original.tree.leaves() if overlaps(rect, leaf.rect)]
        split = not all(holds(rect, leaf.rect) for leaf in touched)
        evidence = texels.observe(kept.image, known.to(model.dtype)).paintable if split else None
        for first in range(0, n, AT_ONCE):
            trees = [copy_tree(original.tree) for _ in range(min(AT_ONCE, n - first))]
            if not keep_layout:
                _regrow(grammar, [k for tree in trees for k in _inside(rect, tree)], structure)
            painted = _repaint(model, trees, rect, kept, texels, evidence, material)
            versions += parsed_images(painted, trees, caption)
    return versions


def check_tree(model: SprigModel, tree: ParseNode) -> None:
    lattice = model.lattice
    if lattice.region_of(tree.rect) != lattice.root:
        raise SprigError(f"the tree covers {tree.rect}, which is not the model's whole canvas")
    for node in tree.walk():
        if lattice.region_of(node.rect) >= lattice.n_leaves and node.is_leaf:
            raise SprigError(f"the leaf {node.rect} has a side of over {lattice.leaf} px")
        if node.symbol not in range(model.n_symbols):
            raise SprigError(f"the model has no symbol {node.symbol}")
        if node.is_leaf and (node.texel is None or not 0 <= node.texel < model.n_texels):
            raise SprigError(f"the model has no texel {node.texel}")


def _regrow(grammar: Grammar, nodes: list[ParseNode], generator: torch.Generator) -> None:
    """Give each node a new derivation from its own symbol. `_repaint` fills in the texels."""
    if not nodes:
        return
    lattice = grammar.lattice
    places = [(lattice.region_of(node.rect), node.symbol) for node in nodes]
    region, symbol = torch.tensor(places, device=lattice.rects.device).T
    forest = derive(grammar, torch.zeros_like(region), generator, below=(region, symbol))
    grown = forest.trees(lattice, torch.zeros_like(forest.leaves.tree), forest.log_prior)
    for node, new in zip(nodes, grown, strict=True):
        vars(node).update(vars(new), score=None)


def _repaint(
    model: SprigModel,
    trees: list[ParseNode],
    rect: Rect,
    kept: PartialImage,
    texels: Texels,
    evidence: Evidence | None,
    generator: torch.Generator,
) -> Tensor:
    """Draw the texels that `rect` touches, into the trees, and paint them: uint8 [n, H, W, 3]."""
    nodes = [leaf for tree in trees for leaf in tree.leaves()]
    touched = [index for index, leaf in enumerate(nodes) if overlaps(rect, leaf.rect)]
    every = leaves_of(trees, model.lattice)[0].take(torch.tensor(touched, device=model.device))
    leaves = Nodes(every.tree, torch.zeros_like(every.owner), every.region, every.symbol)
    scores = texels.prior(leaves).double()
    if evidence is not None:
        split = leaves.tree.new_tensor([not holds(rect, nodes[i].rect) for i in touched]).bool()
        scores[split] = evidence.joint(leaves.take(split)).double()
    chosen = choose(scores, generator)
    for index, texel in zip(touched, chosen.tolist(), strict=True):
        nodes[index].texel = texel
    canvas = PartialImage(*(part.repeat_interleave(len(trees), 0) for part in kept))
    return texels.paint(leaves, chosen, canvas, generator, False)


def _inside(rect: Rect, node: ParseNode) -> Iterator[ParseNode]:
    """The largest nodes that lie wholly in `rect`."""
    if holds(rect, node.rect):
        yield node
    else:
        for child in node.children:
            yield from _inside(rect, child)


def copy_tree(node: ParseNode) -> ParseNode:
    return replace(node, children=[copy_tree(child) for child in node.children], score=None)
