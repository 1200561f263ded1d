"""Training binds words to objects, from pictures and captions alone."""

from itertools import product

import numpy as np
import pytest
import torch

from sprig.model.bind import fitting
from sprig.model.build import build_model

# Nothing that the scene generator draws or says.
GLYPHS = {"hook": ("#...", "#...", "#...", "####"), "gate": ("#.#", "###", "#.#", "#.#", "#.#")}
INKS, PAPER = {"teal": (10, 90, 90), "pink": (250, 180, 200)}, (120, 70, 20)
OBJECTS = list(product(INKS, GLYPHS))
SIZES = {"canvas": [16, 32], "slots": 2, "stencils": 2, "patterns": 1, "inks": 2, "palette": 2}
WORDS = {"encoder": "synthetic-32", "emb_dim": 32, "width": 32, "noise_tokens": 0}


def picture(objects):
    image = np.full((16, 32, 3), PAPER, np.uint8)
    for cell, (ink, glyph) in enumerate(objects):
        rows = np.array([list(row) for row in GLYPHS[glyph]]) == "#"
        mask = np.kron(rows, np.ones((2, 2), bool))
        image[3:, 16 * cell + 4 :][: len(mask), : mask.shape[1]][mask] = INKS[ink]
    return torch.from_numpy(image)


def caption(objects):
    return " and ".join(f"a {ink} {glyph}" for ink, glyph in objects)


def swap_costs(model):
    """Nats lost by swapping a caption's two colours, which leaves its bag of words the same."""
    pairs = [(a, b) for a, b in product(OBJECTS, repeat=2) if a[0] != b[0] and a[1] != b[1]]
    swapped = [((b[0], a[1]), (a[0], b[1])) for a, b in pairs]
    images = torch.stack([picture(pair) for pair in pairs])
    with torch.no_grad():
        right, wrong = (
            model.log_marginal(images, *model.encode(list(map(caption, said))))
            for said in (pairs, swapped)
        )
    return right - wrong


@pytest.mark.parametrize("reader", ["votes", "counts"])
def test_training_binds_each_colour_to_its_shape(reader, monkeypatch):
    monkeypatch.setattr(fitting, "TOLERANCE_STEPS", 2)
    torch.manual_seed(0)
    model = build_model({"kind": "bind", "reader": reader, "depth": 1, **SIZES, **WORDS})
    scenes = [*product(OBJECTS), *product(OBJECTS, repeat=2)]
    images = torch.stack([picture(scene) for scene in scenes])
    model.prepare(images)
    assert swap_costs(model).abs().max() < 0.1

    # A caption names its objects from right to left as often as not, so place is no cue.
    said = [caption(scene[:: 1 if row % 2 else -1]) for row, scene in enumerate(scenes)]
    batch = dict(zip(("image", "emb", "emb_len"), (images, *model.encode(said)), strict=True))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(40):
        optimizer.zero_grad()
        model.loss(batch)[0].backward()
        optimizer.step()
    assert swap_costs(model).min() > 3

    assert not model.reads_back
    model.learn_words(images.repeat(10, 1, 1, 1), 10 * said)
    reading = model.read(*model.encode(["a pink hook and a teal gate"]))
    assert sorted(reading.text.split(" + ")) == ["1 × pink hook", "1 × teal gate"]
    assert reading.refusal is None
    assert "Outlines: gate, hook. Colours: pink, teal." in reading.repertoire
    model.learn_words(images, len(said) * ["something"])
    assert model.read(*model.encode(["a pink hook and a teal gate"])) == reading
