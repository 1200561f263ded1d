"""Prints its tasks, then the seconds an item for each one that it reads, a line of JSON each.

The section `release` runs it as a script under two checkouts, so it uses only what both have.
"""

import json
import sys
from dataclasses import replace

import torch

from benchmarks.timing import Work, measure
from benchmarks.workloads import new_model, operation, scene_batch, warm_up
from sprig import load_sprig
from sprig.model.build import build_model


def emission(path: str, count: int) -> Work:
    """Of trained weights, whose atlas is already rendered."""
    settings, state = torch.load(path)
    model = build_model(settings).requires_grad_(False)
    model.load_state_dict(state)
    batch = scene_batch(model, count)
    texels = model.condition(batch["emb"], batch["emb_len"])[1]
    rendered = texels.render(slice(None))
    # The release prunes nothing, and its `observe` also takes η.
    texels = replace(getattr(texels, "pruned", texels), render=lambda _: rendered)
    more = [model.eta] * (texels.observe.__code__.co_argcount - 3)
    return lambda: texels.observe(batch["image"], None, *more)


def main(trained: str) -> None:
    warm_up()
    main64, shipped = new_model("main64"), load_sprig()
    jobs = {
        f"`main64`: {name}": (count, operation(name, main64, scene_batch(main64, count)))
        for name, count in [("step", 4), ("log_marginal", 4), ("map_parse", 4), ("sample", 64)]
    }
    jobs["Emission with trained weights"] = 16, emission(trained, 16)
    for count in (32, 1):
        work = operation("log_marginal", shipped, scene_batch(shipped, count))
        jobs[f"Shipped model: a score, {count} at once"] = count, work
    large = new_model("main64", canvas=256)
    jobs["Training step at 256×256"] = 1, operation("step", large, scene_batch(large, 1))
    for _, work in list(jobs.values())[:-1]:
        work()  # so that no kernel is compiled later
    print(json.dumps(list(jobs)), flush=True)
    for task in map(json.loads, sys.stdin):
        print(measure("", task, *jobs[task]).each, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
