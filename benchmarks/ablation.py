"""What each ingredient of the binding model is worth: a short run without it, and its scores."""

import argparse
import json
from hashlib import sha256
from pathlib import Path

import sprig
from benchmarks import markdown, runs
from sprig import load_sprig
from sprig.eval.scorecard import scorecard

PAGE = markdown.PAGE.with_name("binding.md")
STEPS, PROMPTS, SCENES = 500, 100, 60
SHORT_RECIPE = (
    "+experiment=bind64",
    "data.batch_size=16",
    f"trainer.max_steps={STEPS}",
    f"optim.decay_steps={STEPS}",
    "callbacks.validation=null",
    "callbacks.grids=null",
    "logger.mode=disabled",
)
VARIANTS = {
    "nothing": None,
    "anchored slots": "model.anchored_slots=false",
    "caption noise": "model.noise_tokens=0",
    "shape gates": "model.shape_gates=false",
    "zones": "model.zones=false",
    "the enclosure": "model.enclosure=false",
    "ground copies": "model.ground_copies=false",
    "ink copies": "model.ink_copies=false",
    "patterns": "model.patterns=1",
    "soft edges": "model.coverages=2",
}
# A column is the mean of these scores.
COLUMNS = {
    "Object": ("object", "object_with_size"),
    "Relation": ("relation",),
    "Texture": ("texture",),
    "Count": ("count",),
    "Frame": ("containment",),
    "Lists": ("list_3", "list_4", "list_5"),
    "New phrasing": ("phrasing_image_shows", "phrasing_there_is"),
    "Near miss": ("near_miss_first",),
}


def source_digest() -> str:
    """Names the results' folder, so that they are reused only by the code that made them."""
    package = Path(sprig.__file__).parent
    folders = [package, *(path for path in package.iterdir() if path.is_symlink())]
    sources = {
        path for top in folders for kind in ("py", "yaml") for path in top.rglob(f"*.{kind}")
    }
    paths = [Path(__file__), *sorted(sources)]
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def scores(run_dir: Path, override: str | None) -> dict[str, float]:
    """Trains and scores a variant, unless its folder already holds the result."""
    saved = run_dir.with_suffix(".json")
    if not saved.exists():
        overrides = [*SHORT_RECIPE, f"run_dir={run_dir}", *filter(None, [override])]
        runs.train(overrides, run_dir.with_suffix(".log"))
        saved.write_text(json.dumps(scorecard(load_sprig(run_dir), PROMPTS, SCENES), indent=2))
    return json.loads(saved.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--docs", action="store_true", help=f"also refresh docs/{PAGE.name}")
    options = parser.parse_args()
    folder = options.out / source_digest()
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, override in VARIANTS.items():
        found = scores(folder / name.replace(" ", "-"), override)
        means = (sum(found[key] for key in keys) / len(keys) for keys in COLUMNS.values())
        rows.append([name, *(f"{mean:.2f}" for mean in means), f"{found['bpd']:.3f}"])
        print(*rows[-1], flush=True)
    table = markdown.table(["Without", *COLUMNS, "bpd"], rows)
    print(table)
    if options.docs:
        markdown.fill(PAGE, {"ablation": table})


if __name__ == "__main__":
    main()
