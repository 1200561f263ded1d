"""Loads a Hugging Face text encoder whole, or not at all.

Transformers fills in what a broken download lacks, with a blank tokenizer or random weights. So it
is only ever given a folder, what it makes of that is checked, and a hub model that fails is mended.
"""

import hashlib
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from sprig.errors import SprigError

_WEIGHTS = r"model(-\d+-of-\d+)?\.safetensors(\.index\.json)?"
_NEEDED = re.compile(
    rf"{_WEIGHTS}|(config|special_tokens_map|added_tokens)\.json|(tokenizer|vocab|merges)[\w.]*|"
    r"[\w.]+\.(model|spm|codes|tiktoken)"
)
_TOKENIZER_SETTINGS = "tokenizer_config.json"
# A vocabulary is often padded to a round size, but never by this much.
_LEAST_VOCABULARY = 0.9

_Reader = Callable[[Path, bool], tuple[Any, Any]]


class _Unusable(Exception):
    """A folder's files do not make an encoder."""


def load_pretrained(name: str) -> tuple[Any, Any]:
    """The tokenizer and the float32 text network of a folder, or of a name on the hub."""
    return _load(name, _read)


def load_embeddings(name: str) -> tuple[Any, Any]:
    """Its tokenizer and input embeddings [tokens, D] alone, without waiting for Transformers."""
    return _load(name, _read_embeddings)


def _load(name: str, read: _Reader) -> tuple[Any, Any]:
    try:
        folder = Path(name).expanduser()
        if folder.is_dir():
            return read(folder, False)
        if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
            raise _Unusable("there is no such folder")
        return _from_hub(name, read)
    except _Unusable as error:
        raise SprigError(f"cannot load the caption encoder {name}: {error}") from error


def _from_hub(name: str, read: _Reader) -> tuple[Any, Any]:
    from huggingface_hub import constants, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    state = "it is not in the Hugging Face cache"
    try:
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            # The cache also records which files the hub lacks.
            settled = try_to_load_from_cache(name, _TOKENIZER_SETTINGS) is not None
            return read(Path(config).parent, settled)
    except (_Unusable, OSError, ValueError) as error:
        state = f"its copy in {constants.HF_HUB_CACHE} is not usable ({error})"
    try:
        try:
            return read(_download(name, None), True)
        except OSError as error:
            if error.errno is None:  # the hub's, not the disk's
                raise
            where = f"{constants.HF_HUB_CACHE} ({error.strerror})"
        warnings.warn(
            f"{name} is downloaded for this run only, as it cannot be kept in {where}", stacklevel=2
        )
        with TemporaryDirectory(prefix="sprig-encoder-", ignore_cleanup_errors=True) as scratch:
            return read(_download(name, scratch), True)
    except (OSError, ValueError, httpx.HTTPError, EntryNotFoundError) as error:
        raise _Unusable(f"{state}, and it cannot be downloaded: {_first_line(error)}") from error


def _download(name: str, cache: str | None) -> Path:
    """Fetch the files that are missing or differ from the hub's, and give their folder."""
    from huggingface_hub import RepoFile, hf_hub_download, list_repo_tree
    from huggingface_hub.errors import EntryNotFoundError

    listed = (file for file in list_repo_tree(name) if isinstance(file, RepoFile))
    files = {file.path: file for file in listed if _NEEDED.fullmatch(file.path)}
    if not any(re.fullmatch(_WEIGHTS, path) for path in files):
        raise _Unusable("it has no model.safetensors, and pickled weights are not loaded")
    if _TOKENIZER_SETTINGS not in files:
        # Asked for, so that the cache records the lack. A mirror's plain 404 is not recorded.
        with suppress(EntryNotFoundError):
            hf_hub_download(name, _TOKENIZER_SETTINGS, cache_dir=cache)
    for file in files.values():
        path = Path(hf_hub_download(name, file.path, cache_dir=cache))
        # The hub gives a large file's SHA-256, and git's name for a small one.
        digest = hashlib.sha256() if file.lfs else hashlib.sha1(b"blob %d\0" % file.size)
        with path.open("rb") as handle:
            while block := handle.read(2**20):
                digest.update(block)
        if digest.hexdigest() != (file.lfs.sha256 if file.lfs else file.blob_id):
            if not path.is_symlink():
                path.unlink()
            hf_hub_download(name, file.path, cache_dir=cache, force_download=True)
    return path.parent


def _read_embeddings(folder: Path, settled: bool) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        with safe_open(folder / "model.safetensors", "pt") as file:
            names = file.keys()
            tables = [file.get_tensor(n) for n in names if n.endswith("word_embeddings.weight")]
    except (OSError, ValueError, SafetensorError) as error:
        raise _Unusable(f"a file is missing or damaged: {_first_line(error)}") from error
    if len(tables) != 1:
        raise _Unusable("it has no table of word embeddings, as a BERT has")
    _check_vocabulary(tokenizer.get_vocab_size(), len(tables[0]))
    tokenizer.no_padding()
    return tokenizer, tables[0].float().numpy()


def _read(folder: Path, settled: bool) -> tuple[Any, Any]:
    """`settled`: a tokenizer's settings that are not here do not exist."""
    from huggingface_hub.errors import StrictDataclassError

    if not (folder / "config.json").is_file():
        raise _Unusable("it has no config.json")
    try:
        with transformers_library() as transformers:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            # Without its settings, a cased BERT would lower its case. T5 has none that matter.
            if not (
                settled or config.model_type == "t5" or (folder / _TOKENIZER_SETTINGS).exists()
            ):
                raise _Unusable(f"it has no {_TOKENIZER_SETTINGS}")
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, config=config, trust_remote_code=False, truncation_side="right"
            )
            _check_vocabulary(len(tokenizer), getattr(config.get_text_config(), "vocab_size", None))
            return tokenizer, _network(transformers, folder, config)
    except (
        *(OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, ImportError),
        *(SafetensorError, StrictDataclassError),
    ) as error:
        raise _Unusable(
            f"a file is missing or damaged, or is of no known kind: {_first_line(error)}"
        ) from error


def _check_vocabulary(known: int, wanted: int | None) -> None:
    if wanted and not _LEAST_VOCABULARY * wanted <= known <= wanted:
        raise _Unusable(
            f"its tokenizer has {known:,} tokens and its network {wanted:,}, "
            "so the tokenizer's files are missing, cut short or another model's"
        )


def _network(transformers: Any, folder: Path, config: Any) -> Any:
    encoders = transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    kind = (
        transformers.AutoModelForTextEncoding
        if type(config) in encoders
        else transformers.AutoModel
    )
    whole, report = kind.from_pretrained(
        folder,
        config=config,
        trust_remote_code=False,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise _Unusable(f"its weights lack {len(missing):,} tensors, such as {missing[0]}")
    if type(config) in encoders:
        return whole
    return whole.get_encoder() if config.is_encoder_decoder else getattr(whole, "text_model", whole)


@contextmanager
def transformers_library() -> Iterator[Any]:
    # It imports a package named `kernels`, which our checkout's folder would hide.
    order = list(sys.path)
    sys.path.sort(key=lambda entry: Path(entry, "kernels/dispatch.py").exists())
    try:
        # Loading on first use must not shift a training run's random stream.
        with torch.random.fork_rng(devices=[]):
            import transformers.activations

            # The unused decoder weights would be listed on every load.
            transformers.logging.set_verbosity_error()
            hook = transformers.logging.set_tqdm_hook(_no_bar)
            try:
                yield transformers
            finally:
                transformers.logging.set_tqdm_hook(hook)
    finally:
        sys.path[:] = order


def _no_bar(factory: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return factory(*args, **options | {"disable": True})


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
