"""The pixels of leaves as the texels see them, some of which may be hidden."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from scipy.ndimage import distance_transform_edt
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

    @staticmethod
    def of(codes: Tensor, visible: Tensor) -> "Patches":
        """The ground is the top-left pixel; if that is hidden, the first visible one, rim first."""
        ground = codes[..., 0, 0]
        if not visible[..., 0, 0].all():
            rank = 2 * visible.to(torch.uint8)
            interior(rank).clamp_(max=1)
            ground = codes.flatten(-2).gather(-1, rank.flatten(-2).argmax(-1, True))[..., 0]
        return Patches(codes, visible, ground)

    @staticmethod
    def cut(codes: Tensor, visible: Tensor, lattice: Lattice, shape: Shape) -> "Patches":
        """Every region of a shape, [B, regions], from planes [B, H, W]."""
        size = shape.rows * lattice.grid, shape.columns * lattice.grid
        planes = (lattice.patches(plane[..., None], shape)[:, :, 0] for plane in (codes, visible))
        return Patches.of(*(plane.unflatten(-1, size) for plane in planes))

    def take(self, index: Tensor | tuple[Tensor, ...]) -> "Patches":
        return Patches(*(field[index] for field in self))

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


def interior(planes: Tensor) -> Tensor:
    """[..., h, w] without its one-pixel rim."""
    return planes[..., 1:-1, 1:-1]
