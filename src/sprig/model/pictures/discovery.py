"""Finding the things that repeat in unlabelled pictures.

A patch that the ground explains badly is a *seed*. Its likes in other pictures give an outline, the
outline finds more of them, and a sprite is fitted to those. It is kept if it is not one that we
have, and if it saves more nats than it takes to describe.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.model.pictures.fitting import (
    LEAST_CONTRAST,
    NATS_PER_SUBPIXEL,
    Outline,
    Places,
    are_twins,
    find_outline,
    fit_sprite,
)
from sprig.model.pictures.matching import PRICE, Match, find, places_of, scan, winners
from sprig.model.pictures.residuals import BOOST, Planes
from sprig.model.pictures.sprites import Sprite

SEED = 9  # px
SEED_PICTURES = 640  # in which a seed's first likes are sought
FEW, MANY = 8, 128  # the fewest places that make a sprite, and the most that are fitted
FAILURES = 150  # seeds in a row, after which the search ends
CLOSE, LOOSE = 0.05, 0.3  # nats a subpixel, by which a like may fall short of the best ones


class Proposal(NamedTuple):
    saving: float  # nats, less those that describe it
    sprite: Sprite
    found: list[Match]


class Search:
    """A search for up to `room` sprites of up to `side` px, in the `planes` of some pictures.

    A fixed camera's `scenery` is the median picture, as the first three planes would hold it.
    """

    def __init__(self, planes: Planes, side: int, room: int, scenery: Tensor | None = None) -> None:
        self.planes, self.canvas, self.side, self.room = planes, planes.size, side, room
        self.maps, self.scenery = planes.maps, scenery
        self.untried = self.maps[:, BOOST : BOOST + 3].prod(1).log()  # nats, where no seed has been
        if scenery is not None:
            self.untried *= (self.maps[:, :3] - scenery).abs_().mean(1) > LEAST_CONTRAST
        self._forget()

    def run(
        self, known: Mapping[int, Sprite], generator: torch.Generator, has_time: Callable[[], bool]
    ) -> dict[int, Sprite]:
        """The `known` sprites, fitted again, and new ones. One that is not seen stays as it is."""
        unseen = {}
        for kind, sprite in known.items():
            if len(found := find(self.planes, sprite, kind)) < FEW:
                unseen[kind] = sprite
            else:
                self._keep(kind, sprite, found)
        self._refit()
        failures, pictures = 0, self._pictures(generator)
        while failures < FAILURES and len(self.sprites) < self.room and has_time():
            picture = next(pictures)
            free = set(range(self.room)) - self.sprites.keys()
            kind = min(free - unseen.keys() or free)
            outline = self._grow(self._seed(picture))
            failures = 0 if self._admit(kind, outline) else failures + 1
        self._refit(widely=True)
        return unseen | self.sprites

    def _forget(self) -> None:
        self.sprites: dict[int, Sprite] = {}
        self.matches: dict[int, list[Match]] = defaultdict(list)  # by picture
        self.claimed = torch.zeros_like(self.untried, dtype=torch.bool)

    def _pictures(self, generator: torch.Generator) -> Iterator[int]:
        """With a fixed camera, each picture's worst patch may be the same hopeless thing."""
        while True:
            picture = int(torch.randint(len(self.maps), (), generator=generator))
            yield from [picture] * (1 if self.scenery is None else 3)

    def _seed(self, picture: int) -> Places:
        side = min(SEED, self.side)
        cost = self.untried[picture] * ~self.claimed[picture]
        sums = F.avg_pool2d(cost[None], side, 1)[0]
        y, x = divmod(int(sums.argmax()), sums.shape[1])
        self.untried[picture, y : y + side, x : x + side] = 0
        return Places(torch.tensor([picture]), torch.tensor([y]), torch.tensor([x]), (side, side))

    def _grow(self, seed: Places) -> Outline | None:
        """The seed's own colours lead at first, or a rare thing would drift to a common cousin."""
        first = max(0, min(int(seed.picture), len(self.maps) - SEED_PICTURES))
        body = torch.ones(1, *seed.size)
        for rows in (slice(first, first + SEED_PICTURES), slice(0, None)):
            likes = self._likes(seed.cut(self.maps[:, :3])[..., 0], body, rows).take(slice(FEW))
            outline = self._outline(likes) if len(likes.y) == FEW else None
            if outline is None or self._is_claimed(outline):
                return None
            shift = int(outline.places.y[0] - likes.y[0]), int(outline.places.x[0] - likes.x[0])
            seed, body = seed.moved(*shift, outline.places.size), outline.body
        assert outline is not None
        likes = self._likes(outline.colour, body, slice(0, None)).take(slice(MANY))
        return self._outline(likes) if len(likes.y) >= FEW else None

    def _outline(self, places: Places) -> Outline | None:
        return find_outline(self.maps, places, self.side, self.scenery)

    def _likes(self, colour: Tensor, body: Tensor, rows: slice) -> Places:
        return self._scored_likes(colour, body, rows, CLOSE)[0]

    def _scored_likes(
        self, colour: Tensor, body: Tensor, rows: slice, slack: float
    ) -> tuple[Places, Tensor]:
        """Each picture's best match for these colours, best first, if it is among the best."""
        zero = torch.zeros_like(colour)
        # A subpixel scores log 2 if it is the same, 0 at 20 levels off, and never below log 1/4.
        pattern = Sprite(zero + 0.75 * body, zero, colour, zero + 1 / 27, zero + 7 / 3, *[zero] * 3)
        scores, at = scan(self.planes.take(rows), pattern, boosted=False).flatten(1).max(1)
        scores, order = (scores / (3 * body.sum())).sort(descending=True, stable=True)
        bar = scores[:FEW].median() - slack
        count = int(((scores > 0) & ((scores > bar) | (torch.arange(len(order)) < FEW))).sum())
        order = order[:count]
        y, x = at[order] // self.canvas[1], at[order] % self.canvas[1]
        return Places(order + rows.start, y, x, pattern.size), scores[:count]

    def _is_claimed(self, outline: Outline) -> bool:
        """Whether it is a sprite that we have, or a piece of one."""
        claimed = self.claimed[outline.places.pixels(self.canvas)][:, outline.body[0] > 0]
        if claimed.float().mean(1).median() > 0.75:
            return True
        return any(are_twins(outline, sprite) for sprite in self.sprites.values())

    def _admit(self, kind: int, *outlines: Outline | None) -> bool:
        """Keeps the sprite of whichever outline saves most, if any saves."""
        proposals = [self._propose(kind, outline) for outline in outlines if outline]
        best = max(filter(None, proposals), key=lambda each: each.saving, default=None)
        if best is None:
            return False
        self._keep(kind, best.sprite, best.found)
        self._claim(best.sprite, places_of(best.found))
        return True

    def _propose(self, kind: int, outline: Outline) -> Proposal | None:
        outline = outline._replace(places=outline.places.on(self.canvas))
        if len(outline.places.y) < FEW or self._is_claimed(outline):
            return None
        sprite = fit_sprite(self.maps, outline)
        if len(found := find(self.planes, sprite, kind)) < FEW:
            return None
        old = [each for picture in {m.picture for m in found} for each in self.matches[picture]]
        chosen = winners(old + found)
        before, after = (sum(m.gain - PRICE for m in each) for each in (winners(old), chosen))
        saving = after - before - NATS_PER_SUBPIXEL * int(sprite.share.count_nonzero())
        if saving <= 0:
            return None
        # A smudge can gain on any plain ground. A thing must be visible where it gains.
        own = sorted((m for m in chosen if m.kind == kind), key=lambda match: match.picture)
        seen = self._outline(places_of(own[:MANY]))
        is_visible = seen is not None and 2 * seen.body.sum() > sprite.body.sum()
        return Proposal(saving, sprite, found) if is_visible else None

    def _keep(self, kind: int, sprite: Sprite, found: list[Match]) -> None:
        self.sprites[kind] = sprite
        for match in found:
            self.matches[match.picture].append(match)

    def _claim(self, sprite: Sprite, places: Places) -> None:
        """Only where it looks like itself: a cousin that it half explains must stay a seed."""
        distance = (places.cut(self.maps[:, :3]) - sprite.colour[..., None]).abs().mean(0)
        odd = (distance > 3 * sprite.spread[0, ..., None] + 16)[sprite.body[0] > 0]
        self.claimed[places.take(odd.float().mean(0) < 0.03).pixels(self.canvas)] = True

    def _look_alikes(self) -> list[Match]:
        """Where each sprite's colours are. Their gains are under 1, so any true match wins."""
        alikes = []
        for kind, sprite in self.sprites.items():
            likes, scores = self._scored_likes(sprite.colour, sprite.body, slice(0, None), LOOSE)
            rows = zip(*(x[:MANY].tolist() for x in (scores, *likes[:3])), strict=True)
            alikes += [Match._make((score, kind, *at, *sprite.size)) for score, *at in rows]
        return alikes

    def _refit(self, widely: bool = False) -> None:
        """A step of hard EM. The sprites are admitted afresh, best first, which drops twins.

        One that was first seen on black may only ever match on black. `widely` also tries it with
        the unclaimed places that look like it.
        """
        won, matches = defaultdict(list), [m for found in self.matches.values() for m in found]
        for match in winners(matches + (self._look_alikes() if widely else [])):
            won[match.kind].append(match)
        self._forget()
        for kind, own in sorted(won.items(), key=lambda item: -sum(m.gain for m in item[1])):
            own.sort(key=lambda match: match.picture)
            sure = [match for match in own if match.gain > PRICE]
            choices = [sure, own] if len(own) > 1.2 * len(sure) else [own]
            places = [places_of(choice[:MANY]) for choice in choices if choice]
            self._admit(kind, *(self._outline(each) for each in places))
