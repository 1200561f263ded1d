"""A whole evaluation, written to a folder as metrics.json and report.html."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sprig.errors import SprigError
from sprig.eval.batches import Canvas
from sprig.eval.dataset import DatasetSuite
from sprig.eval.origin import TrainingData
from sprig.eval.progress import announce
from sprig.eval.protocol import FULL, Suite, quick_sizes
from sprig.eval.report import object_galleries, prompt_galleries, render_report
from sprig.files import atomic_file, errors_named, hidden_path, sync

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

FORMAT, VERSION = "sprig-eval", 2
METRICS, REPORT = "metrics.json", "report.html"
_SIGNATURES = {METRICS: f'"format":"{FORMAT}"', REPORT: f'name="generator"content="{FORMAT}"'}
"""What each file has said near its start in every version, less the white space."""


def evaluate(
    model: "SprigModel",
    out: str | Path,
    *,
    quick: bool = False,
    seed: int = 0,
    dataset: str | Path | None = None,
    scenes: bool = False,
    trained_on: TrainingData | None = None,
    prompts: Sequence[str] = (),
    name: str = "model",
) -> dict[str, Any]:
    """Write both files to `out` and return the content of metrics.json.

    The model is measured on `dataset`, or else on what it was `trained_on`, or else on generated
    scenes. `scenes` adds those to other data, and `prompts` are added to the report's samples.
    """
    out, sizes = Path(out), quick_sizes(model) if quick else FULL
    if seed < 0:
        raise SprigError(f"the seed must not be negative, and {seed} is")
    _check_folder(out)
    suites = _choose_suites(model.config.canvas, dataset, scenes, trained_on)

    findings = [suite.run(model, sizes, seed) for suite in suites]
    metrics: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "model": {"name": name, "config": model.config.to_dict()},
        "quick": quick,
        "seed": seed,
        "sizes": asdict(sizes),
        "measured_on": [found.measured_on for found in findings],
        "gates": {},
        "strict": {},
        "controls": {},
    }
    for found in findings:
        metrics |= found.metrics

    announce("Drawing the report")
    asked = prompt_galleries(model, {"your prompts": prompts}, seed) if prompts else []
    sections = {
        "Unselected samples": asked + [shown for found in findings for shown in found.samples],
        "Parses": [shown for found in findings for shown in found.parses],
        "Worst cases": [shown for found in findings for shown in found.worst if shown.figures],
    }
    if objects := object_galleries(model):
        sections = {"Discovered objects": objects} | sections
    # JSON has no NaN or infinity, which a broken model's scores can be.
    metrics = json.loads(json.dumps(metrics), parse_constant=lambda _: None)
    html = render_report(metrics, sections)
    _check_folder(out)
    with atomic_file(out / METRICS) as numbers:
        numbers.write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
        sync(numbers)  # so that a full disk shows before either file is replaced
        with atomic_file(out / REPORT) as page:
            page.write_text(html, encoding="utf-8", errors="replace")
    return metrics


def _choose_suites(
    canvas: Canvas, dataset: str | Path | None, scenes: bool, trained_on: TrainingData | None
) -> list[Suite]:
    suites: list[Suite] = []
    note = ""
    if dataset is None and trained_on is None:
        note = "The model's files do not say what it was trained on; --dataset names its own data"
    elif dataset is None and trained_on and trained_on.path:
        if scenes and not trained_on.folders():
            note = f"The model's own data, {trained_on.path}, is no longer there"
        else:
            dataset = trained_on.folder()
    if dataset is not None:
        suites.append(on_dataset := DatasetSuite(dataset, canvas, trained_on))
        if not (scenes or on_dataset.holds_scenes):
            return suites
    from sprig.eval.scenes.suite import SceneSuite

    return [*suites, SceneSuite(canvas, note)]


def _check_folder(out: Path) -> None:
    """Refuse before the work. A v0.1 release, for one, has a metrics.json of its own to keep."""
    if out.exists() and not out.is_dir():
        raise SprigError(f"{out} is a file, and the output is a folder")
    for name, signature in _SIGNATURES.items():
        if (file := out / name).exists():
            with file.open("rb") as handle:
                if signature.encode() not in b"".join(handle.read(256).split()):
                    raise SprigError(f"{file} is not from `sprig eval`; choose another --out")
    trial = hidden_path(out)
    with errors_named(out, trial):
        trial.touch()
        trial.unlink()
