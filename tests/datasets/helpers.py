from pathlib import Path

from sprig.data.datamodule import SprigDataModule
from sprig.data.store.manifest import Format

FIXTURES = Path(__file__).parents[1] / "data" / "datasets"
SMALL = Format(canvas=(48, 48), encoder="synthetic-8", emb_dim=8)


def module(data_format=SMALL, seed=0, **settings):
    return SprigDataModule({"batch_size": 8, **settings}, **data_format.model_dump(), seed=seed)


def contents(root):
    """Every visible file's bytes."""
    files = [path for path in root.rglob("[!.]*") if path.is_file()]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}
