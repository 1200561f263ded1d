"""The DataModule: generated scenes, a cached pool of them, or a dataset folder."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor

from sprig.data.batches import Batch, Draft, Steps, collate, finish
from sprig.data.example import NO_TIER, Example
from sprig.data.objects import random_crop
from sprig.data.scene_sets import ready_pool
from sprig.data.scenes import SPLITS
from sprig.data.settings import DataSettings
from sprig.data.sources import Generated, Source, Stored
from sprig.data.store.manifest import Format
from sprig.data.store.reader import Dataset, Split
from sprig.data.workers import in_workers
from sprig.encoder import CaptionEncoder, get_encoder
from sprig.errors import SprigError
from sprig.validation import validated

log = logging.getLogger(__name__)

HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 512
"""Of a dataset that has only one split."""


class SprigDataModule(LightningDataModule):
    """Nothing here has state to save: set `start_step`, and the batches go on from there.

    Captions without a stored embedding are encoded in this process, on `device`, a batch at a
    time. Encoding them in the workers, or keeping them for later, would change their last bits
    with the number of workers or the point of a resume.
    """

    def __init__(
        self,
        settings: Mapping[str, Any],
        *,
        canvas: tuple[int, int],
        encoder: str,
        emb_dim: int,
        max_tokens: int = 64,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.settings = validated(DataSettings, settings, "data.")
        self.format = Format(canvas=canvas, encoder=encoder, emb_dim=emb_dim, max_tokens=max_tokens)
        self.seed = seed
        self.start_step = 0
        self.device = torch.device("cpu")
        self._pool_size = None if self.settings.path else self.settings.pool or self.settings.limit
        # Refuse now whatever can be refused without long work.
        _ = self._scenes("train") if self._pool_size else self._steps

    def prepare_data(self) -> None:
        """Fetch the encoder and write the pool, if they are needed. Any rank may call it."""
        if self.settings.replay or not self.settings.path:
            self._encoder()
        _ = self._steps

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        self.device = self.trainer.strategy.root_device

    def train_dataloader(self) -> "_Endless":
        assert self.trainer is not None
        return _Endless(self, self.trainer.global_rank, self.trainer.world_size)

    def batch(self, step: int, rank: int = 0, world: int = 1) -> Batch:
        """This rank's rows of a step's batch."""
        return self._finish(self._drafts(rank, world)(step))

    def batches(self, rank: int = 0, world: int = 1) -> Iterator[Batch]:
        """`batch` for `start_step` and every step after it, made ahead by the workers."""
        workers, on_gpu = self.settings.workers, self.device.type == "cuda"
        if workers == "auto":  # on a CPU the cores are better spent on the model
            workers = min(4, (os.cpu_count() or 1) // (2 * world)) if on_gpu else 0
        drafts = in_workers(self._drafts(rank, world), count(self.start_step), workers, on_gpu)
        return map(self._finish, drafts)

    def val_examples(self) -> list[Example]:
        """The first `val_size` validation images, with their records."""
        return self._val_examples

    def val_batches(self) -> list[Batch]:
        """`val_examples` as batches on the CPU, each with its true caption."""
        return self._val_batches

    def images(self, n: int) -> Tensor:
        """u8 [n,H,W,3]: training images chosen by the seed, or all of them if there are fewer."""
        source = self._train
        rng = np.random.default_rng([self.seed, 3])
        chosen = rng.choice(len(source), min(n, len(source)), replace=False)
        return torch.from_numpy(np.stack([source[int(position)].image for position in chosen]))

    def crops(self, n: int, size: int, seed: int, on_objects: bool = False) -> Tensor:
        """u8 [n,size,size,3] from random training images."""
        rng = np.random.default_rng(seed)
        examples = [self._train[int(i)] for i in rng.integers(len(self._train), size=n)]
        crops = [random_crop(example, size, rng, on_objects) for example in examples]
        return torch.from_numpy(np.array(crops, np.uint8).reshape(n, size, size, 3))

    def _encoder(self) -> CaptionEncoder:
        wanted = self.format
        return get_encoder(wanted.encoder, wanted.max_tokens, self.device, width=wanted.emb_dim)

    def _finish(self, draft: Draft) -> Batch:
        return finish(draft, self._encoder()) if draft.captions else draft.batch

    def _drafts(self, rank: int, world: int) -> "_Drafts":
        return _Drafts(self._steps, rank, world, self.format.emb_dim, self.settings.object_weight)

    def _scenes(self, split: str) -> Generated:
        return Generated(split, self.settings.scene_seed, self.format.canvas, self.seed)

    @cached_property
    def _dataset(self) -> Dataset | None:
        path, seed = self.settings.path, self.settings.scene_seed
        if self._pool_size:
            path = ready_pool(self._pool_size, self.format, seed, str(self.device))
        if path is None:
            return None
        dataset = Dataset(path)
        dataset.check_fits(self.format)
        return dataset

    @cached_property
    def _train(self) -> Source:
        if self._dataset is None:
            return self._scenes("train")
        split = _training_split(self._dataset)
        positions = range(len(split) - self._held_out)[: self.settings.limit]
        source = Stored(split, positions, self.seed, by_tier=bool(self.settings.curriculum))
        if self.settings.curriculum and NO_TIER in source.shares:
            log.info("%s has no tiers, so the curriculum does not apply", split.folder)
        if self.settings.object_weight != 1 and not split.tiers:
            raise SprigError(f"data.object_weight needs generated scenes, not {split.folder}")
        return source

    @cached_property
    def _held_out(self) -> int:
        """How many images at the end of the training split serve for validation."""
        dataset = self._dataset
        if dataset is None or self._pool_size or self.settings.validate_on == "train":
            return 0
        if _validation_splits(dataset):
            return 0
        size = len(_training_split(dataset))
        if size < 2:
            raise SprigError(f"{dataset.root} has only one image; set data.validate_on=train")
        held_out = min(MOST_HELD_OUT, max(1, int(HELD_OUT_SHARE * size)))
        log.info("%s has one split: its last %d images are for validation", dataset.root, held_out)
        return held_out

    @cached_property
    def _steps(self) -> Steps:
        replay = self._scenes("train") if self.settings.replay else None
        empty_caption = self._dataset.empty_caption if self._dataset else None
        return Steps(self._train, replay, empty_caption, self.settings, self.seed)

    @cached_property
    def _val_examples(self) -> list[Example]:
        wanted, dataset = self.settings.val_size, self._dataset
        source: Source
        if self.settings.validate_on == "train":
            source = self._train
        elif dataset is None or self._pool_size:
            source = self._scenes("val_fast" if wanted <= len(SPLITS["val_fast"]) else "val")
        elif self._held_out:
            split = _training_split(dataset)
            source = Stored(split, range(len(split))[-self._held_out :])
        else:
            split = max(_validation_splits(dataset), key=lambda split: min(len(split), wanted))
            source = Stored(split, range(len(split)))
        return [source[position] for position in range(min(wanted, len(source)))]

    @cached_property
    def _val_batches(self) -> list[Batch]:
        examples, size = self._val_examples, self.settings.val_batch_size
        batches = (
            self._finish(collate(examples[start : start + size], self.format.emb_dim))
            for start in range(0, len(examples), size)
        )
        return [{key: value.cpu() for key, value in batch.items()} for batch in batches]


@dataclass(frozen=True)
class _Drafts:
    """All that a worker needs."""

    steps: Steps
    rank: int
    world: int
    width: int
    object_weight: float

    def __call__(self, step: int) -> Draft:
        examples = self.steps.examples(step, self.rank, self.world)
        return collate(examples, self.width, self.object_weight)


@dataclass(frozen=True)
class _Endless:
    """Lightning may begin iterating more than once, and must get the same first batch."""

    data: SprigDataModule
    rank: int
    world: int

    def __iter__(self) -> Iterator[Batch]:
        return self.data.batches(self.rank, self.world)


def _training_split(dataset: Dataset) -> Split:
    if "train" in dataset.splits:
        return dataset.splits["train"]
    if len(dataset.splits) > 1:
        raise SprigError(f"{dataset.root} has no train split, only {', '.join(dataset.splits)}")
    return next(iter(dataset.splits.values()))


def _validation_splits(dataset: Dataset) -> list[Split]:
    found = [dataset.splits[name] for name in ("val_fast", "val") if name in dataset.splits]
    return [split for split in found if split is not _training_split(dataset)]
