"""A few examples to look at."""

from pathlib import Path

import numpy as np

from sprig.data.example import Example
from sprig.data.scenes import SPLITS
from sprig.data.sources import Generated
from sprig.data.store.reader import Dataset
from sprig.errors import SprigError


def preview(root: Path | None, split: str | None, n: int, seed: int) -> list[Example]:
    """Up to `n` random examples of a dataset, or of the generator's scenes if `root` is None."""
    stored = Dataset(root).splits if root else {}
    names = list(stored or SPLITS)
    name = split or ("train" if "train" in names else names[0])
    if name not in names:
        raise SprigError(f"there is no split named {name}; choose from {', '.join(names)}")
    rng = np.random.default_rng(seed)
    size = len(stored[name] if stored else SPLITS[name])
    positions = np.sort(rng.choice(size, min(n, size), replace=False)).tolist()
    if stored:
        return [stored[name].example(i, i % stored[name].variants) for i in positions]
    scenes = Generated(name, 0, (64, 64))
    return [scenes[i] for i in positions]
