"""Scenes on one core, caption encoding, and the loader as a run uses it."""

from collections.abc import Iterator
from functools import partial

from benchmarks.timing import DEVICE, Row, measure
from benchmarks.workloads import LARGE_BATCH
from sprig.data.datamodule import SprigDataModule
from sprig.data.scenes import split_scene
from sprig.encoder import get_encoder

SCENES = 1000
ENCODERS = {"google-t5/t5-small": 512, "google-t5/t5-base": 768}


def _captions(count: int) -> list[str]:
    return [split_scene(0, "train", position).caption for position in range(count)]


def rows() -> Iterator[Row]:
    yield measure("64×64", "scenes", SCENES, partial(_captions, SCENES))
    for name, width in ENCODERS.items():
        subject, encoder = name.split("/")[1], get_encoder(name, device=DEVICE)
        for size in (1, LARGE_BATCH):
            yield measure(subject, "caption encoding", size, partial(encoder, _captions(size)))
        settings = {"batch_size": LARGE_BATCH, "curriculum": None}
        data = SprigDataModule(settings, canvas=(64, 64), encoder=name, emb_dim=width)
        data.device = DEVICE
        yield measure(subject, "loader", LARGE_BATCH, partial(next, data.batches()))
