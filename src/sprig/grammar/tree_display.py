"""A tree as text for terminals and as HTML for notebooks."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sprig.grammar.tree import ParseNode

SIDE = 256
GOLDEN_ANGLE = 137.5  # keeps the hues of nearby symbols far apart


def label(node: ParseNode) -> str:
    x0, y0, x1, y1 = node.rect
    cut = f"cut {'x' if node.axis == 'V' else 'y'}={node.cut_px}"
    action = f"texel {node.texel}" if node.is_leaf else cut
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
