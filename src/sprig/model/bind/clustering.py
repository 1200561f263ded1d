"""k-means for square maps of which each sample shows only some entries."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans
from torch import Tensor

ROUNDS = 4


def kmeans(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Centres [k, D] and labels [n] for points [n, D]; k is less than `count` if few differ."""
    count = min(count, len(points.unique(dim=0)))
    seed = int(torch.randint(2**31, ()))
    fitted = KMeans(count, n_init=4, random_state=seed).fit(points.numpy())
    return torch.from_numpy(fitted.cluster_centers_), torch.from_numpy(fitted.labels_).long()


class PartialViews(NamedTuple):
    """n samples of P values each, which belong at one of V sets of entries of a map."""

    values: Tensor  # [n, P]
    weights: Tensor  # [n, P]
    entries: Tensor  # [n, V, P] into a flattened map
    side: int  # of a map


class Clusters(NamedTuple):
    maps: Tensor  # [k, side, side]
    label: Tensor  # [n]
    variant: Tensor  # [n]


def fit_maps(views: PartialViews, label: Tensor, count: int) -> Clusters:
    """Refine a labelling with too many clusters, dropping the least needed until `count` remain."""
    variant = torch.zeros_like(label)
    settled = 0
    while settled < ROUNDS:
        label = label.unique(return_inverse=True)[1]
        errors, variants = _errors(views, _averages(views, label, variant))
        surplus = errors.shape[1] - count
        for _ in range((surplus + 2) // 3):
            two, which = errors.topk(2, largest=False)
            worth = torch.bincount(which[:, 0], two[:, 1] - two[:, 0], errors.shape[1])
            errors[:, worth.where(errors[0].isfinite(), torch.inf).argmin()] = torch.inf
        settled += surplus <= 0
        label = errors.argmin(1)
        variant = variants.gather(1, label[:, None])[:, 0]
    label = label.unique(return_inverse=True)[1]
    return Clusters(_averages(views, label, variant), label, variant)


def _averages(views: PartialViews, label: Tensor, variant: Tensor) -> Tensor:
    values, weights, index, side = views
    entry = (label[:, None] * side**2 + index[torch.arange(len(label)), variant]).flatten()
    size = (int(label.max()) + 1) * side**2
    sums = torch.stack(
        [torch.bincount(entry, part.flatten(), size) for part in (values * weights, weights)]
    ).view(2, -1, side, side)
    # An entry that no sample shows takes the mean of its neighbours.
    nearby = F.avg_pool2d(F.avg_pool2d(sums, 3, 1, 1), 5, 1, 2) if side >= 5 else sums
    total, weight = sums + 1e-3 * nearby
    return total / weight.clamp(min=1e-12)


def _errors(views: PartialViews, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's least squared error under each map, and the variant that has it: [n, k]."""
    values, weights, index, _ = views
    table = maps.flatten(1).T.contiguous()
    squares = table.square()
    errors = [
        F.embedding_bag(entries, squares, mode="sum", per_sample_weights=weights)
        - 2 * F.embedding_bag(entries, table, mode="sum", per_sample_weights=weights * values)
        for entries in index.unbind(1)
    ]
    least, variants = torch.stack(errors).min(0)
    return least, variants
