"""What each ingredient of the binding model is worth: a short run without it, and its scores."""

import argparse
import json
from pathlib import Path

from benchmarks import markdown, runs
from sprig import load_sprig
from sprig.eval.cache import PACKAGE, code_digest, settings_digest
from sprig.eval.scorecard import scorecard
from sprig.files import atomic_file
from sprig.train.compose import load_settings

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


def scores(out: Path, name: str) -> dict[str, float]:
    """Trains and scores a variant, in a folder named by everything that makes the result."""
    overrides = [*SHORT_RECIPE, *filter(None, [VARIANTS[name]])]
    config = load_settings([*overrides, f"run_dir={out}"]).model_dump(exclude={"run_dir"})
    key = settings_digest([config, PROMPTS, SCENES, code_digest(PACKAGE, Path(__file__).parent)])
    run_dir = out / f"{name.replace(' ', '-')}-{key}"
    saved = run_dir.with_suffix(".json")
    if not saved.exists():
        out.mkdir(parents=True, exist_ok=True)
        runs.train([*overrides, f"run_dir={run_dir}"], run_dir.with_suffix(".log"))
        found = scorecard(load_sprig(run_dir), PROMPTS, SCENES)
        with atomic_file(saved) as partial:
            partial.write_text(json.dumps(found, indent=2))
    return json.loads(saved.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--docs", action="store_true", help=f"also refresh docs/{PAGE.name}")
    options = parser.parse_args()
    rows = []
    for name in VARIANTS:
        found = scores(options.out, name)
        means = (sum(found[key] for key in keys) / len(keys) for keys in COLUMNS.values())
        rows.append([name, *(f"{mean:.2f}" for mean in means), f"{found['bpd']:.3f}"])
        print(*rows[-1], flush=True)
    table = markdown.table(["Without", *COLUMNS, "bpd"], rows)
    print(table)
    if options.docs:
        markdown.fill(PAGE, {"ablation": table})


if __name__ == "__main__":
    main()
