"""The part of evaluation that needs the scene generator, and the scenes that it uses."""

from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random

from sprig.data.scenes import SPLITS, Scene, make_scene, split_scene
from sprig.eval.batches import Canvas


def split_scenes(split: str, canvas: Canvas) -> Iterator[Scene]:
    return (split_scene(0, split, position, canvas) for position in range(len(SPLITS[split])))


def first_scenes(split: str, n: int, canvas: Canvas) -> list[Scene]:
    return list(islice(split_scenes(split, canvas), n))


def fresh_scene(rng: Random, tier: int, canvas: Sequence[int], held_out: bool = False) -> Scene:
    """A random scene from beyond every split. With `held_out`, any pair may appear in it."""
    index = 2**32 + rng.getrandbits(32)
    return make_scene(0, index, tier=tier, canvas=canvas, allow_held_out=held_out)
