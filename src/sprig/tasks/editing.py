"""Changing a parse or a sample while keeping the rest of it."""

import re
from collections.abc import Iterator, Sequence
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
from sprig.tasks.inputs import check_draws, pixels
from sprig.tasks.parsed_image import ParsedImage, parsed_images

AT_ONCE = 64


def redraw(
    model: SprigModel,
    original: ParsedImage,
    region: Sequence[int] | None = None,
    caption: str | None = None,
    n: int = 1,
    seed: int = 0,
    *,
    keep_layout: bool = False,
) -> list[ParsedImage]:
    """n versions of a picture, drawn again in `region`. No pixel outside it changes.

    `region` is (x0, y0, x1, y1), or (x, y) for the leaf at that point, or None for the canvas.
    Each largest node inside it keeps its symbol and is derived again; with `keep_layout` it keeps
    all its cuts and symbols. Every leaf that the region touches gets a new texel, which for a leaf
    that it only partly covers is drawn given the pixels that stay.
    """
    check_draws(n)
    _check_tree(model, original.tree)
    caption = original.caption if caption is None else caption
    rect = x0, y0, x1, y1 = region_rect(original.tree, region)
    image = pixels(model, original.image).to(model.device)
    known = torch.ones_like(image[..., 0], dtype=torch.bool)
    known[:, y0:y1, x0:x1] = False
    kept = PartialImage(image * known[..., None], known)
    structure, material = (stream(seed, use, model.device) for use in (STRUCTURE, MATERIAL))
    versions = []
    with torch.no_grad():
        grammar, texels = model.condition(*encode(model, [caption]))
        touched = [leaf for leaf in original.tree.leaves() if _overlaps(rect, leaf.rect)]
        split = not all(_holds(rect, leaf.rect) for leaf in touched)
        evidence = texels.observe(kept.image, known.to(model.dtype)) if split else None
        for first in range(0, n, AT_ONCE):
            trees = [_copy(original.tree) for _ in range(min(AT_ONCE, n - first))]
            if not keep_layout:
                _regrow(grammar, [k for tree in trees for k in _inside(rect, tree)], structure)
            painted = _repaint(model, trees, rect, kept, texels, evidence, material)
            versions += parsed_images(painted, trees, caption)
    return versions


def recaption(
    model: SprigModel, original: ParsedImage, caption: str, n: int = 1, seed: int = 0
) -> list[ParsedImage]:
    """The same rectangles and symbols, with every texel drawn under a new caption."""
    return redraw(model, original, None, caption, n, seed, keep_layout=True)


def read_region(text: str) -> list[int]:
    if not re.fullmatch(r"\s*\d{1,6}([\s,]+\d{1,6})+\s*", text):
        raise SprigError(f"a region is x0,y0,x1,y1 or a point x,y in whole pixels, not {text!r}")
    return [int(edge) for edge in re.findall(r"\d+", text)]


def region_rect(tree: ParseNode, region: Sequence[int] | None) -> Rect:
    if region is None:
        return tree.rect
    if len(region) not in (2, 4) or any(int(edge) != edge for edge in region):
        raise SprigError(f"a region is x0,y0,x1,y1 or a point x,y in whole pixels, not {region}")
    x0, y0, *corner = map(int, region)
    x1, y1 = corner or (x0 + 1, y0 + 1)
    if x0 >= x1 or y0 >= y1 or not _holds(tree.rect, (x0, y0, x1, y1)):
        raise SprigError(
            f"the region {','.join(map(str, region))} is empty or leaves the "
            f"{tree.rect[2]}×{tree.rect[3]} canvas; it is x0,y0,x1,y1 in the canvas's pixels"
        )
    if corner:
        return x0, y0, x1, y1
    return next(leaf.rect for leaf in tree.leaves() if _holds(leaf.rect, (x0, y0, x1, y1)))


def _check_tree(model: SprigModel, tree: ParseNode) -> None:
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
    touched = [index for index, leaf in enumerate(nodes) if _overlaps(rect, leaf.rect)]
    every = leaves_of(trees, model.lattice)[0].take(torch.tensor(touched, device=model.device))
    leaves = Nodes(every.tree, torch.zeros_like(every.owner), every.region, every.symbol)
    scores = texels.prior(leaves).double()
    if evidence is not None:
        split = leaves.tree.new_tensor([not _holds(rect, nodes[i].rect) for i in touched]).bool()
        scores[split] = evidence.joint(leaves.take(split)).double()
    chosen = choose(scores, generator)
    for index, texel in zip(touched, chosen.tolist(), strict=True):
        nodes[index].texel = texel
    canvas = PartialImage(*(part.repeat_interleave(len(trees), 0) for part in kept))
    return texels.paint(leaves, chosen, canvas, generator, False)


def _inside(rect: Rect, node: ParseNode) -> Iterator[ParseNode]:
    """The largest nodes that lie wholly in `rect`."""
    if _holds(rect, node.rect):
        yield node
    else:
        for child in node.children:
            yield from _inside(rect, child)


def _copy(node: ParseNode) -> ParseNode:
    return replace(node, children=[_copy(child) for child in node.children], score=None)


def _holds(outer: Rect, inner: Rect) -> bool:
    return all(outer[i] <= inner[i] and inner[i + 2] <= outer[i + 2] for i in (0, 1))


def _overlaps(a: Rect, b: Rect) -> bool:
    return all(a[i] < b[i + 2] and b[i] < a[i + 2] for i in (0, 1))
