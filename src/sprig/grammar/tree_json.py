"""Trees as JSON files, and a reader that accepts only a true tiling."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sprig.errors import SprigError
from sprig.grammar.tree import ParseNode

FORMAT = "sprig-tree"
VERSION = 1
MAX_BYTES = 2**22
# The JSON parser or pydantic may be the first to give up, depending on Python and its stack.
_TOO_DEEP = "is nested too deeply to be a tree"


def _whole(value: object) -> object:
    """JSON has one kind of number, and some programs write 16 as 16.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Count = Annotated[int, Field(strict=True, ge=0, lt=2**31), BeforeValidator(_whole)]


@dataclass(frozen=True)
class SavedTree:
    """`model` identifies the weights, since a symbol means nothing to any others."""

    tree: ParseNode
    caption: str
    model: str

    def to_json(self) -> str:
        header = {"format": FORMAT, "version": VERSION, "model": self.model}
        body = {"caption": self.caption, "score": self.tree.score, "tree": tree_to_dict(self.tree)}
        return json.dumps(header | body) + "\n"


def tree_to_dict(node: ParseNode) -> dict[str, Any]:
    common = {"rect": list(node.rect), "symbol": node.symbol}
    if node.is_leaf:
        return common | {"texel": node.texel}
    children = [tree_to_dict(child) for child in node.children]
    return common | {"axis": node.axis, "cut_px": node.cut_px, "children": children}


def read_tree(path: str | Path) -> SavedTree:
    document = _read_document(Path(path))
    try:
        body = _Body.model_validate(document)
        tree = _node(body.tree)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "recursion_depth_exceeded":
            raise SprigError(f"{path} {_TOO_DEEP}") from error
        where = ".".join(map(str, first["loc"]))
        raise SprigError(f"{path}: {where:.200}: {first['msg'].lower()}") from error
    except SprigError as error:
        raise SprigError(f"{path}: {error}") from error
    tree.score = body.score
    return SavedTree(tree, body.caption, body.model)


def _read_document(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise SprigError(f"{path}: no such tree file")
    if path.stat().st_size > MAX_BYTES:
        raise SprigError(f"{path} is past a tree file's limit of {MAX_BYTES // 2**20} MiB")
    try:
        document = json.loads(path.read_bytes())
    except RecursionError as error:
        raise SprigError(f"{path} {_TOO_DEEP}") from error
    except ValueError as error:
        raise SprigError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise SprigError(f"{path} is not a SPRIG tree file")
    if (version := document.get("version")) != VERSION:
        raise SprigError(
            f"{path} has format version {version!r:.20}; it must be the number {VERSION}"
        )
    return document


class _Node(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    rect: tuple[Count, Count, Count, Count]
    symbol: Count
    texel: Count | None = None
    axis: Literal["V", "H"] | None = None
    cut_px: Count | None = None
    children: Annotated[list[_Node], Field(max_length=2)] = []


class _Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    model: str
    caption: str
    score: float | None
    tree: _Node


def _node(stored: _Node) -> ParseNode:
    x0, y0, x1, y1 = rect = stored.rect
    cut, children = stored.cut_px, [_node(child) for child in stored.children]
    if x0 >= x1 or y0 >= y1:
        raise SprigError(f"the node {rect} has no area")
    is_leaf = stored.texel is not None
    if [stored.axis is None, cut is None, not children] != [is_leaf] * 3:
        raise SprigError(f"the node {rect} needs a texel, or else an axis, a cut and two children")
    sides = {
        "V": [(x0, y0, cut, y1), (cut, y0, x1, y1)],
        "H": [(x0, y0, x1, cut), (x0, cut, x1, y1)],
    }
    if stored.axis and [child.rect for child in children] != sides[stored.axis]:
        raise SprigError(f"the children of {rect} are not the two sides of its cut")
    return ParseNode(rect, stored.symbol, stored.axis, cut, stored.texel, children)
