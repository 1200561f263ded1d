"""A derivation: a binary tree of rectangles whose leaves are painted by texels, and its display."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Self

Rect = tuple[int, int, int, int]
"""x0, y0, x1, y1 in pixels."""
SIDE = 256
GOLDEN_ANGLE = 137.5  # keeps the hues of nearby symbols far apart


@dataclass
class ParseNode:
    """One region of a derivation, whose `symbol` is its nonterminal.

    An inner node has `axis` ("V" splits x, "H" splits y), `cut_px` in canvas pixels and two
    `children`, left or top first. A leaf has a `texel`. The root of a parse or a sample has a
    `score` in nats: log p(tree, image | caption) for a parse, log p(tree | caption) for a sample.
    """

    rect: Rect
    symbol: int
    axis: str | None = None
    cut_px: int | None = None
    texel: int | None = None
    children: list[Self] = field(default_factory=list)
    score: float | None = None

    @property
    def is_leaf(self) -> bool:
        return not self.children

    def walk(self) -> Iterator[Self]:
        """Every node, parents first and left or top before right or bottom."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))

    def leaves(self) -> list[Self]:
        return [node for node in self.walk() if node.is_leaf]

    def __str__(self) -> str:
        return tree_text(self)

    def _repr_html_(self) -> str:
        return tree_html(self)


def label(node: ParseNode) -> str:
    x0, y0, x1, y1 = node.rect
    cut = f"cut {'x' if node.axis == 'V' else 'y'}={node.cut_px}"
    leaf = "leaf" if node.texel is None else f"texel {node.texel}"
    action = leaf if node.is_leaf else cut
    return f"{x0},{y0},{x1},{y1}  symbol {node.symbol}  {action}"


def tree_text(tree: ParseNode) -> str:
    """One node a line: its rectangle, its symbol, and its cut or its texel."""

    def lines(node: ParseNode, first: str, rest: str) -> Iterator[str]:
        yield first + label(node)
        for child, (branch, bar) in zip(node.children, [("├ ", "│ "), ("└ ", "  ")], strict=False):
            yield from lines(child, rest + branch, rest + bar)

    return "\n".join(lines(tree, "", ""))


def tree_html(tree: ParseNode, picture_url: str | None = None) -> str:
    """The leaves, over the picture or else coloured by symbol, beside a folding list of nodes."""
    return (
        '<div style="display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start">'
        f'{_layout(tree, picture_url)}<div style="font-family:monospace;white-space:pre;'
        f'max-height:{SIDE}px;overflow:auto">{_outline(tree)}</div></div>'
    )


def _layout(tree: ParseNode, picture_url: str | None) -> str:
    def box(node: ParseNode) -> str:
        x0, y0, x1, y1 = node.rect
        return f'x="{x0}" y="{y0}" width="{x1 - x0}" height="{y1 - y0}"'

    parts = []
    if picture_url:
        style = "image-rendering:pixelated"
        parts.append(f'<image href="{escape(picture_url)}" {box(tree)} style="{style}"/>')
    for leaf in tree.leaves():
        fill = "transparent" if picture_url else f"hsl({leaf.symbol * GOLDEN_ANGLE % 360} 55% 80%)"
        parts.append(
            f'<rect {box(leaf)} fill="{fill}" stroke="#ff2060" vector-effect="non-scaling-stroke">'
            f"<title>{escape(label(leaf))}</title></rect>"
        )
    x0, y0, x1, y1 = tree.rect
    return f'<svg viewBox="{x0} {y0} {x1 - x0} {y1 - y0}" height="{SIDE}">{"".join(parts)}</svg>'


def _outline(node: ParseNode) -> str:
    if node.is_leaf:
        return f"<div>{escape(label(node))}</div>"
    below = "".join(map(_outline, node.children))
    return (
        f"<details open><summary>{escape(label(node))}</summary>"
        f'<div style="margin-left:1.2em">{below}</div></details>'
    )
