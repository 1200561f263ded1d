"""Training batches as a pure function of (seed, step, rank)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sprig.data.example import Example
from sprig.data.objects import object_mask
from sprig.data.order import draws_before
from sprig.data.settings import DataSettings
from sprig.data.sources import Source, tier_weights
from sprig.encoder import CaptionEncoder
from sprig.errors import SprigError

Batch = dict[str, Tensor]
"""image u8 [B,H,W,3], emb f16 [B,L,D], emb_len i32 [B], tier i8 [B], idx i64 [B]; when objects
are weighted, pixel_weight f32 [B,H,W]; and when some captions are undrawable, refusal i8 [B]."""


class Draft(NamedTuple):
    """A batch whose rows `rows` still wait for the embeddings of `captions`.

    It holds arrays, since torch would send tensors through /dev/shm, which a container keeps small.
    """

    arrays: dict[str, NDArray[Any]]
    rows: list[int]
    captions: list[str]


class Steps:
    """Deals each step's examples from `source`, with a share of `replay`'s among them."""

    def __init__(
        self,
        source: Source,
        replay: Source | None,
        empty_caption: NDArray[np.float16] | None,
        settings: DataSettings,
        seed: int,
    ) -> None:
        self._settings, self._seed, self._empty_caption = settings, seed, empty_caption
        self._groups = [(of, tier) for of in (source, replay) if of for tier in of.shares]
        replayed = [settings.replay * part for part in tier_weights(replay, None)] if replay else []
        mixes: list[tuple[int, Sequence[float] | None]] = [
            (phase.start, phase.tiers) for phase in settings.curriculum or []
        ]
        self._phases = []
        for start, mix in mixes or [(0, None)]:
            weights = [(1 - settings.replay) * part for part in tier_weights(source, mix)]
            if not any(weights):
                raise SprigError(
                    f"data.curriculum from step {start} draws none of the tiers that the "
                    f"training set has, {list(source.shares)}; set data.curriculum=null"
                )
            self._phases.append((start, weights + replayed))

    def examples(self, step: int, rank: int = 0, world: int = 1) -> list[Example]:
        """Rank `rank`'s rows of the batch that a single process would get."""
        size = self._settings.batch_size
        if size % world:
            raise SprigError(f"data.batch_size={size} does not divide among {world} processes")
        before, after = (draws_before(at, size, self._phases) for at in (step, step + 1))
        draws = [(g, nth) for g in range(len(before)) for nth in range(before[g], after[g])]
        rng = np.random.default_rng([self._seed, 2, step])
        order, empty = rng.permutation(size).tolist(), rng.random(size) < self._settings.empty_share
        examples = {}
        # Drawn in the groups' order, so that a batch moves on to a new epoch only once.
        for draw in sorted(mine := order[rank * size // world : (rank + 1) * size // world]):
            group, nth = draws[draw]
            source, tier = self._groups[group]
            example = source.draw(tier, nth, step * size + draw)
            if empty[draw]:
                example = replace(example, caption="", emb=self._empty_caption, refusal=0)
            examples[draw] = example
        return [examples[draw] for draw in mine]


def collate(
    examples: Sequence[Example], width: int, object_weight: float = 1.0, refusals: bool = False
) -> Draft:
    lengths = [0 if example.emb is None else len(example.emb) for example in examples]
    emb = np.zeros((len(examples), max(lengths), width), np.float16)
    for row, example in zip(emb, examples, strict=True):
        if example.emb is not None:
            row[: len(example.emb)] = example.emb
    arrays: dict[str, NDArray[Any]] = {
        "image": np.stack([example.image for example in examples]),
        "emb": emb,
        "emb_len": np.array(lengths, np.int32),
        "tier": np.array([example.tier for example in examples], np.int8),
        "idx": np.array([example.record["idx"] for example in examples], np.int64),
    }
    if object_weight != 1:
        masks = np.stack([object_mask(example) for example in examples])
        arrays["pixel_weight"] = np.where(masks, np.float32(object_weight), np.float32(1))
    if refusals:
        arrays["refusal"] = np.array([example.refusal for example in examples], np.int8)
    rows = [row for row, length in enumerate(lengths) if not length]
    return Draft(arrays, rows, [examples[row].caption for row in rows])


def finish(draft: Draft, get_encoder: Callable[[], CaptionEncoder], pin: bool = False) -> Batch:
    """The batch with every caption embedded. New embeddings stay on the encoder's device."""
    batch = {key: torch.from_numpy(array) for key, array in draft.arrays.items()}
    if pin:
        batch = {key: tensor.pin_memory() for key, tensor in batch.items()}
    if not draft.rows:
        return batch
    encoder = get_encoder()
    new, new_lengths = encoder(draft.captions)
    known, lengths, rows = (
        tensor.to(encoder.device, non_blocking=True)
        for tensor in (batch["emb"], batch["emb_len"], torch.tensor(draft.rows))
    )
    emb = torch.nn.functional.pad(known, (0, 0, 0, max(0, new.shape[1] - known.shape[1])))
    emb[rows, : new.shape[1]] = new
    return batch | {"emb": emb, "emb_len": lengths.index_copy(0, rows, new_lengths)}
