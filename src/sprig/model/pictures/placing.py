"""Where a sprite is in its leaf, and what it gains there over the ground.

It may be at any pixel. The leaf may crop its rim, and the cropped pixels belong to the next leaf:

    p(corner | kind, leaf) ∝ exp(−CROP · the rows and columns that are cropped)
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.base import segment_log_sum
from sprig.kernels.sprites import placed_gains, stamp_gains
from sprig.lattice import Lattice
from sprig.model.pictures.residuals import Planes
from sprig.model.pictures.sprites import Sprite, SpriteBank, rim_of, stamps_of

CROP = 1.0
HOPELESS = -25.0
"""A place that cannot gain this many nats is left out of sums. The ground can always take its
leaf, with a prior of e^−8 or more, so a leaf's probability changes by under 4e-8 of itself."""
VALUES_AT_ONCE = 2**22
_BEYOND = torch.cartesian_prod(*[torch.arange(2)] * 4)
"""[16, 4]: for each side of a leaf, 1 if it does not crop the sprite."""


class Placed(NamedTuple):
    """n sprites, each with the top-left corner of its box. Each field is int64 [n]."""

    owner: Tensor
    kind: Tensor
    y: Tensor
    x: Tensor

    def take(self, index: Tensor | slice) -> Self:
        return type(self)(*(field[index] for field in self))


class Held(NamedTuple):
    """n ways for a leaf to hold a sprite. Those of one leaf and kind add up."""

    owner: Tensor
    region: Tensor
    kind: Tensor
    score: Tensor  # float64 log p(corner | kind, leaf) + the gain


def _side_scores(start: Tensor, length: Tensor, size: Tensor, grid: int) -> Tensor:
    """Along one axis, for a box that begins `start` px into a leaf. Not normalised."""
    before, after = (-start).clamp(min=0), (start + size - length).clamp(min=0)
    return (-CROP * (before + after)).where(before.maximum(after) <= rim_of(size, grid), -torch.inf)


class Placing:
    """The sprites of a bank on a lattice."""

    def __init__(self, lattice: Lattice, bank: SpriteBank) -> None:
        self.lattice, self.bank, self.margin = lattice, bank, lattice.grid // 2
        self.live = bank.sizes[:, 0].nonzero()[:, 0]
        device, longest = bank.sizes.device, max(lattice.canvas)
        lengths = torch.arange(0, longest + 1, lattice.grid, device=device)[:, None, None, None]
        starts = torch.arange(-self.margin, longest, device=device)
        sides = _side_scores(starts, lengths, bank.sizes[self.live, :, None], lattice.grid)
        sides = sides.double().logsumexp(3)  # [cells, live kinds, 2]
        rows, columns = lengths.new_tensor([(s.rows, s.columns) for s in lattice.shapes]).T
        # [shapes, kinds], and -inf where the kind does not fit or is free
        self.log_norms = sides.new_full((len(rows), len(bank.sizes)), -torch.inf)
        self.log_norms[:, self.live] = sides[rows, :, 0] + sides[columns, :, 1]

    def hopeful(self, planes: Planes) -> Iterator[Placed]:
        """Every place that is not hopeless, in parts. `planes` have this object's `margin`."""
        owner, nth, y, x = self._has_hope(planes.flat, planes.size, self.live).nonzero().T
        placed = Placed(owner, self.live[nth], y - self.margin, x - self.margin)
        return self._by_kind(placed)

    def shortlist(self, planes: Planes, placed: Placed) -> Placed:
        """Of some places for one kind in one picture, those that are not hopeless, or else all."""
        hope = self._has_hope(planes.flat[placed.owner[:1]], planes.size, placed.kind[:1])[0, 0]
        kept = hope[placed.y + self.margin, placed.x + self.margin]
        return placed.take(kept) if kept.any() else placed

    def _has_hope(self, flat: Tensor, size: tuple[int, int], kinds: Tensor) -> Tensor:
        sprites, sizes = Sprite.unpack(self.bank.packed[kinds]), self.bank.sizes[kinds]
        stamps = stamps_of(sprites, sizes, size, self.lattice.grid)
        return stamp_gains(flat, stamps, size, hopeless=HOPELESS) > HOPELESS

    def within(self, owner: int, kind: int, region: int) -> Placed:
        """Every place for a kind in a leaf."""
        x0, y0, x1, y1 = self.lattice.rects[region].tolist()
        size = self.bank.sizes[kind]
        (height, width), (down, across) = size.tolist(), rim_of(size, self.lattice.grid).tolist()
        y, x = torch.cartesian_prod(
            torch.arange(y0 - down, y1 - height + down + 1, device=size.device),
            torch.arange(x0 - across, x1 - width + across + 1, device=size.device),
        ).T
        return Placed(torch.full_like(y, owner), torch.full_like(y, kind), y, x)

    def holders(self, placed: Placed) -> tuple[Tensor, Tensor]:
        """Each pair of a placed sprite and a region that can hold it, as two indices."""
        size, corner = self.bank.sizes[placed.kind], torch.stack([placed.x, placed.y], 1)
        rim = rim_of(size, self.lattice.grid).flip(1)
        first, last = (corner + rim).T[..., None], (corner + size.flip(1) - rim).T[..., None]
        x0, y0, x1, y1 = self.lattice.rects.T.contiguous()
        holds = (x0 <= first[0]) & (y0 <= first[1]) & (last[0] <= x1) & (last[1] <= y1)
        which, region = holds.nonzero().T
        return which, region

    def log_prior(self, placed: Placed, region: Tensor) -> Tensor:
        """log p(corner | kind, leaf), float64 [n]."""
        x0, y0, x1, y1 = self.lattice.rects[region].T
        (height, width), grid = self.bank.sizes[placed.kind].T, self.lattice.grid
        scores = _side_scores(placed.y - y0, y1 - y0, height, grid)
        scores += _side_scores(placed.x - x0, x1 - x0, width, grid)
        return scores - self.log_norms[self.lattice.region_shape[region], placed.kind]

    def usual_cells(self) -> int:
        """The side of the smallest square leaf that most kinds fit."""
        sides, grid = self.bank.sizes[self.live].amax(1), self.lattice.grid
        return math.ceil((sides - 2 * rim_of(sides, grid)).median() / grid) if len(sides) else 1

    def overhang(self, placed: Placed, region: int) -> Tensor:
        """The px [n] by which sprites leave their leaf, and squares around them the canvas."""
        first, size = torch.stack([placed.x, placed.y], 1), self.bank.sizes[placed.kind].flip(1)
        margin = (size.amax(1, keepdim=True) - size + 1) // 2 + 1
        leaf, canvas = self.lattice.rects[[region, self.lattice.root]]
        beyond = [leaf[:2] - first, first + size - leaf[2:]]
        beyond += [margin - first, first + size + margin - canvas[2:]]
        return torch.cat(beyond, 1).clamp(min=0).sum(1)

    def gains(self, planes: Planes, placed: Placed) -> Tensor:
        """Over the ground, at each pixel of n sprites of one kind: [n, height, width]."""
        kind, (down, across) = int(placed.kind[0]), planes.size
        height, width = self.bank.sizes[kind].tolist()
        sprite = Sprite.unpack(self.bank.packed[kind, :, :height, :width])
        channel, y, x = (torch.arange(n, device=placed.y.device) for n in (3, height, width))
        channel, offset = channel[:, None, None], y[:, None] * across + x
        corner = (placed.y + self.margin) * across + placed.x + self.margin
        corner += placed.owner * planes.flat.shape[1]
        reads = (sprite.planes(channel) * down * across + offset).flatten(2)
        gains = placed_gains(planes.flat, corner, reads, sprite.terms().flatten(2))
        return gains.unflatten(1, (height, width))

    def scores(self, planes: Planes, placed: Placed, which: Tensor, region: Tensor) -> Tensor:
        """`Held.score` for the sprites `placed[which]`, all of one kind, in these regions."""
        gains, placed = self.gains(planes, placed), placed.take(which)
        height, width = gains.shape[1:]
        crop = self.lattice.rects[region] - torch.stack([placed.x, placed.y] * 2, 1)
        crop = crop.clamp(min=0).minimum(crop.new_tensor([width, height] * 2))
        return self.log_prior(placed, region) + rectangle_sums(gains, which, crop)

    def held(self, planes: Planes) -> Held:
        """What every leaf gains from each kind, summed over the places.

        A side of a leaf either crops the sprite, at one grid line, or is at any line beyond it.
        Summing over the places one side at a time costs far less than trying each in each leaf.
        """
        lattice, empty = self.lattice, self.live[:0]
        parts = [self._crops(planes, x) for x in (self.hopeful(planes) if len(self.live) else ())]
        if not parts:
            return Held(empty, empty, empty, empty.double())
        key, scores = map(torch.cat, zip(*parts, strict=True))
        radix, (height, width) = self._radix, lattice.canvas
        for side, limit in enumerate((0, 0, width, height)):
            key, nth = key.unique(return_inverse=True)
            scores, digit = segment_log_sum(scores, nth, len(key)), key // radix**side % radix
            is_beyond, outward = digit % 2, 1 if limit else -1
            count = 1 + is_beyond * (limit // lattice.grid - digit // 2).abs()
            which = torch.repeat_interleave(count)
            step = torch.arange(len(which), device=key.device) - (count.cumsum(0) - count)[which]
            key = key[which] + (2 * outward * step - is_beyond[which]) * radix**side
            scores = scores[which]
        key, nth = key.unique(return_inverse=True)
        codes, order = self._key(2 * lattice.rects // lattice.grid).sort()
        region = order[torch.searchsorted(codes, key % radix**4)]
        owner, kind = (
            key // radix**4 // len(self.bank.sizes),
            key // radix**4 % len(self.bank.sizes),
        )
        norms = self.log_norms[lattice.region_shape[region], kind]
        return Held(owner, region, kind, segment_log_sum(scores, nth, len(key)) - norms)

    @property
    def _radix(self) -> int:
        return 2 * (max(self.lattice.canvas) // self.lattice.grid + 1)

    def _key(self, digits: Tensor) -> Tensor:
        """[n, 4] -> [n]. A side's digit is twice its grid line, plus 1 for "or any line beyond"."""
        return (digits * self._radix ** torch.arange(4, device=digits.device)).sum(1)

    def _crops(self, planes: Planes, placed: Placed) -> tuple[Tensor, Tensor]:
        """Each way to crop some sprites of one kind: its key, and its unnormalised score."""
        grid, size = self.lattice.grid, self.bank.sizes[placed.kind[0]].flip(0)
        corner, outward = torch.stack([placed.x, placed.y], 1), size.new_tensor([-1, -1, 1, 1])
        box = outward * torch.cat([corner, corner + size], 1)  # so that larger is further out
        limit = outward * self.lattice.rects[self.lattice.root]
        line = (box - 1) // grid  # the last one inside it
        inside = box - grid * line
        can = torch.stack([inside <= rim_of(size, grid).repeat(2), grid * (line + 1) <= limit], 2)
        left, top, right, bottom = can.unbind(1)  # [n, 2]: it may crop; it may be beyond
        near, far = (
            (a[:, :, None] & b[:, None]).flatten(1) for a, b in ((left, top), (right, bottom))
        )
        which, way = (near[:, :, None] & far[:, None]).flatten(1).nonzero().T
        beyond = _BEYOND.to(box).index_select(0, way)
        cropped = inside.index_select(0, which) * (1 - beyond)
        digits = 2 * outward * (line.index_select(0, which) + beyond) + beyond
        kept = F.pad(size, (2, 0)) - outward * cropped
        scores = rectangle_sums(self.gains(planes, placed), which, kept) - CROP * cropped.sum(1)
        group = placed.owner[which] * len(self.bank.sizes) + placed.kind[0]
        return group * self._radix**4 + self._key(digits), scores

    def _by_kind(self, placed: Placed) -> Iterator[Placed]:
        for kind in placed.kind.unique().tolist():
            step = VALUES_AT_ONCE // max(_BEYOND.numel(), 3 * int(self.bank.sizes[kind].prod()))
            for part in (placed.kind == kind).nonzero()[:, 0].split(step):
                yield placed.take(part)


def rectangle_sums(maps: Tensor, which: Tensor, rects: Tensor) -> Tensor:
    """Sums of `maps` [m, h, w] at `which` [...] over `rects` [..., 4], in float64."""
    table, (x0, y0, x1, y1) = (
        F.pad(maps.double().cumsum(1).cumsum(2), (1, 0, 1, 0)),
        rects.unbind(-1),
    )
    return table[which, y1, x1] - table[which, y0, x1] - table[which, y1, x0] + table[which, y0, x0]
