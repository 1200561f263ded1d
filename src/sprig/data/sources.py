"""Where examples come from: the scene generator, or part of a stored split."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sprig.data.example import NO_TIER, Example
from sprig.data.order import Epochs
from sprig.data.scenes import SPLITS, TIER_MIX, Scene, make_scene, possible_tiers, split_scene
from sprig.data.scenes.paraphrase.captions import Paraphraser
from sprig.data.scenes.paraphrase.meanings import varied
from sprig.data.settings import Paraphrases
from sprig.data.store.reader import Split

PARAPHRASED_MIX = (0.24, 0.33, 0.39, 0.04)
"""By tier. Relations have the most wordings, and long lists the most to mix up."""


class Source(Protocol):
    """`shares` has each tier's part of the data."""

    shares: dict[int, float]

    def __len__(self) -> int: ...

    def __getitem__(self, position: int) -> Example: ...

    def draw(self, tier: int, nth: int, slot: int) -> Example:
        """A run's `nth` example of `tier`, which is its `slot`th in all."""


class Generated:
    """A split of the generator's scenes, made when asked for. `order` seeds `draw`."""

    def __init__(self, split: str, seed: int, canvas: tuple[int, int], order: int = 0) -> None:
        self._split, self._seed, self._canvas = split, seed, canvas
        self.shares = {tier: TIER_MIX[tier] for tier in possible_tiers(canvas)}
        self._first = int(np.random.default_rng(order).integers(len(self)))

    def __len__(self) -> int:
        return len(SPLITS[self._split])

    def __getitem__(self, position: int) -> Example:
        return _example(split_scene(self._seed, self._split, position, self._canvas))

    def draw(self, tier: int, nth: int, slot: int) -> Example:
        index = SPLITS[self._split][(self._first + slot) % len(self)]
        return _example(make_scene(self._seed, index, tier=tier, canvas=self._canvas))


class Paraphrased:
    """Scenes whose objects may repeat, kept in memory, under captions that never do.

    Any word of `vocabulary` may turn up in them.
    """

    def __init__(
        self,
        settings: Paraphrases,
        seed: int,
        canvas: tuple[int, int],
        vocabulary: Sequence[str],
        order: int = 0,
    ) -> None:
        self._settings, self._seed, self._canvas, self._order = settings, seed, canvas, order
        self._writer = Paraphraser(vocabulary)
        self.shares = {tier: PARAPHRASED_MIX[tier] for tier in possible_tiers(canvas)}
        self._tiers = Random(0).choices(
            list(self.shares), list(self.shares.values()), k=settings.scenes
        )
        self._tiers[: len(self.shares)] = self.shares
        found = {tier: np.flatnonzero(np.array(self._tiers) == tier) for tier in self.shares}
        self._epochs = {tier: Epochs(found[tier], [order, 1, tier + 1]) for tier in found}
        self._scenes: dict[int, Scene] = {}

    def __len__(self) -> int:
        return len(self._tiers)

    def __getitem__(self, position: int) -> Example:
        return self._example(position, Random(f"caption {position}"), 0.0)

    def draw(self, tier: int, nth: int, slot: int) -> Example:
        rng = Random(f"caption {self._order} {slot}")
        return self._example(self._epochs[tier][nth], rng, self._settings.undrawable)

    def _example(self, position: int, rng: Random, undrawable: float) -> Example:
        if position not in self._scenes:
            made = make_scene(self._seed, position, tier=self._tiers[position], canvas=self._canvas)
            scene = varied(made, Random(f"varied {self._seed} {position}"))
            kept = {key: scene.record[key] for key in ("idx", "tier", "objects")}
            self._scenes[position] = replace(scene, record=kept)
        scene = self._scenes[position]
        caption, cause = self._writer.caption(scene, rng, undrawable)
        return Example(scene.image, scene.record | {"caption": caption}, caption, refusal=cause)


class Stored:
    """The images of `split` at `positions`. Without `by_tier` they are drawn as one group.

    Records lack their trees unless they are asked for `whole`.
    """

    def __init__(
        self,
        split: Split,
        positions: range,
        order: int = 0,
        by_tier: bool = False,
        whole: bool = False,
    ) -> None:
        self._split, self._positions, self._order = split, positions, order
        self._whole = whole
        groups: dict[int, NDArray[np.int64]] = {
            tier: found[(positions.start <= found) & (found < positions.stop)]
            for tier, found in split.tiers.items()
            if by_tier
        } or {NO_TIER: np.arange(positions.start, positions.stop)}
        self.shares = {tier: float(len(found)) for tier, found in groups.items() if len(found)}
        self._epochs = {tier: Epochs(groups[tier], [order, 1, tier + 1]) for tier in self.shares}

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: int) -> Example:
        return self._split.example(self._positions[position], whole=self._whole)

    def draw(self, tier: int, nth: int, slot: int) -> Example:
        position = self._epochs[tier][nth]
        epoch = nth // int(self.shares[tier])
        return self._split.example(position, (position + epoch) % self._split.variants, whole=False)


def tier_weights(source: Source, mix: Sequence[float] | None) -> list[float]:
    """For each of the source's tiers, its part of `mix` or else of the data; zeros if none has."""
    weights = [
        share if mix is None or tier == NO_TIER else mix[tier]
        for tier, share in source.shares.items()
    ]
    return [weight / (sum(weights) or 1) for weight in weights]


def _example(scene: Scene) -> Example:
    return Example(scene.image, scene.record, scene.caption)
