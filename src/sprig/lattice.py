"""The region lattice: every grid-aligned rectangle of a canvas, and every way to cut it in two.

Regions are numbered so that children come before parents: possible leaves first, then the regions
that must expand, each by half-perimeter. Regions of one shape are contiguous, in raster order.
The cuts of a region are its x cuts, left to right, then its y cuts, top to bottom. A *cut class*
is one such cut of one shape; rule scores depend on the class, never on the position.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, product
from math import comb

import torch
from torch import Tensor

from sprig.errors import SprigError

MAX_REGIONS, MAX_CUTS = 1_000_000, 32_000_000
CUT_BUCKETS = 7
CUT_TYPES = 2 * CUT_BUCKETS


@dataclass(frozen=True)
class Shape:
    """All regions of one size in cells, as slices of the lattice's tables."""

    index: int
    rows: int
    columns: int
    is_leaf: bool
    regions: slice
    classes: slice
    cuts: slice

    @property
    def n_regions(self) -> int:
        return self.regions.stop - self.regions.start

    @property
    def fan(self) -> int:
        """Cuts per region."""
        return self.rows + self.columns - 2


@dataclass(frozen=True)
class Level:
    """Regions that do not depend on each other and have the same number of cuts."""

    regions: slice
    fan: int
    is_leaf: bool


@dataclass(frozen=True, eq=False)
class Lattice:
    """Index tables (int64) for N regions, G shapes, C cut classes and E concrete cuts."""

    canvas: tuple[int, int]
    grid: int
    leaf: int
    shapes: tuple[Shape, ...]
    levels: tuple[Level, ...]
    n_leaves: int
    rects: Tensor  # [N, 4] x0, y0, x1, y1 in pixels
    region_shape: Tensor  # [N]
    cut_start: Tensor  # [N + 1] a region's cuts are cut_start[r] : cut_start[r + 1]
    cut_lo: Tensor  # [E] left or top child
    cut_hi: Tensor  # [E] right or bottom child
    class_start: Tensor  # [G + 1] a shape's classes are class_start[g] : class_start[g + 1]
    class_shape: Tensor  # [C]
    class_axis: Tensor  # [C] 0 splits x, 1 splits y
    class_type: Tensor  # [C] 7 * axis + the nearest eighth of the side

    @property
    def n_regions(self) -> int:
        return len(self.rects)

    @property
    def n_cuts(self) -> int:
        return len(self.cut_lo)

    @property
    def n_classes(self) -> int:
        return len(self.class_shape)

    @property
    def root(self) -> int:
        return self.n_regions - 1

    @property
    def leaf_shapes(self) -> list[Shape]:
        return [shape for shape in self.shapes if shape.is_leaf]

    @property
    def leaf_rects(self) -> Tensor:
        return self.rects[: self.n_leaves]

    @property
    def leaf_areas(self) -> Tensor:
        """[n_leaves] in pixels."""
        return (self.leaf_rects[:, 2:] - self.leaf_rects[:, :2]).prod(1)

    def children(self, shape: Shape) -> tuple[Tensor, Tensor]:
        """The low and high child of every cut of a shape, each [regions, fan]."""
        size = shape.n_regions, shape.fan
        return self.cut_lo[shape.cuts].view(size), self.cut_hi[shape.cuts].view(size)

    def size_of(self, shape: Shape) -> tuple[int, int]:
        """Height and width in pixels."""
        return shape.rows * self.grid, shape.columns * self.grid

    def patches(self, planes: Tensor, shape: Shape) -> Tensor:
        """[B, H, W, C] -> the pixels of every region of a shape, [B, regions, C, pixels]."""
        height, width = self.size_of(shape)
        windows = planes.unfold(1, height, self.grid).unfold(2, width, self.grid)
        return windows.reshape(len(planes), shape.n_regions, planes.shape[-1], height * width)

    def region_of(self, rect: tuple[int, int, int, int]) -> int:
        x0, y0, x1, y1 = rect
        height, width = self.canvas
        inside = 0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height
        if not inside or any(edge % self.grid for edge in rect):
            raise SprigError(
                f"{tuple(rect)} is not a rectangle on the {self.grid} px grid "
                f"of a {width}×{height} canvas"
            )
        x0, y0, x1, y1 = (edge // self.grid for edge in rect)
        shape = next(s for s in self.shapes if (s.rows, s.columns) == (y1 - y0, x1 - x0))
        return shape.regions.start + y0 * (width // self.grid - shape.columns + 1) + x0


def check_geometry(canvas: tuple[int, int], grid: int, leaf: int) -> None:
    height, width = canvas
    if min(height, width, grid, leaf) < 1 or height % grid or width % grid or leaf % grid:
        raise SprigError(
            f"the canvas ({width}×{height}) and the leaf size ({leaf}) must be positive "
            f"multiples of the grid ({grid})"
        )
    down, across = height // grid + 1, width // grid + 1  # grid lines
    regions = comb(down, 2) * comb(across, 2)
    cuts = comb(down, 2) * comb(across, 3) + comb(down, 3) * comb(across, 2)
    for count, what, limit in ((regions, "regions", MAX_REGIONS), (cuts, "cuts", MAX_CUTS)):
        if count > limit:
            raise SprigError(
                f"a {width}×{height} canvas on a {grid} px grid has {count:,} {what}, "
                f"and the limit is {limit:,}: use a coarser grid"
            )


def _shapes(rows: int, columns: int, leaf_cells: int) -> list[Shape]:
    sizes = product(range(1, rows + 1), range(1, columns + 1))
    shapes: list[Shape] = []
    region = cut_class = cut = 0
    for h, w in sorted(sizes, key=lambda size: (max(size) > leaf_cells, sum(size), size)):
        count, fan = (rows - h + 1) * (columns - w + 1), h + w - 2
        spans = (
            slice(region, region := region + count),
            slice(cut_class, cut_class := cut_class + fan),
            slice(cut, cut := cut + count * fan),
        )
        shapes.append(Shape(len(shapes), h, w, max(h, w) <= leaf_cells, *spans))
    return shapes


def _levels(shapes: list[Shape]) -> list[Level]:
    levels = []
    for (is_leaf, fan), group in groupby(shapes, lambda shape: (shape.is_leaf, shape.fan)):
        members = list(group)
        regions = slice(members[0].regions.start, members[-1].regions.stop)
        levels.append(Level(regions, fan, is_leaf))
    return levels


def _starts(counts: Tensor) -> Tensor:
    return torch.cat([counts.new_zeros(1), counts.cumsum(0)])


def _members(starts: Tensor) -> tuple[Tensor, Tensor]:
    """For each element of consecutive runs: its run, and its place in the run."""
    run = torch.repeat_interleave(starts.diff())
    return run, torch.arange(len(run)) - starts[run]


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # the cached tables must stay usable in training
def get_lattice(
    canvas: tuple[int, int], grid: int = 8, leaf: int = 16, device: torch.device | str = "cpu"
) -> Lattice:
    """The lattice of a (height, width) canvas whose leaves have sides of at most `leaf` pixels."""
    check_geometry(canvas, grid, leaf)
    rows, columns = canvas[0] // grid, canvas[1] // grid
    shapes = _shapes(rows, columns, leaf // grid)
    h, w, count, fan = torch.tensor([(s.rows, s.columns, s.n_regions, s.fan) for s in shapes]).T

    region_start = _starts(count)
    region_shape, place = _members(region_start)
    across = (columns - w + 1)[region_shape]
    y, x = place // across, place % across
    rects = torch.stack([x, y, x + w[region_shape], y + h[region_shape]], 1) * grid

    class_start = _starts(fan)
    class_shape, nth = _members(class_start)
    ch, cw = h[class_shape], w[class_shape]
    axis = (nth >= cw - 1).long()
    offset = nth + 1 - axis * (cw - 1)
    side = torch.where(axis == 0, cw, ch)
    # The nearest eighth, the lower on a tie: ceil(8 * offset / side - 1/2), in integers.
    eighth = (16 * offset + side - 1) // (2 * side)
    class_type = CUT_BUCKETS * axis + eighth.clamp(1, CUT_BUCKETS) - 1

    first = torch.zeros(rows + 1, columns + 1, dtype=torch.long)
    first[h, w] = region_start[:-1]
    cut_start = _starts(fan[region_shape])
    parent, nth = _members(cut_start)
    of_class = class_start[region_shape[parent]] + nth
    dy, dx = offset * axis, offset * (1 - axis)

    def child(height: Tensor, width: Tensor, down: Tensor, right: Tensor) -> Tensor:
        stride = columns - width + 1
        corner = first[height, width] + down * stride + right
        return corner[of_class] + y[parent] * stride[of_class] + x[parent]

    tables = {
        "rects": rects,
        "region_shape": region_shape,
        "cut_start": cut_start,
        "cut_lo": child(dy.where(axis == 1, ch), dx.where(axis == 0, cw), 0 * dy, 0 * dx),
        "cut_hi": child(ch - dy, cw - dx, dy, dx),
        "class_start": class_start,
        "class_shape": class_shape,
        "class_axis": axis,
        "class_type": class_type,
    }
    n_leaves = sum(shape.n_regions for shape in shapes if shape.is_leaf)
    on_device = {name: table.to(device) for name, table in tables.items()}
    return Lattice(canvas, grid, leaf, tuple(shapes), tuple(_levels(shapes)), n_leaves, **on_device)
