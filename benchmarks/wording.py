"""Scores a model on model-written prompts in six kinds of wording, and on ones to refuse.

A sample counts only if its prompt is not refused and it shows exactly what was asked.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from benchmarks.markdown import table
from sprig import load_sprig
from sprig.data.scenes.paraphrase.frames import HELD_OUT, digests_of
from sprig.data.scenes.vocab import Record
from sprig.eval.batches import sample_rows
from sprig.eval.scenes.judge.verdict import find_fault
from sprig.eval.scenes.prompts import Request
from sprig.model.sprig import SprigModel
from sprig.tasks.reading import read

PROMPTS = Path(__file__).with_name("prompts")


def prompt_set(name: str) -> list[Record]:
    """The records of "dev" or "test", or with "-undrawable" after either, of those to refuse."""
    lines = (PROMPTS / f"{name}.jsonl").read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in lines if line]


def frame_digests() -> list[str]:
    """Of every prompt set: what training must keep out."""
    sets = (prompt_set(path.stem) for path in PROMPTS.glob("*.jsonl"))
    return digests_of(record["prompt"] for records in sets for record in records)


def request_of(record: Record) -> Request:
    objects = [{key: value for key, value in obj.items() if value} for obj in record["objects"]]
    return Request(record["prompt"], objects, record["background"], record["relation"])


def refusal(model: SprigModel, prompt: str) -> str | None:
    reading = read(model, prompt)
    return reading and reading.refusal


def faults(model: SprigModel, records: list[Record], n: int, seed: int) -> list[list[str | None]]:
    """For each prompt, why each of its n samples fails; None for one that passes."""
    images = sample_rows(model, [record["prompt"] for record in records], n, seed)
    return [
        ["refused"] * n
        if refusal(model, record["prompt"])
        else [find_fault(image, request_of(record)) for image in row]
        for record, row in zip(records, images, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the shipped one")
    parser.add_argument("--set", choices=["dev", "test"], default="dev")
    parser.add_argument("--samples", type=int, default=4, help="for each prompt, each scored alone")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--hold-out", action="store_true", help="only write the frames' digests for training"
    )
    options = parser.parse_args()
    if options.hold_out:
        HELD_OUT.write_text(json.dumps(frame_digests()) + "\n", encoding="utf-8")
        return
    model, records = load_sprig(options.model), prompt_set(options.set)
    found = faults(model, records, options.samples, options.seed)
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for record, own in zip(records, found, strict=True):
        outcomes[f"{record['kind']}: as asked"] += [fault is None for fault in own]
    outcomes["all of these: refused"] = [own[0] == "refused" for own in found]
    for record in prompt_set(f"{options.set}-undrawable"):
        refused = refusal(model, record["prompt"]) is not None
        outcomes[f"undrawable {record['cause']}: refused"].append(refused)
    rows = [
        [name, f"{sum(own)} of {len(own)}", f"{sum(own) / len(own):.3f}"]
        for name, own in outcomes.items()
    ]
    print(table(["Prompts", "Count", "Share"], rows))


if __name__ == "__main__":
    main()
