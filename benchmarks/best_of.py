"""Does best-of-K help? The strict judge's pass rate for plain samples and for each ranking."""

import argparse

import numpy as np

from benchmarks.markdown import table
from sprig import load_sprig
from sprig.eval.scenes.judge.verdict import find_fault
from sprig.eval.scenes.prompts import CATEGORIES, draw_examples
from sprig.eval.score import share
from sprig.tasks.sampling import RANKINGS, sample_many


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the shipped one")
    parser.add_argument("--k", type=int, default=8)
    parser.add_argument("--prompts", type=int, default=32, help="for each category")
    parser.add_argument(
        "--categories", nargs="+", default=["object", "relation", "containment", "list_4"]
    )
    options = parser.parse_args()
    model = load_sprig(options.model)
    ways = {"plain": {}} | {name: {"best_of": options.k, "ranking": name} for name in RANKINGS}
    passed = {way: [] for way in ways}
    leaves = {way: [] for way in ways}
    for name in options.categories:
        for example in draw_examples(name, options.prompts, canvas=model.config.canvas):
            seed = len(passed["plain"])
            for way, settings in ways.items():
                drawn = sample_many(model, example.request.caption, seed=seed, **settings)[0]
                passed[way].append(find_fault(np.asarray(drawn.image), example.request) is None)
                leaves[way].append(len(drawn.tree.leaves()))
    rows = []
    for way, outcomes in passed.items():
        total = share(outcomes)
        each = np.reshape(outcomes, (len(options.categories), -1)).mean(1)
        overall = "{:.2f} ({:.2f} to {:.2f})".format(total.value, *total.interval)
        rows.append([way, *(f"{x:.2f}" for x in each), overall, f"{np.mean(leaves[way]):.1f}"])
    titles = [CATEGORIES[name].title for name in options.categories]
    print(table(["", *titles, "all (95% interval)", "mean leaves"], rows))


if __name__ == "__main__":
    main()
