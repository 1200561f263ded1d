"""The pixels of leaves as the texels see them, some of which may be hidden."""

from functools import cached_property
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.lattice import Lattice, Shape


def pack(colours: Tensor) -> Tensor:
    """uint8 [..., 3] -> one int32 per colour, to compare them."""
    red, green, blue = colours.int().unbind(-1)
    return red << 16 | green << 8 | blue


def unpack(codes: Tensor) -> Tensor:
    return torch.stack([codes >> 16, codes >> 8 & 255, codes & 255], -1).to(torch.uint8)


def fill_hidden(image: Tensor, visible: Tensor) -> Tensor:
    """uint8 [B, H, W, 3] with each hidden pixel replaced by the nearest visible one, or by 0."""
    filled = image * visible[..., None]
    partly = visible.flatten(1).any(1) & ~visible.flatten(1).all(1)
    for row in partly.nonzero()[:, 0].tolist():
        from scipy.ndimage import distance_transform_edt  # slow to import, and seldom needed

        hidden = ~visible[row].cpu().numpy()
        nearest = distance_transform_edt(hidden, return_distances=False, return_indices=True)
        y, x = torch.from_numpy(nearest).to(image.device)
        filled[row] = image[row, y, x]
    return filled


class Patches(NamedTuple):
    """Leaves of one shape, under any leading dimensions."""

    codes: Tensor  # int32 [..., h, w] packed colours
    visible: Tensor  # bool [..., h, w]
    ground: Tensor  # int32 [...]

    @classmethod
    def of(cls, codes: Tensor, visible: Tensor) -> Self:
        """The ground is the top-left pixel; if that is hidden, the first visible one, rim first."""
        ground = codes[..., 0, 0]
        if not visible[..., 0, 0].all():
            rank = 2 * visible.to(torch.uint8)
            interior(rank).clamp_(max=1)
            ground = codes.flatten(-2).gather(-1, rank.flatten(-2).argmax(-1, True))[..., 0]
        return cls(codes, visible, ground)

    @classmethod
    def cut(cls, codes: Tensor, visible: Tensor, lattice: Lattice, shape: Shape) -> Self:
        """Every region of a shape, [B, regions], from planes [B, H, W]."""
        size = lattice.size_of(shape)
        planes = (lattice.patches(plane[..., None], shape)[:, :, 0] for plane in (codes, visible))
        return cls.of(*(plane.unflatten(-1, size) for plane in planes))

    def take(self, index: Tensor | tuple[Tensor, ...]) -> Self:
        return type(self)(*(field[index] for field in self))

    def bare(self) -> Tensor:
        """Each leaf filled with its ground, as a view."""
        return self.ground[..., None, None].expand_as(self.codes)

    @property
    def inked(self) -> Tensor:
        """bool [..., h, w]: the visible pixels that are not the ground."""
        return self.visible & (self.codes != self.ground[..., None, None])

    @property
    def could_be_figure(self) -> Tensor:
        """bool [...]: the rim is all ground, and the interior may not be."""
        inked = self.inked
        on_rim = inked & F.pad(interior(torch.zeros_like(inked)), (1, 1, 1, 1), value=True)
        return ~on_rim.flatten(-2).any(-1) & interior(inked | ~self.visible).flatten(-2).any(-1)


class Observed:
    """B images to be scored. Each hidden pixel holds a stand-in, never its true colour."""

    def __init__(self, lattice: Lattice, image: Tensor, visible: Tensor | None) -> None:
        self.lattice = lattice
        self.image = image if visible is None else fill_hidden(image, visible)  # uint8 [B, H, W, 3]
        self.visible = torch.ones_like(image[..., 0]).bool() if visible is None else visible

    @cached_property
    def codes(self) -> Tensor:
        """Packed colours, [B, H, W]."""
        return pack(self.image)

    @cached_property
    def patches(self) -> list[Patches]:
        """Every possible leaf: [B, regions] for each leaf shape."""
        lattice = self.lattice
        return [Patches.cut(self.codes, self.visible, lattice, s) for s in lattice.leaf_shapes]

    def leaf_sums(self, scores: Tensor) -> Tensor:
        """[B, H, W, t] summed over each leaf's visible pixels: float64 [B, n_leaves, t]."""
        lattice, grid = self.lattice, self.lattice.grid
        shown = scores.where(self.visible[..., None], 0.0)
        cells = shown.unflatten(2, (-1, grid)).unflatten(1, (-1, grid)).sum((2, 4)).double()
        windows = (cells.unfold(1, s.rows, 1).unfold(2, s.columns, 1) for s in lattice.leaf_shapes)
        return torch.cat([window.sum((4, 5)).flatten(1, 2) for window in windows], 1)


def interior(planes: Tensor) -> Tensor:
    """[..., h, w] without its one-pixel rim."""
    return planes[..., 1:-1, 1:-1]
