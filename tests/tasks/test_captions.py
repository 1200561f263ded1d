import pytest
import torch

from sprig.errors import InputChanged
from sprig.tasks import captions
from sprig.tasks.captions import encode, recall
from tests.tasks.helpers import tiny_model

TEXTS = ["a ring", "", "two red squares"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPRIG_CACHE", str(tmp_path))
    return tmp_path / "captions"


def recalled(texts, **changes):
    model = tiny_model("v0.1", **changes)
    recall(model, texts)
    return model


def assert_right(model):
    torch.testing.assert_close(encode(model, TEXTS), model.encode(TEXTS), rtol=0, atol=0)


def test_a_recalled_caption_needs_no_encoder_and_keeps_its_warning(monkeypatch):
    recalled([*TEXTS, "word " * 12])
    monkeypatch.delattr(captions, "get_encoder")
    model = recalled([*TEXTS, "word " * 12])
    assert_right(model)
    with pytest.warns(InputChanged, match="cut at 12"):
        encode(model, ["word " * 12])


def test_a_slot_never_gives_another_captions_or_encoders_embedding(monkeypatch, cache):
    monkeypatch.setattr(captions, "SLOTS", 1)
    for width, text in [(16, "a ring"), (16, ""), (8, ""), (8, "a ring")]:
        assert_right(recalled([text], emb_dim=width))
    assert len(list(cache.iterdir())) == 1


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-9] + b"123456789"])
def test_a_damaged_slot_is_made_again(cache, damage):
    recalled(TEXTS)
    for slot in cache.iterdir():
        slot.write_bytes(damage(slot.read_bytes()))
    assert_right(recalled(TEXTS))


def test_a_cache_that_cannot_be_written_is_only_a_warning(cache):
    cache.write_text("in the way")
    with pytest.warns(UserWarning, match="not cached"):
        assert_right(recalled(TEXTS))
