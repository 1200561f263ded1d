"""The v0.1 recipe in miniature: mini64, its second stage, the CLEVR fine-tune and ablations."""

import argparse
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import convergence_page, runs
from sprig import load_sprig
from sprig.eval.batches import unzip
from sprig.eval.likelihood import captioned_bpd
from sprig.eval.protocol import Sizes
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.measure import measure_model
from sprig.files import atomic_file
from sprig.model.sprig import SprigModel

SHORT = (
    "+experiment=mini64",
    "trainer.max_steps=300",
    "data.val_size=8",
    "callbacks.validation.every=300",
    "callbacks.grids=null",
)
CLEVR = "+experiment=mini64_clevr", "init_from={out}/mini64_objects", "data.path={out}/clevr-data"
STAGES = {
    "mini64": ("+experiment=mini64",),
    "mini64_objects": ("+experiment=mini64_objects", "init_from={out}/mini64"),
    "clevr": CLEVR,
    "clevr-no-replay": (*CLEVR, "data.replay=0"),
}
ABLATIONS = {
    "short": (),
    "no-eta": ("callbacks.eta=null",),
    "no-resurrection": ("callbacks.resurrection=null",),
    "specified-eta": ("callbacks.eta.band=[0.5,3]", "callbacks.eta.limit=1.5"),
    "no-colours": ("callbacks.colours=null",),
    "no-priming": ("callbacks.priming=null",),
}
RUNS = STAGES | {name: (*SHORT, *changes) for name, changes in ABLATIONS.items()}
CARD_SIZES = Sizes(8, 32, scored=128, parsed=128, near_miss=2, among_8=16, usage=256)


def scenes_bpd(model: SprigModel, scenes: int) -> float:
    """On those of the first validation scenes that are of tier 1 or above."""
    busy = [s for s in first_scenes("val_fast", scenes, model.config.canvas) if s.tier >= 1]
    return float(captioned_bpd(model, *unzip(busy)).mean())


def measured(name: str, out: Path, clevr: Path | None) -> dict[str, Any]:
    """Trains and scores a run, or reads what an earlier call found."""
    saved, run_dir = out / f"{name}.json", out / name
    if not saved.exists():
        if name.startswith("clevr") and not (out / "clevr-data").exists():
            importing = [
                "data",
                "clevr",
                clevr,
                "--model",
                out / "mini64",
                "--out",
                out / "clevr-data",
            ]
            subprocess.run([Path(sys.executable).with_name("sprig"), *importing], check=True)
        overrides = [each.format(out=out) for each in RUNS[name]]
        runs.train([*overrides, "logger=csv", f"run_dir={run_dir}"], out / f"{name}.out")
        model = load_sprig(run_dir)
        found = {"bpd": scenes_bpd(model, 512 if name in STAGES else 192)}
        if name.startswith("mini64"):
            scores = measure_model(model, CARD_SIZES, 0).scores
            found |= {f"card/{key}": float(score.value) for key, score in scores.items()}
        with atomic_file(saved) as partial:
            partial.write_text(json.dumps(found, indent=2))
    return json.loads(saved.read_text())


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(RUNS), help="these runs only, in order")
    parser.add_argument("--clevr", type=Path, help="a folder in the layout of CLEVR v1.0")
    parser.add_argument("--out", type=Path, default=Path("runs/convergence"))
    parser.add_argument("--docs", action="store_true", help="also refresh docs/training.md")
    options = parser.parse_args(argv)
    names = options.names or list(RUNS)
    if options.docs and options.names:
        parser.error("--docs needs every run")
    if any(name.startswith("clevr") for name in names) and options.clevr is None:
        parser.error("the CLEVR runs need --clevr FOLDER")
    options.out.mkdir(parents=True, exist_ok=True)
    results = {}
    for name in names:
        results[name] = measured(name, options.out, options.clevr)
        print(f"{name}: {results[name]['bpd']:.3f} bpd on tiers ≥ 1", flush=True)
    if options.docs:
        convergence_page.write(options.out, results)


if __name__ == "__main__":
    main()
