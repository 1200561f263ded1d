"""The binding model's figures, fused for a CPU. There is no gradient.

Their definitions, in `sprig.model.bind`, are the reference. Those run on a GPU.
"""

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor


def bits(flags: Tensor) -> NDArray[np.uint64]:
    """bool [n, m], packed into [n, words]."""
    return np.packbits(F.pad(flags.cpu(), (0, -flags.shape[1] % 64)).numpy(), 1).view(np.uint64)
