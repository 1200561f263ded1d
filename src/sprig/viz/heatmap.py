"""A 2-D array of numbers as colours."""

import numpy as np
import numpy.typing as npt
import torch
from PIL import Image

from sprig.viz.picture import to_picture

# Dark to bright, with lightness rising steadily so that it also reads in grey.
RAMP = np.array([(0, 0, 8), (84, 18, 110), (186, 54, 86), (248, 140, 14), (252, 252, 170)])


def heat_map(
    values: torch.Tensor | npt.ArrayLike, scale: int = 1, limits: tuple[float, float] | None = None
) -> Image.Image:
    """`values` [H, W] from black (low) to pale yellow (high), enlarged by `scale`.

    `limits` are the values at the two ends; by default the least and greatest finite value.
    """
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().double().numpy()
    numbers = np.asarray(values, dtype=np.float64)
    if limits is None:
        finite = numbers[np.isfinite(numbers)]
        limits = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    low, high = limits
    level = np.nan_to_num((numbers - low) / ((high - low) or 1.0))
    stops = np.linspace(0, 1, len(RAMP))
    colours = np.stack([np.interp(level, stops, channel) for channel in RAMP.T], axis=-1)
    return to_picture(colours.round().astype(np.uint8), scale)
