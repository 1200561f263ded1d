"""The texel that can draw anything: each pixel is predicted from its neighbours in the leaf.

The prediction is left + above − above-left, or the one neighbour along the top and left edges.
Errors wrap modulo 256, and green's and blue's are coded relative to the channel before.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.lattice import Lattice

EDGE, INSIDE = 0, 1


class Smooth(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        error = torch.arange(256)
        heavy_tailed = -1.25 * torch.minimum(error, 256 - error).square().log1p()
        self.logits = nn.Parameter(heavy_tailed.repeat(2, 3, 1))  # [context, channel, error]

    def log_prob(self, image: Tensor, visible: Tensor, lattice: Lattice) -> Tensor:
        """log p(a leaf's pixels | its top-left one), float64 [B, n_leaves], for uint8 images.

        A pixel's term is the same in every leaf that has it on its top edge, on its left edge or
        inside. So three tables of running sums give every leaf's score by subtraction.
        """
        table = self.logits.log_softmax(2).flatten(1)
        # uint8 arithmetic wraps. What `roll` brings round the canvas is never summed.
        relative = image - F.pad(image[..., :2], (1, 0))
        across, down = relative - relative.roll(1, 2), relative - relative.roll(1, 1)
        channel = 256 * torch.arange(3, dtype=torch.int32, device=image.device)

        def scores(context: int, errors: Tensor, counted: Tensor) -> Tensor:
            terms = table[context].index_select(0, (errors + channel).flatten()).view(errors.shape)
            return terms.sum(3).double() * counted

        step = lattice.grid
        rows = scores(EDGE, across[:, ::step], visible[:, ::step]).cumsum(2)
        columns = scores(EDGE, down[:, :, ::step], visible[:, :, ::step]).cumsum(1)
        area = scores(INSIDE, across - across.roll(1, 1), visible).cumsum(1).cumsum(2)
        x0, y0, x1, y1 = lattice.leaf_rects.T
        x1, y1 = x1 - 1, y1 - 1
        top = rows[:, y0 // step, x1] - rows[:, y0 // step, x0]
        left = columns[:, y1, x0 // step] - columns[:, y0, x0 // step]
        return top + left + area[:, y1, x1] - area[:, y0, x1] - area[:, y1, x0] + area[:, y0, x0]

    def draw(self, count: int, size: tuple[int, int], generator: torch.Generator) -> Tensor:
        """What to add to a leaf's ground, modulo 256: uint8 [count, h, w, 3]."""
        chances = self.logits.softmax(2).flatten(0, 1)
        drawn = torch.multinomial(chances, count * size[0] * size[1], True, generator=generator)
        on_edge, errors = drawn.view(2, 3, count, *size).permute(0, 2, 3, 4, 1)
        errors[:, 0], errors[:, :, 0] = on_edge[:, 0], on_edge[:, :, 0]
        errors[:, 0, 0] = 0
        return (errors.cumsum(1).cumsum(2).cumsum(3) % 256).to(torch.uint8)
