"""T5-base for timing on a machine with no network: its own tokenizer and sizes, random weights."""

import shutil
from pathlib import Path

from sprig.pretrained import transformers_library

NAME = "google-t5/t5-base"
CARRIED = Path(__file__).parent.parent / ".whl" / "t5-base"


def carry() -> None:
    """Fetch all but the weights, which are too large to take along."""
    from huggingface_hub import hf_hub_download

    CARRIED.mkdir(parents=True, exist_ok=True)
    for name in ("config.json", "tokenizer.json", "spiece.model"):
        shutil.copy(hf_hub_download(NAME, name), CARRIED)


def with_random_weights(folder: Path) -> Path:
    shutil.copytree(CARRIED, folder, dirs_exist_ok=True)
    with transformers_library() as transformers:
        config = transformers.AutoConfig.from_pretrained(folder)
        transformers.T5EncoderModel(config).save_pretrained(folder)
    return folder


if __name__ == "__main__":
    carry()
