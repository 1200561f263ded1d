"""Markdown tables, and the marked places that they fill in the docs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Padded, so that it also reads in a terminal."""
    cells = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def fill(page: Path, blocks: Mapping[str, str]) -> None:
    """Replace what lies between <!-- NAME --> and <!-- end --> for each block."""
    text = page.read_text(encoding="utf-8")
    for name, block in blocks.items():
        place = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if place is None:
            raise SystemExit(f"{page} has no place marked <!-- {name} -->")
        text = f"{text[: place.start(1)]}{block}\n{text[place.end(1) :]}"
    page.write_text(text, encoding="utf-8")
