"""What a model was trained on, as far as its files say."""

from dataclasses import dataclass
from pathlib import Path

from sprig.data.store.manifest import IMAGES
from sprig.data.store.reader import Dataset
from sprig.errors import SprigError
from sprig.model.checkpoint import read_checkpoint, read_newest
from sprig.model.load import SHIPPED


@dataclass(frozen=True)
class TrainingData:
    """`path` is a dataset folder as the run recorded it, or None for generated scenes.

    `run` is the run's folder or checkpoint. Unless it `validated` on other images than it trained
    on, it held none of its training split out. Older checkpoints lack the data's `identity`.
    """

    path: Path | None = None
    run: Path = Path()
    validated: bool = True
    identity: str | None = None

    def is_in(self, dataset: Dataset) -> bool:
        if self.identity:
            return self.identity == dataset.identity
        return dataset.root.resolve() in self.folders()

    def folders(self) -> list[Path]:
        """Where the dataset is now. A relative path began in this folder, or one above the run."""
        if self.path is None:
            return []
        starts = (Path.cwd(), *self.run.resolve().parents)
        places = ((start / self.path.expanduser()).resolve() for start in starts)
        return [place for place in dict.fromkeys(places) if any(place.glob(f"*/{IMAGES}"))]

    def folder(self) -> Path:
        found = self.folders()
        if len(found) != 1:
            where = f"could be {' or '.join(map(str, found))}" if found else "is no longer there"
        elif self.is_in(Dataset(found[0])):
            return found[0]
        else:
            where = "now holds other data"
        raise SprigError(f"{self.run} was trained on {self.path}, which {where}; give --dataset")


def training_data(model: str | Path | None) -> TrainingData | None:
    """For a path that `load_sprig` opens. None for an export, or a run with its own data code."""
    path = SHIPPED if model is None else Path(model).expanduser()
    if path.resolve() == SHIPPED.resolve():
        return TrainingData()
    if (path / "checkpoints").is_dir():
        checkpoint = read_newest(path)[1]
    elif path.suffix.lower() == ".ckpt":
        checkpoint = read_checkpoint(path)
    else:
        return None
    data = checkpoint.get("settings", {}).get("data", {})
    if "path" not in data or "_target_" in data:
        return None
    folder = None if data["path"] is None else Path(data["path"])
    validated = data.get("validate_on") != "train"
    return TrainingData(folder, path, validated, checkpoint.get("data_identity"))
