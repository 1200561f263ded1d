"""In what order, and on how many threads, a CPU visits the regions of a lattice.

Grid lines are taken in bands of four. Regions whose four edges lie in the same bands form a tile,
and share most of their children, which are then read from the cache and not from memory.

A *strip* is the tiles with one top band and one bottom band, and a *wave* is the strips of one
height. Those can run side by side, both ways: a low child has its parent's top edge and a high
child its bottom edge, so two of them never add to the same gradient.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch

from sprig.kernels.simd import Array
from sprig.kernels.threads import for_each
from sprig.lattice import Lattice

_BAND = 4
_WORTH_SHARING = 10_000  # regions; a smaller lattice is one strip
Waves = list[list[Array]]


@lru_cache(maxsize=8)
def waves_of(lattice: Lattice) -> Waves:
    """The regions of each strip of each wave, children first."""
    if lattice.n_regions < _WORTH_SHARING:
        return [[np.arange(lattice.n_regions)]]
    x0, y0, x1, y1 = (lattice.rects.numpy() // (lattice.grid * _BAND)).T
    order = np.lexsort((x0, x1 - x0, y0, y1 - y0))  # stable, so a tile keeps the lattice's order

    def runs(regions: Array, key: Array) -> list[Array]:
        return np.split(regions, np.diff(key[regions]).nonzero()[0] + 1)

    return [runs(wave, y0) for wave in runs(order, y1 - y0)]


def run_waves[Scratch](
    waves: Waves,
    batch: int,
    prepare: Callable[[int], Scratch],
    visit: Callable[[Scratch, int, Array], None],
) -> None:
    """Call visit(prepare(image), a strip's place in its wave, its regions), a wave at a time."""
    if sum(map(len, waves)) == 1:
        for_each(lambda b: visit(prepare(b), 0, waves[0][0]), batch)
        return
    step = torch.get_num_threads()  # images whose scratch memory is held at once

    def run(images: list[Scratch], wave: list[Array]) -> None:
        tasks = [(image, *strip) for image in images for strip in enumerate(wave)]
        for_each(lambda i: visit(*tasks[i]), len(tasks))

    for first in range(0, batch, step):
        images = [prepare(b) for b in range(first, min(first + step, batch))]
        for wave in waves:
            run(images, wave)
        images.clear()
