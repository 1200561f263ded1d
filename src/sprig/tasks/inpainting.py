"""Filling in hidden pixels."""

import warnings
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image

from sprig.data.given import Array, one_picture
from sprig.data.images import Loaded, Picture, load_image, load_mask
from sprig.errors import InputChanged, SprigError
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.inputs import Source, check_draws, load, pixels
from sprig.tasks.parsed_image import ParsedImage, parsed_images
from sprig.tasks.scoring import NATS_PER_BPD

LANCZOS_REACH = 3
ASPECT_TOLERANCE = 0.02

EXACT = "exact: hidden pixels are summed out, and trees and texels are drawn from the posterior"
APPROXIMATE = (
    "approximate: this model predicts pixels from their neighbours, so hidden ones cannot be "
    "summed out; their terms are dropped, and the score of the rest is not a true likelihood"
)

Mask = Picture | Array
"""White, transparent or True hides a pixel."""


@dataclass(frozen=True)
class Inpainting:
    completions: list[ParsedImage]
    hidden: NDArray[np.bool_]  # [H, W]
    visible_bpd: float | None  # None if nothing is visible
    exact: bool

    @property
    def method(self) -> str:
        return EXACT if self.exact else APPROXIMATE

    def masked(self) -> Image.Image:
        """What the model was shown, with a chequered hole."""
        down, across = np.indices(self.hidden.shape) // 2
        chequer = np.where((down + across) % 2, 90, 170).astype(np.uint8)
        given = np.asarray(self.completions[0].image)
        return Image.fromarray(np.where(self.hidden[..., None], chequer[..., None], given))


@torch.no_grad()
def inpaint(
    model: SprigModel,
    image: Source,
    mask: Mask,
    caption: str = "",
    n: int = 1,
    seed: int = 0,
    *,
    noisy: bool = False,
) -> Inpainting:
    """n completions. Visible pixels are kept, and what lay under the mask has no effect.

    A hidden pixel takes its texel's central colour. With `noisy` it is drawn too.
    """
    check_draws(n)
    loaded = load(model, image)
    hidden = _hidden(mask, loaded)
    visible = torch.from_numpy(~hidden)[None]
    given = pixels(model, loaded) * visible[..., None], *encode(model, [caption])
    drawn = model.sample_posterior(*given, n, seed, visible, noisy)
    bpd = None
    if count := int(visible.sum()):
        bpd = -model.log_marginal(*given, visible=visible).item() / (NATS_PER_BPD * count)
    return Inpainting(parsed_images(*drawn, caption), hidden, bpd, model.exact_masking)


def _hidden(mask: Mask, loaded: Loaded) -> NDArray[np.bool_]:
    mask = cast(Picture, one_picture(mask))
    name = "the mask" if isinstance(mask, Image.Image) else f"the mask {mask}"
    canvas = loaded.pixels.shape[:2]
    height, width = load_image(mask, canvas).source_size
    down, across = loaded.source_size
    if (height, width) != canvas and abs(width * down / (height * across) - 1) > ASPECT_TOLERANCE:
        raise SprigError(
            f"{name} is {width}×{height}, not the shape of its {across}×{down} picture"
        )
    hidden = load_mask(mask, canvas)
    if not hidden.any():
        raise SprigError(f"{name} hides nothing on the canvas: white or transparent marks a hole")
    if not loaded.blended:
        return hidden
    message = f"resizing blends a hole into its rim, so masks are widened by {LANCZOS_REACH} px"
    warnings.warn(message, InputChanged, stacklevel=4)
    plane = torch.from_numpy(hidden)[None].float()
    return F.max_pool2d(plane, 2 * LANCZOS_REACH + 1, 1, LANCZOS_REACH)[0].bool().numpy()
