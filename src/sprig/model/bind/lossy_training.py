"""The loss of the lossy view alone, from photographs and from lossy copies of exact scenes.

The exact view says where a scene's figures are, so no label is needed. The flat texel never learns
a figure's pixels, or it would hide them.
"""

import math
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.data.lossy_copies import lossy_copy
from sprig.lattice import Lattice
from sprig.model.bind.figures import Figures
from sprig.model.bind.lossy import Lossy
from sprig.model.bind.lossy_figures import covers_of, fill_colours, phase_of
from sprig.model.patches import Observed, interior, pack, unpack
from sprig.model.pictures.context import planes_of

COPIES = 4  # of each scene
PHOTO_PIXELS, FLAT_PIXELS, FIGURE_PIXELS = 5120, 768, 768


def lossy_losses(
    lossy: Lossy, figures: Figures, lattice: Lattice, photos: Tensor, scenes: Tensor, bf16: bool
) -> dict[str, Tensor]:
    """Nats a subpixel for each texel, over random pixels of its own."""
    cover, fill = _figure_maps(figures, lattice, scenes).repeat(1, COPIES, 1)
    rng = Random(int(torch.randint(2**62, ())))
    copies = np.stack([lossy_copy(each, rng) for each in list(scenes.cpu().numpy()) * COPIES])
    planes = planes_of(torch.from_numpy(copies).to(scenes.device))
    # The edges of frames and zones are few, and would be taken for figures if they were rare here.
    codes = pack(scenes).repeat(COPIES, 1, 1)
    is_edge = (_around(codes) > -_around(-codes)) & (_around(cover.view_as(codes)) < 0)
    bare = [_some(mask, FLAT_PIXELS) for mask in (cover < 0, is_edge) if mask.any()]
    picture, place = _some(cover >= 0, FIGURE_PIXELS)
    inked = lossy(planes, picture, place, bf16)
    with torch.no_grad():
        flat = lossy.flat(inked)
    covered = lossy.covered(inked, flat)
    colours = fill_colours(figures)[phase_of(place, lattice), :, fill[picture, place], None]
    figure = covered.log_prob(colours)[..., 0].gather(0, cover[None, picture, place])
    anywhere = _some(torch.ones_like(photos[..., 0], dtype=torch.bool).flatten(1), PHOTO_PIXELS)
    return {
        "smooth": -lossy(planes_of(photos), *anywhere, bf16).smooth.mean(),
        "flat": -lossy.flat(lossy(planes, *torch.cat(bare, 1), bf16)).mean(),
        "figure": -figure.mean() / 3,
    }


def _around(maps: Tensor) -> Tensor:
    """The largest value within 2 px: [B, H, W] -> [B, H·W]."""
    return F.max_pool2d(maps.float(), 5, 1, 2).flatten(1)


def _some(mask: Tensor, count: int) -> Tensor:
    """The pictures and places [2, count] of random pixels of a mask [B, H·W]."""
    (options,) = mask.flatten().nonzero().T
    chosen = options[torch.randint(len(options), (count,), device=mask.device)]
    return torch.stack([chosen // mask.shape[1], chosen % mask.shape[1]])


@torch.no_grad()
def _figure_maps(figures: Figures, lattice: Lattice, scenes: Tensor) -> Tensor:
    """Each pixel's cover, and its pattern and ink, under the likeliest figures: [2, B, H·W]."""
    leaves = Observed(lattice, scenes, None).patches[-1]
    owner, nth = leaves.could_be_figure.nonzero().T
    leaves = leaves.take((owner, nth))
    best, chosen = figures.log_prob(leaves).max(1)
    rects = lattice.rects[lattice.leaf_shapes[-1].regions][nth].tolist()
    maps, n_fills = owner.new_full((2, *scenes.shape[:3]), -1), math.prod(figures.sizes[1:])
    for i in best.isfinite().nonzero()[:, 0].tolist():
        (x0, y0, x1, y1), figure = rects[i], int(chosen[i])
        levels = figures.nearest(figure, unpack(leaves.codes[i]), figures.stencils.rough_placements)
        cover, fill = interior(maps[:, int(owner[i]), y0:y1, x0:x1])
        cover[:], fill[:] = covers_of(figures, levels).view_as(cover), figure % n_fills
    return maps.flatten(2)
