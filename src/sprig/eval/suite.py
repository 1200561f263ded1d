"""A whole evaluation, written to a folder as metrics.json and report.html."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sprig.data.scenes import possible_tiers
from sprig.errors import SprigError
from sprig.eval.dataset import read_examples, score_examples
from sprig.eval.progress import announce
from sprig.eval.report import prompt_galleries, render_report
from sprig.eval.scenes.controls import CONTROLS, measure_controls
from sprig.eval.scenes.exhibits import failure_galleries, parse_galleries
from sprig.eval.scenes.gates import verdicts
from sprig.eval.scenes.measure import measure_model
from sprig.eval.scenes.prompts import PROMPT_GROUPS
from sprig.eval.sizes import FULL, QUICK
from sprig.files import atomic_file

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

FORMAT, VERSION = "sprig-eval", 1
METRICS, REPORT = "metrics.json", "report.html"


def evaluate(
    model: "SprigModel",
    out: str | Path,
    *,
    quick: bool = False,
    seed: int = 0,
    dataset: str | Path | None = None,
    prompts: Sequence[str] = (),
    name: str = "model",
) -> dict[str, Any]:
    """Write both files to `out` and return the content of metrics.json.

    `dataset` is a folder to report bpd on too, and `prompts` are added to the report's grids.
    """
    out, canvas = Path(out), model.config.canvas
    sizes = QUICK[model.config.kind] if quick else FULL
    if seed < 0:
        raise SprigError(f"the seed must not be negative, and {seed} is")
    possible_tiers(canvas)  # refuses a canvas that holds no scene
    examples = read_examples(Path(dataset), canvas, sizes.scored) if dataset else {}
    _prepare_folder(out)

    announce("Measuring the model")
    measured = measure_model(model, sizes, seed)
    controls = measure_controls(model, sizes, seed)
    metrics = {
        "format": FORMAT,
        "version": VERSION,
        "model": {"name": name, "config": model.config.to_dict()},
        "quick": quick,
        "seed": seed,
        "sizes": asdict(sizes),
        **verdicts(measured.scores),
        "controls": {
            control: {"description": CONTROLS[control], **verdicts(scores, measured_only=True)}
            for control, scores in controls.items()
        },
    }
    failures = failure_galleries(measured)
    if examples:
        announce("Scoring the dataset")
        rows, galleries = score_examples(model, examples)
        metrics["dataset"] = {"path": str(dataset), "bpd": rows}
        failures += galleries

    announce("Drawing the report")
    groups = {"your prompts": prompts, **PROMPT_GROUPS}
    sections = {
        "Unselected samples": prompt_galleries(model, groups, seed),
        "Parses": parse_galleries(measured),
        "Worst failures": failures,
    }
    # JSON has no NaN or infinity, which a broken model's scores can be.
    metrics = json.loads(json.dumps(metrics), parse_constant=lambda _: None)
    with atomic_file(out / METRICS) as numbers, atomic_file(out / REPORT) as page:
        numbers.write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
        page.write_text(render_report(metrics, sections), encoding="utf-8", errors="replace")
    return metrics


def _prepare_folder(out: Path) -> None:
    """Fail now and not after the work. A v0.1 release has a metrics.json of its own to keep."""
    if out.exists() and not out.is_dir():
        raise SprigError(f"{out} is a file, and the output is a folder")
    for file in (out / METRICS, out / REPORT):
        if file.exists():
            with file.open("rb") as handle:
                if f'"{FORMAT}"'.encode() not in handle.read(256):
                    raise SprigError(f"{file} is not from `sprig eval`; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()
