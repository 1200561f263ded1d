import pytest
import torch

from sprig.encoder import get_encoder
from sprig.errors import SprigError

T5 = "google-t5/t5-small"
CAPTIONS = ["a red circle", "", "Crème brûlée, " * 40, "a red circle", "a blue square below a ring"]


def test_t5_matches_transformers_one_caption_at_a_time():
    emb, emb_len = get_encoder(T5)(CAPTIONS)
    from transformers import AutoTokenizer, T5EncoderModel

    tokenizer, network = AutoTokenizer.from_pretrained(T5), T5EncoderModel.from_pretrained(T5)
    assert emb.dtype == torch.float16
    assert emb_len[1:3].tolist() == [1, 64]
    for caption, row, length in zip(CAPTIONS, emb, emb_len, strict=True):
        tokens = tokenizer(caption, truncation=True, max_length=64, return_tensors="pt")
        expected = network(**tokens).last_hidden_state[0]
        torch.testing.assert_close(row[:length].float(), expected, atol=1e-4, rtol=1e-3)
        assert not row[length:].any()


@pytest.mark.parametrize("name", [T5, "synthetic"])
def test_a_caption_is_reported_from_the_first_token_that_it_loses(name):
    assert get_encoder(name).truncated(["red " * 63, "red " * 64]) == [False, True]


def test_the_synthetic_encoder_takes_any_width_and_tells_word_order():
    emb, emb_len = get_encoder("synthetic", width=12)(["red above blue", "blue above red"])
    assert (emb.shape, emb_len.tolist()) == ((2, 4, 12), [4, 4])
    assert not torch.equal(emb[0].sort(dim=0).values, emb[1].sort(dim=0).values)


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(SprigError, match="list of strings"):
        get_encoder("synthetic")("a red circle")
    with pytest.raises(SprigError, match="emb_dim is 768, but google-t5/t5-small"):
        get_encoder(T5, width=768)
    with pytest.raises(SprigError, match="10,000,000 characters, past the limit of 100,000"):
        get_encoder(T5).truncated(["x" * 10**7])
    with pytest.raises(SprigError, match="no such folder"):
        get_encoder(str(tmp_path / "gone"))


def test_captions_outside_the_vocabulary_are_reported():
    assert get_encoder(T5).illegible(['"Crème", 2 Käse', "赤い円"]) == [False, True]


def test_arrays_are_the_batch_without_its_padding():
    emb, emb_len = get_encoder(T5)(CAPTIONS)
    for array, row, length in zip(get_encoder(T5).arrays(CAPTIONS), emb, emb_len, strict=True):
        assert torch.equal(torch.from_numpy(array), row[:length])
