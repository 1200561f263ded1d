"""Reading a parse off the chart and drawing a sample, one node at a time."""

import torch
from torch import Tensor

from benchmarks.baseline.emission import resized
from benchmarks.baseline.sweep import Grammar, Inside
from sprig.grammar.tree import ParseNode
from sprig.lattice import Lattice


def _cuts_of(lattice: Lattice, region: int) -> tuple[Tensor, Tensor, slice]:
    """A region's low and high children, and the classes of its cuts."""
    cuts = slice(*lattice.cut_start[region : region + 2].tolist())
    shape = lattice.shapes[int(lattice.region_shape[region])]
    return lattice.cut_lo[cuts], lattice.cut_hi[cuts], shape.classes


def _node(lattice: Lattice, region: int, symbol: int, children: list[ParseNode]) -> ParseNode:
    node = ParseNode(tuple(lattice.rects[region].tolist()), symbol, children=children)
    if children:
        x, y = children[1].rect[:2]
        node.axis, node.cut_px = ("V", x) if x > node.rect[0] else ("H", y)
    return node


def best_parse(lattice: Lattice, grammar: Grammar, chart: Inside, ell: Tensor, b: int) -> ParseNode:
    beta = chart.expanded[b].clone()
    beta[: lattice.n_leaves] = beta[: lattice.n_leaves].maximum(chart.stopped[b])

    def read(region: int, symbol: int) -> ParseNode:
        if beta[region, symbol] > chart.expanded[b, region, symbol]:
            leaf = _node(lattice, region, symbol, [])
            leaf.texel = int((chart.prior[b, symbol] + ell[b, region]).argmax())
            return leaf
        lo, hi, classes = _cuts_of(lattice, region)
        options = grammar.cuts[b, classes] + chart.left[b, lo] + chart.right[b, hi]
        cut, rule = divmod(int((options + grammar.u[b, symbol]).argmax()), options.shape[1])
        sides = (int(lo[cut]), grammar.v), (int(hi[cut]), grammar.w)
        children = [read(side, int((beta[side] + table[rule]).argmax())) for side, table in sides]
        return _node(lattice, region, symbol, children)

    root = read(lattice.root, 0)
    root.score = float(chart.log_z[b])
    return root


def _painted(channels: Tensor, light: Tensor) -> Tensor:
    """[40, h, w] -> uint8 [h, w, 3], the means of each pixel's heaviest component."""
    parts = channels.unflatten(0, (4, 10))
    own = parts.take_along_dim(parts[:, :1].argmax(0, keepdim=True), 0)[0]
    means, (g_r, b_r, b_g) = own[1:4] * (1 + light[:3, None, None]), own[7:].tanh()
    means = means + light[3:, None, None]
    red = means[0].clamp(-1, 1)
    green = (means[1] + g_r * red).clamp(-1, 1)
    blue = (means[2] + b_r * red + b_g * green).clamp(-1, 1)
    return ((torch.stack([red, green, blue], -1) + 1) * 127.5).round().to(torch.uint8)


def draw(
    lattice: Lattice,
    grammar: Grammar,
    atlas: Tensor,
    light: Tensor,
    generators: tuple[torch.Generator, torch.Generator],
) -> tuple[Tensor, ParseNode]:
    """One picture and its tree, under the first caption."""
    structure, material = generators
    image = atlas.new_zeros(*lattice.canvas, 3, dtype=torch.uint8)

    def pick(logits: Tensor, generator: torch.Generator = structure) -> int:
        return int(torch.multinomial(logits.softmax(0), 1, generator=generator))

    def stops(region: int, symbol: int) -> bool:
        if region >= lattice.n_leaves or region < lattice.shapes[0].n_regions:
            return region < lattice.n_leaves
        return bool(torch.bernoulli(grammar.stop[0, region, symbol].sigmoid(), generator=structure))

    def expand(region: int, symbol: int) -> ParseNode:
        if stops(region, symbol):
            leaf = _node(lattice, region, symbol, [])
            leaf.texel = pick(
                (grammar.u[0, symbol, :, None] + grammar.texels).logsumexp(0), material
            )
            x0, y0, x1, y1 = leaf.rect
            channels = resized(atlas[0, leaf.texel], y1 - y0, x1 - x0)
            image[y0:y1, x0:x1] = _painted(channels, light[0, region])
            return leaf
        lo, hi, classes = _cuts_of(lattice, region)
        rule = pick(grammar.u[0, symbol])
        cut = pick(grammar.cuts[0, classes, rule])
        sides = (int(lo[cut]), grammar.v), (int(hi[cut]), grammar.w)
        return _node(lattice, region, symbol, [expand(r, pick(table[rule])) for r, table in sides])

    return image, expand(lattice.root, 0)
