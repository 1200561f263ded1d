"""A derivation: a binary tree of rectangles whose leaves are painted by texels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from sprig.grammar.tree_display import tree_html, tree_text

Rect = tuple[int, int, int, int]
"""x0, y0, x1, y1 in pixels."""


@dataclass
class ParseNode:
    """One region of a derivation.

    An inner node has `axis` ("V" splits x, "H" splits y), `cut_px` in canvas pixels and two
    `children`, left or top first. A leaf has a `texel`. The root of a parse or a sample has a
    `score` in nats: log p(tree, image | caption) for a parse, log p(tree | caption) for a sample.
    """

    rect: Rect
    symbol: int
    axis: str | None = None
    cut_px: int | None = None
    texel: int | None = None
    children: list[ParseNode] = field(default_factory=list)
    score: float | None = None

    @property
    def is_leaf(self) -> bool:
        return not self.children

    def walk(self) -> Iterator[ParseNode]:
        """Every node, parents first and left or top before right or bottom."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))

    def leaves(self) -> list[ParseNode]:
        return [node for node in self.walk() if node.is_leaf]

    def __str__(self) -> str:
        return tree_text(self)

    def _repr_html_(self) -> str:
        return tree_html(self)
