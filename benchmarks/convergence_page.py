"""The tables and pictures that the convergence runs give docs/training.md."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from benchmarks import markdown
from sprig import load_sprig
from sprig.eval.batches import parse_images, unzip
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.gates import PUBLISHED_GATES
from sprig.train.records import read_scalars
from sprig.viz.grid import image_grid
from sprig.viz.overlay import parse_overlay

Results = Mapping[str, Mapping[str, float]]
PAGE = markdown.PAGE.with_name("training.md")
FOLDER = PAGE.with_suffix("")
PUBLISHED_BPD = PUBLISHED_GATES["bpd_against_baseline"].published
ON_SCENES = "mini64", "mini64_objects"
STAGES = {
    "mini64": "`mini64`",
    "mini64_objects": "then `mini64_objects`",
    "clevr": "then `mini64_clevr`",
    "clevr-no-replay": "or with `data.replay=0`",
}
CHANGES = {
    "short": "none",
    "no-eta": "no η controller",
    "no-resurrection": "no resurrection",
    "no-priming": "no priming",
    "no-colours": "full steps in the colours",
    "specified-eta": "η's band and limit as specified",
}
PROMPTS = "a red circle on a white background", "a large yellow circle inside a blue frame"
SHOWN = 8


def curve(run_dir: Path, key: str) -> dict[int, float]:
    return {row["step"]: row[key] for row in read_scalars(run_dir) if key in row}


def last(run_dir: Path, key: str) -> float:
    return [*curve(run_dir, key).values()][-1]


def minutes(run_dir: Path) -> float:
    rates = curve(run_dir, "speed/steps_per_s")
    spans = zip([0, *rates], rates, strict=False)
    return sum((end - start) / rates[end] for start, end in spans) / 60


def health(run_dir: Path) -> list[str]:
    """The highest η, the last share of texels alive, and the alarms that stand at the end."""
    row = {key: value for row in read_scalars(run_dir) for key, value in row.items()}
    alarms = [f"`{key[7:]}`" for key, rings in row.items() if key.startswith("alarms/") and rings]
    eta = max(curve(run_dir, "schedule/eta").values(), default=0)
    return [f"{eta:.2f}", f"{row['health/alive_texels']:.0%}", ", ".join(alarms) or "none"]


def tables(out: Path, results: Results) -> dict[str, str]:
    def clevr(name: str) -> str:
        first, *_, final = curve(out / name, "val/bpd").values()
        return f"{first:.2f} → {final:.2f} ({final / first - 1:+.0%})".replace("-", "−")

    monitors = "Highest η", "Texels alive", "Alarms at the end"
    stages = [
        [
            title,
            f"{max(curve(out / name, 'val/bpd')):,}",
            f"{minutes(out / name):.0f}",
            f"{results[name]['bpd']:.2f}",
            "" if name in ON_SCENES else clevr(name),
            *health(out / name),
        ]
        for name, title in STAGES.items()
    ]
    ablations = [
        [title, f"{results[name]['bpd']:.2f}", *health(out / name)]
        for name, title in CHANGES.items()
    ]
    card = [
        [
            gate.title.split(", 0.15")[0].split(", a quarter")[0],
            f"{gate.published:g}",
            *(f"{results[name][f'card/{key}']:.2f}" for name in ON_SCENES),
        ]
        for key, gate in PUBLISHED_GATES.items()
    ]
    return {
        "stages": markdown.table(
            ["Run", "Steps", "Minutes", "Scenes, bpd", "CLEVR, bpd", *monitors], stages
        ),
        "ablations": markdown.table(["Change", "bpd", *monitors], ablations),
        "card": markdown.table(["", "Published", *(f"`{name}`" for name in ON_SCENES)], card),
    }


def plot_curves(run_dir: Path, path: Path) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = (
        ("val/bpd", "Validation bpd, all tiers", PUBLISHED_BPD, "published, tiers ≥ 1"),
        ("train/node_entropy", "Node entropy of a batch", 0.1, "alarm"),
        ("health/alive_texels", "Share of texels alive", 0.25, "alarm"),
    )
    for axes, (key, title, level, label) in zip(figure.subplots(1, 3), panels, strict=True):
        points = {step: value for step, value in curve(run_dir, key).items() if step}
        axes.plot(*zip(*points.items(), strict=True), marker="o" if key == "val/bpd" else "")
        axes.axhline(level, linestyle=":", color="grey", label=label)
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def samples_and_parses(out: Path) -> Image.Image:
    tiles, labels = [], []
    for name in ON_SCENES:
        model = load_sprig(out / name)
        drawn = model.sample(*model.encode(PROMPTS), n=SHOWN)[0]
        scenes = first_scenes("parse_eval", SHOWN, model.config.canvas)
        trees = parse_images(model, *unzip(scenes))
        tiles += [image.repeat_interleave(2, 0).repeat_interleave(2, 1) for image in drawn]
        tiles += [parse_overlay(s.image, tree, 2) for s, tree in zip(scenes, trees, strict=True)]
        labels += [f"{name}: {text}" for text in (*PROMPTS, "parses of held-out scenes")]
    return image_grid(tiles, SHOWN, labels)


def write(out: Path, results: Results) -> None:
    FOLDER.mkdir(exist_ok=True)
    plot_curves(out / "mini64", FOLDER / "curves.png")
    samples_and_parses(out).save(FOLDER / "samples.png", optimize=True)
    markdown.fill(PAGE, tables(out, results))
