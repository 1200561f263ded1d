"""From texels to pixels, in plain torch. On a CPU, a fused kernel paints the central colours."""

import torch
from torch import Tensor

from sprig.grammar.choices import choose
from sprig.kernels.dispatch import backend_for, implementation
from sprig.kernels.emission import problem
from sprig.kernels.emission.problem import COUPLINGS, LOG_SCALES, MEANS, WEIGHT, Painting
from sprig.model.pixels import logistic_noise, to_bytes, to_unit


def paint_leaves(image: Tensor, job: Painting, generator: torch.Generator | None) -> None:
    """Into uint8 [pictures, H, W, 3]: a draw, or with no generator each pixel's central colour."""
    is_plain = generator is None and job.bias.dtype == torch.float32
    if is_plain and backend_for(image.device) == "cpu":
        implementation("sprig.kernels.emission", "cpu").paint(image, job)
        return
    coarse = job.coarse[job.row]
    channels = coarse.gather(2, job.source.expand(*coarse.shape[:2], -1)).add_(job.bias[job.texel])
    colours = _colours(_component(channels, generator), job.light, generator)
    windows = image.unfold(1, job.size[0], 1).unfold(2, job.size[1], 1)
    windows[job.corner.unbind(1)] = colours.unflatten(2, job.size)


def _component(channels: Tensor, generator: torch.Generator | None) -> Tensor:
    """[n, 40, P] -> each pixel's drawn component, or with no generator its heaviest: [n, 10, P]."""
    parts = channels.unflatten(1, (problem.COMPONENTS, problem.PER_COMPONENT))
    index = choose(parts[:, :, WEIGHT].mT.flatten(0, 1), generator).view(len(parts), 1, 1, -1)
    return parts.gather(1, index.expand_as(parts[:, :1]))[:, 0]


def _colours(own: Tensor, light: Tensor, generator: torch.Generator | None) -> Tensor:
    """A component [n, 10, P] and light [n, 6] -> uint8 [n, 3, P]: a draw, or else its mean."""
    values = own[:, MEANS:LOG_SCALES] * (1 + light[:, :3, None]) + light[:, 3:, None]
    if generator is not None:
        log_scales = own[:, LOG_SCALES:COUPLINGS].clamp(
            problem.MIN_LOG_SCALE, problem.MAX_LOG_SCALE
        )
        values = values + log_scales.exp() * logistic_noise(values, generator)

    def settled(value: Tensor) -> Tensor:
        # The likelihood couples through 8-bit values, so a true draw must too.
        return value.clamp(-1, 1) if generator is None else to_unit(to_bytes(value))

    g_r, b_r, b_g = own[:, COUPLINGS:].tanh().unbind(1)
    red = settled(values[:, 0])
    green = settled(values[:, 1] + g_r * red)
    return to_bytes(torch.stack([red, green, values[:, 2] + b_r * red + b_g * green], 1))
