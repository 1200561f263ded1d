"""Any text model by name, and what broken downloads leave. The hub here is a folder."""

import errno
import hashlib
import json
import shutil
import string
from functools import cache

import huggingface_hub
import numpy as np
import pytest
import torch

from sprig import pretrained
from sprig.data.scene_sets import ready_pool, write_scenes
from sprig.data.store import manifest, writer
from sprig.data.store.reader import Dataset
from sprig.encoder import PretrainedEncoder, get_encoder
from sprig.errors import SprigError
from tests.datasets.helpers import contents

CAPTIONS = ["A red circle", "", "a blue square below a ring " * 9, "a ring"]
NAME, T5 = "someone/tiny", "google-t5/t5-small"


@cache
def library():
    with pretrained.transformers_library() as transformers:
        return transformers


def save_tiny(kind, folder, extra_ids=0):
    """Gives the tokenizer, and the network that reads text."""
    hf, letters = library(), list(string.ascii_letters)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 16}

    def numbered(*tokens):
        return {token: i for i, token in enumerate(tokens)}

    torch.manual_seed(0)
    if kind == "t5":
        pieces = ["<pad>", "</s>", "<unk>", "▁", *letters]
        tokenizer = hf.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=extra_ids)
        config = hf.T5Config(vocab_size=len(tokenizer), d_model=16, d_ff=16, d_kv=4, num_layers=1)
        model = hf.T5Model(config)
    elif kind == "bert":
        specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        vocab = numbered(*specials, *letters, *(f"##{letter}" for letter in letters))
        tokenizer = hf.BertTokenizer(vocab, do_lower_case=False)
        model = hf.BertForMaskedLM(hf.BertConfig(vocab_size=len(tokenizer), **sizes))
    elif kind == "gpt2":
        tokenizer = hf.GPT2Tokenizer(numbered(*letters, "Ġ", "<|endoftext|>"), [])
        model = hf.GPT2Model(
            hf.GPT2Config(vocab_size=len(tokenizer), n_embd=16, n_layer=1, n_head=2)
        )
    elif kind == "clip":
        words = (f"{letter}</w>" for letter in letters)
        tokenizer = hf.CLIPTokenizer(
            numbered(*letters, *words, "<|startoftext|>", "<|endoftext|>"), []
        )
        text = sizes | {"vocab_size": len(tokenizer)}
        model = hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=sizes))
    else:
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        tokenizer = hf.RobertaTokenizer(numbered(*specials, *letters, "Ġ"), [])
        model = hf.RobertaModel(hf.RobertaConfig(vocab_size=len(tokenizer), **sizes))
    tokenizer.save_pretrained(folder)
    model.eval().save_pretrained(folder)
    part = {"t5": "encoder", "bert": "bert", "clip": "text_model"}.get(kind)
    return tokenizer, getattr(model, part) if part else model


@pytest.mark.parametrize("kind", ["t5", "bert", "roberta", "gpt2", "clip"])
def test_any_text_model_gives_each_captions_last_hidden_state(tmp_path, kind):
    tokenizer, network = save_tiny(kind, tmp_path)
    encoder = get_encoder(str(tmp_path), width=16)
    for caption, emb in zip(CAPTIONS, encoder.arrays(CAPTIONS), strict=True):
        ids = tokenizer(caption, truncation=True, max_length=64).input_ids or [
            tokenizer.eos_token_id
        ]
        expected = network(input_ids=torch.tensor([ids])).last_hidden_state[0].detach()
        np.testing.assert_allclose(emb, expected, atol=1e-4, rtol=1e-3)
    assert encoder.truncated(CAPTIONS) == [False, False, True, False]
    assert not any(encoder.illegible(CAPTIONS))


def break_it(folder, fault):
    what, name = fault.split()
    for path in folder.glob(name):
        if what == "no":
            path.unlink()
        elif what == "half":
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        else:
            path.write_bytes(
                path.read_bytes().replace(b"attention.self.query", b"attention.self.other")
            )


FAULTS = [
    *("no tokenizer*", "no tokenizer.json", "no tokenizer_config.json", "half tokenizer.json"),
    *("no config.json", "half config.json", "no *.safetensors", "half *.safetensors"),
    "renamed *.safetensors",
]


@pytest.mark.parametrize(
    ("kind", "fault"), [("t5", "no tokenizer*"), *(("bert", f) for f in FAULTS)]
)
def test_a_broken_folder_is_refused(tmp_path, kind, fault):
    save_tiny(kind, tmp_path)
    break_it(tmp_path, fault)
    with pytest.raises(
        SprigError, match=rf"^cannot load the caption encoder \S+{tmp_path.name}: .*$"
    ):
        get_encoder(str(tmp_path))


def test_a_models_own_code_is_never_run(tmp_path):
    save_tiny("bert", tmp_path)
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(SprigError, match="custom code"):
        get_encoder(str(tmp_path))


class Hub:
    def __init__(self, root):
        self.files, self.cache = root / "hub", root / "hub-cache"
        self.online, self.writable, self.fetched = True, True, []
        save_tiny("bert", self.files)

    def snapshot(self, cache=None):
        return (cache or self.cache) / "models--someone--tiny/snapshots" / ("0" * 40)

    def list_repo_tree(self, name):
        if not self.online:
            raise ConnectionError("no network")
        for path, data in contents(self.files).items():
            oid = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
            yield huggingface_hub.RepoFile(path=path, size=len(data), oid=oid)

    def hf_hub_download(self, name, file, cache_dir=None, force_download=False):
        path = self.snapshot(cache_dir and type(self.cache)(cache_dir)) / file
        if force_download or not path.exists():
            if not (self.files / file).exists():  # as a mirror that gives a plain 404 makes it
                raise huggingface_hub.errors.LocalEntryNotFoundError(file)
            if not (cache_dir or self.writable):
                raise OSError(errno.EROFS, "Read-only file system")
            for folder in (path.parent, path.parents[2] / "refs"):
                folder.mkdir(parents=True, exist_ok=True)
            (folder / "main").write_text(path.parent.name)
            self.fetched.append(shutil.copy(self.files / file, path))
        return path


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.cache))
    for function in (hub.list_repo_tree, hub.hf_hub_download):
        monkeypatch.setattr(huggingface_hub, function.__name__, function)
    return hub


def embedded(name):
    return PretrainedEncoder(str(name), 64, "cpu")(CAPTIONS)[0]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_download_is_refused_offline_and_heals_online(hub, fault):
    embedded(NAME)
    break_it(hub.snapshot(), fault)
    hub.online, hub.fetched = False, []
    with pytest.raises(SprigError, match="cannot be downloaded: no network"):
        embedded(NAME)
    hub.online = True
    embedded(NAME)
    assert all(path.match(fault.split()[1]) for path in hub.fetched)
    hub.online = False
    assert torch.equal(embedded(NAME), embedded(hub.files))


def test_a_model_without_tokenizer_settings_downloads_from_a_mirror(hub):
    """T5-base has none."""
    shutil.rmtree(hub.files)
    save_tiny("t5", hub.files, extra_ids=100)
    break_it(hub.files, "no tokenizer_config.json")
    assert torch.equal(embedded(NAME), embedded(hub.files))


def test_the_hubs_cache_is_not_needed(hub):
    hub.writable = False
    with pytest.warns(UserWarning, match="for this run only.*hub-cache"):
        assert torch.equal(embedded(NAME), embedded(hub.files))


def test_what_a_blank_tokenizer_wrote_is_not_trained_on(tmp_path, monkeypatch):
    data_format = manifest.Format(canvas=(48, 48), encoder=T5, emb_dim=512)
    with monkeypatch.context() as patch:
        patch.setattr(writer.names, "VERSION", 1)
        write_scenes(tmp_path / "good", {"train": 3}, data_format)
        pool = ready_pool(3, data_format, 0)
        shutil.rmtree(pool)
        patch.setattr(get_encoder(T5, 64, "cpu", 512), "_tokenizer", library().T5Tokenizer())
        write_scenes(pool, {"train": 3}, data_format)
    with pytest.raises(SprigError, match="had no tokenizer"):
        Dataset(pool)
    assert Dataset(ready_pool(3, data_format, 0)).identity == Dataset(tmp_path / "good").identity
