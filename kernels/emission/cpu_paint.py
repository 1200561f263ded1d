"""The compiled loop that paints leaves in their central colours, 16 pixels at a time."""

from sprig.kernels.emission.cpu_texel import COUPLING, MEAN, ROWS, TEXEL_ROWS, WEIGHT, load_texel
from sprig.kernels.emission.problem import PER_COMPONENT
from sprig.kernels.lanes import LANES, Lanes, load, on_stack, store, where
from sprig.kernels.simd import Array, inlined, kernel, maximum, minimum, rounded


@inlined
def _keep_heaviest(texel: Array) -> None:
    """Each pixel's heaviest component takes the place of the first."""
    for at in range(ROWS, TEXEL_ROWS, ROWS):
        is_heavier = load(texel, at + WEIGHT) > load(texel, WEIGHT)
        for row in range(PER_COMPONENT):
            store(texel, row, where(is_heavier, load(texel, at + row), load(texel, row)))


@inlined
def _colour(texel: Array, light: Array, c: int, coupled: Lanes) -> Lanes:
    return minimum(maximum(load(texel, MEAN + c) * light[c] + light[3 + c] + coupled, -1), 1)


@kernel
def paint(
    chunk: Array,
    leaves: Array,
    size: tuple[int, int],
    source: Array,
    bias: Array,
    coarse: Array,
    light: Array,
    image: Array,
) -> None:
    """Paint leaves[chunk], each a row, a texel and a corner. Neighbours of one row share work."""
    texel, values, (height, width) = on_stack(TEXEL_ROWS), on_stack(3), size
    for begin in range(0, len(source), LANES):
        loaded = -1
        for n in chunk:
            row, picture, top, left = leaves[n, 0], leaves[n, 2], leaves[n, 3], leaves[n, 4]
            if row != loaded:
                load_texel(texel, coarse[row], bias[leaves[n, 1]], source, begin)
                _keep_heaviest(texel)
                loaded = row
            red = _colour(texel, light[n], 0, 0)
            green = _colour(texel, light[n], 1, load(texel, COUPLING) * red)
            pulled = load(texel, COUPLING + 1) * red + load(texel, COUPLING + 2) * green
            for c, colour in enumerate((red, green, _colour(texel, light[n], 2, pulled))):
                store(values, c, rounded((colour + 1) * 127.5))
            down, across = divmod(begin, width)
            for p in range(min(LANES, height * width - begin)):
                for c in range(3):
                    image[picture, top + down, left + across, c] = values[c, p]
                down, across = (down + 1, 0) if across + 1 == width else (down, across + 1)
