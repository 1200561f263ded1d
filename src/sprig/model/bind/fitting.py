"""Fitting the palette, stencils, patterns and inks to training images. No caption is used."""

import logging

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.lattice import Lattice
from sprig.model.bind.clustering import PartialViews, fit_maps, kmeans
from sprig.model.bind.figures import Figures
from sprig.model.bind.ground import Ground
from sprig.model.bind.ink import LOG_SCALE_PER_DEVIATION
from sprig.model.bind.stencils import STEPS, Stencils, map_index, n_places
from sprig.model.patches import Patches, interior, pack, unpack
from sprig.model.pixels import to_unit

log = logging.getLogger(__name__)

SAMPLES_PER_STENCIL = 4
"""With fewer plain figures than this in the images, figures are left as they are."""
ON_LINE = 2.0
"""Levels by which a pixel of a plain figure may leave the line from its ground to its ink."""
SURPLUS = 3
"""Clustering starts with this many times the clusters that it keeps."""
TOLERANCE_STEPS, TOLERANCE_BATCH = 80, 8


@torch.no_grad()
def fit_palette(ground: Ground, image: Tensor, grid: int) -> None:
    """Cluster the colours that fill whole cells, counting each once an image.

    Where there are too few, as in photographs, cluster the cells' top-left pixels.
    """
    cells = pack(image).unfold(1, grid, grid).unfold(2, grid, grid).flatten(3)
    keys = torch.arange(len(image))[:, None, None] << 24 | cells[..., 0]
    flat = keys[(cells == cells[..., :1]).all(3)].unique()
    chosen = flat if len(flat) >= len(image) else keys.unique()
    chosen = chosen[torch.randperm(len(chosen))[: 2**15]]
    colours = to_unit(unpack(chosen & 2**24 - 1))
    means, label = kmeans(colours, len(ground.means))
    squares = torch.zeros_like(means).index_add(0, label, (colours - means[label]).square())
    variance = squares / label.bincount()[:, None] + 1 / 255**2
    ground.means[: len(means)] = means
    ground.log_scales[: len(means)] = variance.log() / 2 + LOG_SCALE_PER_DEVIATION


@torch.no_grad()
def fit_figures(figures: Figures, image: Tensor, lattice: Lattice) -> None:
    leaves = _figure_leaves(image, lattice)
    coverage, ink, plain = _as_plain(leaves)
    if plain.sum() < SAMPLES_PER_STENCIL * figures.sizes[0]:
        log.warning(
            "Only %d one-colour figures lie on a flat ground in %d images, too few to fit "
            "stencils: this model will parse and score with its smooth texel, and draw no objects",
            plain.sum(),
            len(image),
        )
        return
    colours = kmeans(to_unit(ink[plain]), figures.sizes[2])[0]
    figures.inks.colours[: len(colours)] = colours
    _fit_stencils(figures.stencils, coverage[plain])
    _fit_patterns(figures, leaves)
    _fit_tolerances(figures, leaves)


def _figure_leaves(image: Tensor, lattice: Lattice) -> Patches:
    found = []
    for codes in map(pack, image.split(256)):
        visible = torch.ones_like(codes, dtype=torch.bool)
        patches = Patches.cut(codes, visible, lattice, lattice.leaf_shapes[-1])
        found.append(patches.take(patches.could_be_figure))
    return Patches(*(torch.cat(field) for field in zip(*found, strict=True)))


def _as_plain(leaves: Patches) -> tuple[Tensor, Tensor, Tensor]:
    """Read each leaf as one ink over its ground: coverage [n, s, s], ink [n, 3], and if it is."""
    ground = unpack(leaves.ground).float()[:, None]
    change = unpack(interior(leaves.codes)).flatten(1, 2) - ground
    contrast = change.take_along_dim(change.norm(dim=2).argmax(1)[:, None, None], 1)
    coverage = ((change * contrast).sum(2) / contrast.square().sum(2)).clamp(0, 1)
    plain = (change - coverage[..., None] * contrast).abs().amax((1, 2)) <= ON_LINE
    return coverage.view_as(interior(leaves.codes)), (ground + contrast)[:, 0], plain


def _fit_stencils(stencils: Stencils, coverage: Tensor) -> None:
    """Align figures by their centroids. Each then shows one entry in 16 of its stencil's map."""
    count, side, places = len(coverage), stencils.side, n_places(stencils.side)
    axis = torch.arange(side).float()
    centre = torch.stack([coverage.sum(2) @ axis, coverage.sum(1) @ axis], 1)
    centre = centre / coverage.sum((1, 2))[:, None]
    # Interpolated about its centroid, a figure looks much the same wherever it lies.
    y, x = ((2 * (axis - (side - 1) / 2 + centre[..., None]) + 1) / side - 1).unbind(1)
    at = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), 3)
    centred = F.grid_sample(coverage[:, None], at, "bicubic", align_corners=False)
    label = kmeans(centred.flatten(1), SURPLUS * len(stencils.maps))[1]

    nudges = torch.cartesian_prod(*[torch.tensor([0, -1, 1])] * 2)
    place = ((STEPS * centre).round().long()[:, None] + nudges).clamp(0, places - 1)
    values = coverage.flatten(1)
    views = PartialViews(values, torch.ones_like(values), map_index(place, side), 2 * places - 1)
    maps, label, variant = fit_maps(views, label, len(stencils.maps))

    counts = torch.zeros(len(maps), 2, places)
    taken = label[:, None], torch.arange(2), place[torch.arange(count), variant]
    counts.index_put_(taken, torch.tensor(1.0), accumulate=True)
    blobs = stencils.maps.clone(), stencils.places.clone()
    stencils.maps[: len(maps)] = stencils.quantised(maps, F.max_pool2d(maps, 3, 1, 1) > 0.01)
    stencils.places[: len(maps)] = counts + 0.02 * F.max_pool1d(counts, 3, 1, 1)
    # A cluster of unlike figures can be too faint to have a core anywhere.
    faint = stencils.placements.stencil.bincount(minlength=len(stencils.maps)) == 0
    stencils.maps[faint], stencils.places[faint] = blobs[0][faint], blobs[1][faint]


def _fit_patterns(figures: Figures, leaves: Patches) -> None:
    """Cluster the brightness well inside the larger figures, relative to their brightest pixel."""
    deep = -F.max_pool2d(-leaves.inked.float(), 3, 1).flatten(1)
    if not deep.any():
        figures.patterns.zero_()
        return
    area = deep.sum(1)
    large = area >= area[area > 0].quantile(0.7)
    weights = deep[large]
    light = unpack(interior(leaves.codes[large])).flatten(1, 2).float().norm(dim=2) * weights
    values = light / light.amax(1, keepdim=True).clamp(min=1)
    mean = values.sum(1, keepdim=True) / area[large, None]
    label = kmeans(values.where(weights > 0, mean), SURPLUS * len(figures.patterns))[1]
    index = figures.tile_index().expand(len(values), 1, -1)
    views = PartialViews(values, weights, index, figures.patterns.shape[1])
    tiles = fit_maps(views, label, len(figures.patterns)).maps
    shades, shade = kmeans(tiles.reshape(-1, 1), len(figures.inks.shades))
    figures.inks.shades[: len(shades)] = shades[:, 0]
    figures.patterns[: len(tiles)] = shade.view(tiles.shape)


@torch.enable_grad()
def _fit_tolerances(figures: Figures, leaves: Patches) -> None:
    """Maximum likelihood, with all figures equally likely."""
    tolerances = [buffer.requires_grad_() for buffer in figures.inks.tolerances.buffers()]
    optimizer = torch.optim.Adam(tolerances, 0.3, betas=(0.5, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, TOLERANCE_STEPS)
    for _ in range(TOLERANCE_STEPS):
        batch = leaves.take(torch.randint(len(leaves.ground), (TOLERANCE_BATCH,)))
        scores = figures.log_prob(batch)
        scores[scores.isfinite().any(1)].logsumexp(1).sum().neg().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    for buffer in tolerances:
        buffer.requires_grad_(False)
