"""Time everything, beside the plain baseline, on a CUDA GPU if there is one."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks import markdown, report
from benchmarks.results import Results, earlier, run_section, save
from benchmarks.sections import SECTIONS
from benchmarks.targets import targets
from benchmarks.timing import DEVICE, machine
from sprig.process import tune_process


def headline(results: Results, measured_on: dict[str, str]) -> str:
    described = ", ".join(f"{key} {value}" for key, value in measured_on.items())
    return f"{targets(results, 'gpu' in measured_on)}\n\nMeasured with: {described}."


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument(
        "--out", type=Path, default=Path("runs/bench"), help="for JSON and the plot"
    )
    parser.add_argument("--docs", action="store_true", help="also refresh docs/performance.md")
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown section {', '.join(unknown)}: choose from {', '.join(SECTIONS)}")

    tune_process()  # for the processes that run the sections
    folder = markdown.PAGE.parent / "performance" if options.docs else options.out
    path, chosen = folder / f"{DEVICE.type}.json", options.sections or SECTIONS
    here = machine()
    kept = earlier(path, here)
    for section in chosen:
        kept[section] = run_section(section)
        save(path, here, kept)
    if "scale" in chosen:
        report.plot_scale(kept["scale"], folder / f"{DEVICE.type}-scale.png")
    new = {section: kept[section] for section in chosen}
    for name, block in (report.tables(new) | {"headline": headline(new, here)}).items():
        print(f"\n{name}\n\n{block}")
    print(f"\nTimes are medians for one item, ± half their range. Every repeat is in {path}.")
    if options.docs:
        markdown.fill(markdown.PAGE, {DEVICE.type: headline(kept, here)})


if __name__ == "__main__":
    main()
