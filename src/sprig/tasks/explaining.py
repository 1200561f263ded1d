"""A picture's best parse, and what each of its pixels costs, from one reading of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sprig.grammar.derive import leaves_of
from sprig.grammar.tree import ParseNode
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.edits.regions import window


class Explanation(NamedTuple):
    tree: ParseNode
    nats: NDArray[np.float64]  # [H, W] of the leaves' pixels
    rest: float  # the price of the layout, less what the other trees give back


@torch.no_grad()
def explain(
    model: SprigModel, images: Tensor, captions: Sequence[str], visible: Tensor | None = None
) -> Iterator[Explanation]:
    """For uint8 [B, H, W, 3]. Σ nats + rest = −log p(picture | caption).

    Each leaf carries the cost of its own pixels: evenly, unless the model can say more.
    """
    for rows, grammar, _, evidence in model.observe(images, *encode(model, captions), visible):
        trees = model.best_trees(grammar, evidence)
        leaves, texels = leaves_of(trees, model.lattice)
        costs = iter((-evidence.joint(leaves).double().logsumexp(1)).tolist())
        totals = (-evidence.log_z(grammar)(None)).tolist()
        finer = evidence.by_pixel(leaves, texels)
        maps = np.zeros(images[rows].shape[:3]) if finer is None else -finer.double().cpu().numpy()
        for tree, nats, total in zip(trees, maps, totals, strict=True):
            for leaf in tree.leaves():
                own = nats[window(leaf.rect)]
                own += (next(costs) - own.sum()) / own.size
            yield Explanation(tree, nats, total - nats.sum())
