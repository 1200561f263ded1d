"""The inside pass in plain torch, term by term in float64: the oracle for the fused kernels.

Autograd supplies its outside pass.
"""

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from sprig.kernels.inside.problem import Chart, Sweep
from sprig.kernels.semiring import log_add, log_sum

_TERMS_AT_ONCE = 2**23


def _product(x: Tensor, w: Tensor, maximum: bool) -> Tensor:
    def rows(part: Tensor, weights: Tensor) -> Tensor:
        return log_sum(part[..., None] + weights[:, None], 2, maximum)

    step = max(1, _TERMS_AT_ONCE // (max(len(x), len(w)) * w[0].numel()))
    if step >= x.shape[1]:
        return rows(x, w)
    return torch.cat([checkpoint(rows, p, w, use_reentrant=False) for p in x.split(step, 1)], 1)


def log_matmul(x: Tensor, w: Tensor) -> Tensor:
    return _product(x, w, False)


def max_matmul(x: Tensor, w: Tensor) -> Tensor:
    return _product(x.detach(), w.detach(), True)


def inside(sweep: Sweep, maximum: bool) -> Chart:
    lattice, wiring = sweep.lattice, sweep.wiring
    leaves, cuts, transfer, cut_bias = (score.double() for score in sweep.scores)
    batch, rank = len(leaves), len(wiring.left)
    transfer = transfer.expand(-1, len(lattice.shapes), -1)

    # Bands padded to one width: [M, widest].
    place = torch.arange(wiring.widest, device=leaves.device)
    in_band = place < wiring.start.diff()[:, None]
    band_rule = (wiring.first[:, None] + place) * in_band
    band_weight = (wiring.start[:-1, None] + place) * in_band

    all_splits, messages = [], leaves[:, :0]
    for shape in lattice.shapes:
        if shape.is_leaf and not (sweep.leaves_split and shape.fan):
            splits = leaves.new_full((batch, shape.n_regions, rank), -torch.inf)
            own = leaves[:, shape.regions]
        else:
            lo, hi = lattice.children(shape)
            terms = messages[:, lo][..., wiring.left] + messages[:, hi][..., wiring.right]
            bias = cut_bias[:, shape.cuts].view(batch, *lo.shape, 1)
            splits = log_sum(terms + cuts[:, None, shape.classes] + bias, 2, maximum)
            weights = transfer[:, shape.index, band_weight].where(in_band, -torch.inf)
            own = log_sum(splits[..., band_rule] + weights[:, None], 3, maximum)
            if shape.is_leaf:
                own = log_add(own, leaves[:, shape.regions], maximum)
        all_splits.append(splits)
        messages = torch.cat([messages, own], 1)
    return Chart(torch.cat(all_splits, 1), messages, leaves.new_zeros(batch, lattice.n_regions))
