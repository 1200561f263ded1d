"""The DataModule: generated scenes, a cached pool of them, or a dataset folder."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, Trainer
from torch import Tensor

from sprig.data.batches import Batch, Draft, Steps, collate, finish
from sprig.data.example import NO_TIER, Example
from sprig.data.objects import random_crops
from sprig.data.scene_sets import ready_pool
from sprig.data.scenes import SPLITS
from sprig.data.settings import DataSettings, held_out_count
from sprig.data.sources import Generated, Paraphrased, Source, Stored
from sprig.data.store.manifest import Format
from sprig.data.store.reader import Dataset, Split
from sprig.data.workers import cores_each, in_workers
from sprig.encoder import CaptionEncoder, get_encoder
from sprig.errors import SprigError
from sprig.validation import validated

log = logging.getLogger(__name__)


class SprigDataModule(LightningDataModule):
    """Nothing here has state to save: the batches go on from the trainer's step.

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
        self.device = torch.device("cpu")
        self._val_batches: dict[int, dict[str, Any]] = {}
        self._pool_size = None if self.settings.path else self.settings.pool or self.settings.limit
        # Refuse now whatever can be refused without long work.
        _ = self._scenes("train") if self._pool_size else self._steps

    def prepare_data(self) -> None:
        """Fetch the encoder and write the pool, if they are needed. Any rank may call it."""
        if self.settings.replay or not (self.settings.path and self._embedded):
            self._encoder()
        _ = self._steps

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        self.device = self.trainer.strategy.root_device

    def train_dataloader(self) -> "_Endless":
        assert self.trainer is not None
        return _Endless(self, self.trainer)

    def val_dataloader(self) -> "_Fixed":
        """This rank's share of `val_batches`, or all of them if some rank would have none."""
        assert self.trainer is not None
        starts, world = self._val_starts, self.trainer.world_size
        return _Fixed(
            self, starts[self.trainer.global_rank :: world] if len(starts) >= world else starts
        )

    @property
    def identity(self) -> str | None:
        """A digest of the dataset's contents. Generated scenes are named by their settings."""
        return self._dataset.identity if self.settings.path and self._dataset else None

    @property
    def shows_scenes(self) -> bool:
        """Whether the pictures are the scene generator's."""
        return self._dataset is None or bool(_training_split(self._dataset).tiers)

    def batch(self, step: int, rank: int = 0, world: int = 1) -> Batch:
        """This rank's rows of a step's batch."""
        return self._finish(self._drafts(rank, world)(step))

    def batches(
        self, start: int = 0, rank: int = 0, world: int = 1, neighbours: int = 1
    ) -> Iterator[Batch]:
        """`batch` for step `start` and every one after it, made ahead by the workers.

        `neighbours` ranks share this machine's cores.
        """
        workers = self.settings.workers
        if workers == "auto":  # on a CPU the cores are better spent on the model
            workers = min(4, cores_each(neighbours) // 2) if self.device.type == "cuda" else 0
        return map(self._finish, in_workers(self._drafts(rank, world), count(start), workers))

    def val_examples(self) -> list[Example]:
        """The first `val_size` validation images, with their records."""
        return self._val_examples

    def val_batches(self) -> list[dict[str, Any]]:
        """`val_examples` as batches on the CPU, with their true captions, as text too."""
        return list(_Fixed(self, self._val_starts))

    def val_batch(self, start: int) -> dict[str, Any]:
        """The batch from example `start` on. Its captions are encoded once, at first use."""
        if start not in self._val_batches:
            part = self._val_examples[start : start + self.settings.val_batch_size]
            tensors = self._finish(collate(part, self.format.emb_dim)).items()
            batch: dict[str, Any] = {key: value.cpu() for key, value in tensors}
            self._val_batches[start] = batch | {"caption": [example.caption for example in part]}
        return self._val_batches[start]

    def examples(self, n: int) -> list[Example]:
        """Training examples chosen by the seed, or all of them if there are fewer."""
        source = self._train
        rng = np.random.default_rng([self.seed, 3])
        chosen = rng.choice(len(source), min(n, len(source)), replace=False)
        return [source[int(position)] for position in chosen]

    def crops(self, n: int, size: int, seed: int, on_objects: bool = False) -> Tensor:
        """u8 [n,size,size,3] from random training images."""
        return torch.from_numpy(random_crops(self._train, n, size, seed, on_objects))

    def _encoder(self) -> CaptionEncoder:
        wanted = self.format
        return get_encoder(wanted.encoder, wanted.max_tokens, self.device, width=wanted.emb_dim)

    def _finish(self, draft: Draft) -> Batch:
        return finish(draft, self._encoder, pin=self.device.type == "cuda")

    def _drafts(self, rank: int, world: int) -> "_Drafts":
        return _Drafts(self._steps, rank, world, self.format.emb_dim, self.settings)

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

    @property
    def _embedded(self) -> bool:
        return self._dataset is not None and self._dataset.embedded

    @cached_property
    def _train(self) -> Source:
        if wording := self.settings.paraphrases:
            seed, words = self.settings.scene_seed, self._encoder().vocabulary()
            return Paraphrased(wording, seed, self.format.canvas, words, self.seed)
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
        held_out = held_out_count(size)
        log.info("%s has one split: its last %d images are for validation", dataset.root, held_out)
        return held_out

    @cached_property
    def _steps(self) -> Steps:
        replay = self._scenes("train") if self.settings.replay else None
        empty_caption = self._dataset.empty_caption if self._dataset and self._embedded else None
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
            source = Stored(split, range(len(split))[-self._held_out :], whole=True)
        else:
            split = max(_validation_splits(dataset), key=lambda split: min(len(split), wanted))
            source = Stored(split, range(len(split)), whole=True)
        return [source[position] for position in range(min(wanted, len(source)))]

    @property
    def _val_starts(self) -> range:
        return range(0, len(self._val_examples), self.settings.val_batch_size)


@dataclass(frozen=True)
class _Drafts:
    """All that a worker needs."""

    steps: Steps
    rank: int
    world: int
    width: int
    settings: DataSettings

    def __call__(self, step: int) -> Draft:
        examples = self.steps.examples(step, self.rank, self.world)
        weight, refusals = self.settings.object_weight, self.settings.undrawable > 0
        return collate(examples, self.width, weight, refusals)


@dataclass(frozen=True)
class _Endless:
    """Each step's batch from the trainer's step on, in one part for each accumulated pass."""

    data: SprigDataModule
    trainer: Trainer

    def __iter__(self) -> Iterator[Batch]:
        trainer, passes = self.trainer, self.trainer.accumulate_grad_batches
        ranks = trainer.global_rank, trainer.world_size, trainer.num_devices
        for batch in self.data.batches(trainer.global_step, *ranks):
            for part in range(passes):
                yield {key: value.chunk(passes)[part] for key, value in batch.items()}


@dataclass(frozen=True)
class _Fixed:
    """Lightning would take a list for several loaders."""

    data: SprigDataModule
    starts: range

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.data.val_batch, self.starts)


def _training_split(dataset: Dataset) -> Split:
    if "train" in dataset.splits:
        return dataset.splits["train"]
    if len(dataset.splits) > 1:
        raise SprigError(f"{dataset.root} has no train split, only {', '.join(dataset.splits)}")
    return next(iter(dataset.splits.values()))


def _validation_splits(dataset: Dataset) -> list[Split]:
    found = [dataset.splits[name] for name in ("val_fast", "val") if name in dataset.splits]
    return [split for split in found if split is not _training_split(dataset)]
