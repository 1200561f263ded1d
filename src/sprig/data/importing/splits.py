"""Which split a folder's name, a file's name or a table's cell puts a picture in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

from sprig.errors import SprigError

SPLITS = ("train", "val", "test")
"""Where two things disagree about a picture, the later split wins."""

_WORDS = {
    "train": "train training restval trainval",
    "val": "val valid validation validate validating dev devel development",
    "test": "test tests testing eval evaluation holdout heldout unseen",
}
_SPLIT_OF = {word: split for split, words in _WORDS.items() for word in words.split()}
_FILLER = (
    r"(?:data)?sets?|data|splits?|subset|images?|imgs?|pictures?|pics|photos?|files|samples|"
    r"metadata|captions|list|part|shard|fold|of|v|[ab]"
)
_WORD = re.compile(rf"(?:{_FILLER})?({'|'.join(_SPLIT_OF)})(?:{_FILLER})?")
_YES, _NO = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}


@lru_cache(4096)
def parse(name: str) -> tuple[str | None, tuple[str, ...]]:
    """The split that `name` mentions, if only one, and its other words that mean anything."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = re.findall(r"[^\W\d_]+", re.sub(r"(hold|held)[\W_]out", r"\1out", spaced))
    found = {_SPLIT_OF[match[1]] for word in words if (match := _WORD.fullmatch(word))}
    rest = tuple(w for w in words if not _WORD.fullmatch(w) and not re.fullmatch(_FILLER, w))
    if not found or (len(found) > 1 and "train" in found):  # as in train_test_split
        return None, rest
    plain = re.search(rf"({'|'.join(_SPLIT_OF)}) ?(data|set|split)", " ".join(words))
    return latest(found), () if plain else rest


def latest(splits: Iterable[str | None]) -> str | None:
    return max(filter(None, splits), key=SPLITS.index, default=None)


def of_cell(heading: str, cell: str) -> str | None:
    """A column named split must name one; a column with a vaguer name, such as set, may."""
    if heading.startswith("is_"):
        split = parse(heading)[0]
        if cell.lower() in _YES:
            return split
        return "test" if split == "train" and cell.lower() in _NO else None
    split, rest = parse(cell[:200])
    if "split" not in heading:
        return None if rest else split
    if cell and split is None:
        raise SprigError(f"has the {heading} {cell!r:.40}; write train, val or test")
    return split


def of_paths(paths: Sequence[tuple[str, ...]]) -> list[str | None]:
    """For each picture's path, as its parts, the split that those name.

    `test`, `val2017` and `my test set` always do. `seg_test` does beside another split's folder,
    so `test tubes` alone does not. `test_7.png` does where each picture's name has a split.
    The folders that hold all the pictures say nothing.
    """
    folders, stems = defaultdict(set), defaultdict(set)
    for path in paths:
        stems[path[:-1]].add(_stem_split(path[-1]))
    shared = len([*takewhile(lambda names: len(set(names)) == 1, zip(*stems, strict=False))])
    for folder in stems:
        for depth in range(shared, len(folder)):
            folders[folder[:depth]].add(parse(folder[depth])[0])

    def of_folder(folder: tuple[str, ...]) -> str | None:
        named = [(parse(folder[d]), folders[folder[:d]]) for d in range(shared, len(folder))]
        return latest(s for (s, rest), beside in named if not rest or len(beside - {None}) > 1)

    by_folder = {folder: of_folder(folder) for folder in stems}
    by_name = {folder for folder, found in stems.items() if "train" in found and None not in found}
    return [
        latest([by_folder[path[:-1]], _stem_split(path[-1]) if path[:-1] in by_name else None])
        for path in paths
    ]


def _stem_split(name: str) -> str | None:
    return parse(re.sub(r"\d+", "0", name.rpartition(".")[0]))[0]
