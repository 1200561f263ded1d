"""Which head of the ground network a pixel's colour belongs to, against the median picture."""

import torch
from torch import Tensor

TINT = 0.3  # chroma over luma, by which a coloured thing differs from the median picture
DARKER, LIGHTER = -0.4, 0.2  # log luma, by which a grey thing does; most shadows do not
NO_HEAD, GREY_HEAD = -1, 0


def tint_of(colours: Tensor, usual: Tensor) -> Tensor:
    """Complex [...] from green, red and blue [3, ...]. Its angle is the hue, in any light."""

    def chroma(green: Tensor, red: Tensor, blue: Tensor) -> Tensor:
        light = (green + red + blue) / 3 + 20
        return torch.complex((red - (green + blue) / 2) / light, 0.75**0.5 * (green - blue) / light)

    return chroma(*colours.float()) - chroma(*usual.float())


def head_of(colours: Tensor, usual: Tensor, hues: Tensor) -> Tensor:
    """int64 [...]. `hues` [heads] are angles; GREY_HEAD's is not read, and NaN is never chosen."""
    tint = tint_of(colours, usual)
    size, luma = tint.abs(), ((colours.float().mean(0) + 10) / (usual.float().mean(0) + 10)).log()
    is_grey = (size < TINT / 2) & ((luma < DARKER) | (luma > LIGHTER))
    heads, coloured = torch.where(is_grey, GREY_HEAD, NO_HEAD), size > TINT
    if len(hues) > 1:
        nearness = (tint[coloured].angle()[:, None] - hues[1:]).cos()
        heads[coloured] = 1 + nearness.nan_to_num(-2.0).argmax(1)
    return heads
