import shutil
import zipfile
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.runs import unequal
from sprig import SprigError, load_sprig
from sprig.model.checkpoint import VERSION, checkpoint_path, read_checkpoint, read_weights
from tests import DATA
from tests.train.damage import damaged, memory_cap

KEPT = DATA / "train" / "checkpoint-v1.ckpt"
# What the version that wrote the file gave for `probe`.
KEPT_LOG_Z = {"ema": -4748.5205, "raw": -4736.4570}
CONTINUED_LOG_Z = {"ema": -4683.1567, "raw": -4663.7437}  # and after six more steps


def probe(model):
    image = (torch.arange(16 * 16 * 3) % 251).to(torch.uint8).view(1, 16, 16, 3)
    emb = torch.linspace(-1, 1, 3 * 8).view(1, 3, 8)
    return model.log_marginal(image, emb, torch.tensor([3], dtype=torch.int32)).item()


def test_a_checkpoint_of_every_earlier_format_version_is_kept():
    versions = [torch.load(path)["version"] for path in sorted(KEPT.parent.glob("*.ckpt"))]
    assert versions == list(range(1, VERSION))


@pytest.mark.parametrize("weights", ["ema", "raw"])
def test_the_kept_checkpoint_scores_as_it_did(weights):
    assert probe(load_sprig(KEPT, weights=weights)) == pytest.approx(KEPT_LOG_Z[weights], rel=1e-5)


def test_the_kept_checkpoint_goes_on_as_it_did_in_its_own_version(run):
    (run.dir / "checkpoints").mkdir(parents=True)
    shutil.copy(KEPT, checkpoint_path(run.dir, 8))
    overrides = KEPT.with_suffix(".txt").read_text().split()
    assert "Resuming at step 8" in run.train(*overrides, "trainer.max_steps=14")
    assert [row["step"] for row in run.rows()] == list(range(9, 15))
    assert [row["step"] for row in run.rows() if "val/bpd" in row] == [12, 14]
    for weights, log_z in CONTINUED_LOG_Z.items():
        assert probe(load_sprig(run.dir, weights=weights)) == pytest.approx(log_z, rel=1e-5)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_a_damaged_checkpoint_is_refused_or_reads_the_same(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.ckpt"
    path.write_bytes(data.draw(damaged(KEPT.read_bytes())))
    try:
        with memory_cap():
            config, state = read_weights(path)
    except SprigError as error:
        assert str(path) in str(error) and "\n" not in str(error)
    else:
        # Padding and timestamps in the archive carry nothing.
        assert config == read_weights(KEPT)[0] and unequal(state, read_weights(KEPT)[1]) == []


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickled_objects_never_run(tmp_path):
    torch.save(torch.load(KEPT) | {"extra": Touch(tmp_path / "ran")}, tmp_path / "a.ckpt")
    with pytest.raises(SprigError, match="never unpickled"):
        load_sprig(tmp_path / "a.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "format version 99"),
        ({"format": None}, "not a checkpoint of a SPRIG model"),
        ({"state_dict": None}, "has no state_dict"),
        ({"ema": [1]}, "has no ema"),
    ],
)
def test_a_foreign_checkpoint_is_refused_with_the_cause(tmp_path, change, cause):
    torch.save(torch.load(KEPT) | change, tmp_path / "a.ckpt")
    with pytest.raises(SprigError, match=cause):
        read_checkpoint(tmp_path / "a.ckpt")


def test_another_kind_of_archive_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.ckpt", "w") as archive:
        archive.writestr("notes.txt", "hello")
    with pytest.raises(SprigError, match="not a checkpoint"):
        read_checkpoint(tmp_path / "a.ckpt")
