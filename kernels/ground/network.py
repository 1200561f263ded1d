"""From a pixel's neighbours to the network's last hidden layer, 64 pixels at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sprig.kernels.ground import CLOSE, LIMIT
from sprig.kernels.lanes import LANES, Lanes, load, magnitude, splat, store, store_first
from sprig.kernels.matmul import PANEL, matrix, product
from sprig.kernels.simd import Array, as_array, helper, inlined, kernel, log, maximum
from sprig.kernels.threads import for_each

_TASK = 8 * PANEL
_STEPS = (0, 2), (1, 2), (0, 4), (1, 5), (1, 0), (1, 3)  # pairs of neighbours
_USUAL = 4  # rows for each channel: three neighbours in the usual picture, and the pixel itself
# The rows of the result, which the state follows. Each has three channels, and copies three each.
BASE, UNIT, SHIFT, COPY, STATE = 0, 3, 6, 9, 18


def contexts(
    pixels: Sequence[Tensor], tables: Sequence[Tensor], direct: Tensor, layers: Sequence[nn.Module]
) -> Tensor:
    """[STATE + width, n].

    `pixels` are the planes, and each pixel's picture and place. `tables` are the neighbours, the
    usual picture, and the features of each place.
    """
    planes, picture, place = (each.contiguous().numpy() for each in pixels)
    given = tuple(each.contiguous().numpy() for each in tables)
    weights, biases = (
        [as_array(layer.get_parameter(name)) for layer in layers] for name in ("weight", "bias")
    )
    found = torch.empty(STATE + len(biases[0]), len(place), dtype=torch.float32)
    network, out = (as_array(direct), tuple(weights), tuple(biases)), found.numpy()
    for_each(
        lambda task: _contexts(task * _TASK, planes, picture, place, *given, *network, out),
        -(-len(place) // _TASK),
    )
    return found


@kernel
def _contexts(
    begin: int,
    planes: Array,
    picture: Array,
    place: Array,
    table: Array,
    usual: Array,
    by_place: Array,
    direct: Array,
    weights: tuple[Array, ...],
    biases: tuple[Array, ...],
    out: Array,
) -> None:
    count, width = len(table), len(biases[0])
    near, typical = matrix(3 * count, PANEL), matrix(3 * _USUAL, PANEL)
    features, sums = matrix(weights[0].shape[1], PANEL), matrix(width, PANEL)
    result = matrix(STATE + width, PANEL)
    state = result[STATE:]
    for first in range(begin, min(begin + _TASK, len(place)), PANEL):
        size = min(PANEL, len(place) - first)
        for p in range(size):
            own, at = picture[first + p], place[first + p]
            for j in range(count):
                for c in range(3):
                    near[c * count + j, p] = planes[c, own, table[j, at]]
            for j in range(_USUAL):
                for c in range(3):
                    typical[c * _USUAL + j, p] = usual[c, table[j, at] if j < 3 else at]
            for j in range(len(by_place)):
                features[len(features) - len(by_place) + j, p] = by_place[j, at]
        for at in range(0, size, LANES):
            _features(features, result, near, typical, at)
        product(result[SHIFT:COPY], direct, near, False, False)
        for layer in range(len(weights)):
            product(sums, weights[layer], state if layer else features, False, False)
            for i in range(width):
                for at in range(0, size, LANES):
                    more = maximum(load(sums, (i, at)) + biases[layer][i], splat(0))
                    store(state, (i, at), load(state, (i, at)) + more if layer else more)
        for i in range(len(out)):
            for at in range(0, size, LANES):
                store_first(out, (i, first + at), size - at, load(result, (i, at)))


@inlined
def _softsign(x: Lanes) -> Lanes:
    return x / (magnitude(x) + 2)


@helper
def _features(features: Array, result: Array, near: Array, typical: Array, at: int) -> None:
    """Of 16 pixels. It leaves `near` relative to the base, and red and blue relative to green."""
    count = len(near) // 3
    steps, green_usual, green_base = 3 * count + 3, splat(0), splat(0)
    for c in range(3):
        row, is_chroma = c * count, min(c, 1)
        west, north = load(near, (row, at)), load(near, (row + 1, at))
        base, same = (west + north) * 0.5, load(typical, (c * _USUAL + 3, at))
        store(result, (BASE + c, at), base)
        for j, copy in enumerate((west, north, same)):
            store(result, (COPY + 3 * c + j, at), copy)
        for j in range(3):
            change = load(near, (row + j, at)) - load(typical, (c * _USUAL + j, at))
            store(features, (steps + 9 * c + len(_STEPS) + j, at), _softsign(change))
        unit = splat(0)
        for j in range(count):
            around = load(near, (row + j, at)) - base - load(near, (j, at)) * is_chroma
            store(near, (row + j, at), around)
            if j < CLOSE:
                unit += magnitude(around)
        unit = unit / CLOSE + 0.5
        store(result, (UNIT + c, at), unit)
        for j in range(row, row + count):
            around = load(near, (j, at))
            store(features, (j, at), around / (magnitude(around) / LIMIT + unit))
        for j, (a, b) in enumerate(_STEPS):
            step = load(near, (row + a, at)) - load(near, (row + b, at))
            store(features, (steps + 9 * c + j, at), _softsign(step))
        to_usual, level = same - base - green_usual, base - 128 - green_base
        store(features, (3 * count + c, at), to_usual / (magnitude(to_usual) / LIMIT + unit))
        store(features, (steps + 27 + c, at), log(unit) - 1)
        store(features, (steps + 30 + c, at), level / 64)
        if not is_chroma:
            green_usual, green_base = to_usual, level
