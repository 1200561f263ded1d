"""What the binding model fits from images, and the noise that it trains under."""

from itertools import product

import numpy as np
import pytest
import torch

from sprig.model.bind.caption_noise import with_noise_tokens
from sprig.model.bind.model import FIRST_FIGURE
from sprig.model.bind.reader import count_boundaries
from sprig.model.build import build_model

# Nothing that the scene generator draws.
GLYPHS = [
    np.array([list(row) for row in rows]) == "#"
    for rows in (("#...", "#...", "#...", "####"), ("#.#", "###", "#.#", "#.#", "#.#"))
]
INKS, PAPER = [(10, 90, 90), (250, 180, 200)], (120, 70, 20)
CAPTION = torch.ones(1, 1, 4), torch.tensor([1])


def glyph_image(glyph, ink, y, x):
    image = np.full((32, 32, 3), PAPER, np.uint8)
    mask = np.kron(GLYPHS[glyph], np.ones((2, 2), bool))
    image[8 + y :, 16 + x :][: len(mask), : mask.shape[1]][mask] = INKS[ink]
    return torch.from_numpy(image)


def test_new_shapes_and_inks_are_found_and_combine():
    torch.manual_seed(0)
    sizes = {"canvas": 32, "emb_dim": 4, "slots": 1, "stencils": 2, "patterns": 1, "inks": 2}
    model = build_model({"kind": "bind", **sizes})
    pairs, places = [(0, 0), (1, 0), (0, 1), (1, 1)], list(product(range(2, 5), repeat=2))
    images = torch.stack([glyph_image(*pair, *place) for pair in pairs for place in places])
    model.prepare(images[: 3 * len(places)])  # the last pair is never shown

    trees = model.map_parse(images, *CAPTION)
    texels = torch.tensor([max(leaf.texel for leaf in tree.leaves()) for tree in trees])
    by_pair = (texels - FIRST_FIGURE).view(2, 2, -1)
    assert sorted(by_pair[..., 0].flatten().tolist()) == [0, 1, 2, 3]
    stencil, ink = by_pair // 2, by_pair % 2
    assert (stencil == stencil[:1, :, :1]).all()
    assert (ink == ink[:, :1, :1]).all()


def test_a_token_falls_in_the_slot_that_counts_the_boundaries_before_it():
    opens = [0.2, 0.9, 0.5, 0.1]
    expected = torch.zeros(4, 3)
    for pattern in product((0, 1), repeat=4):
        chance = np.prod([p if bit else 1 - p for p, bit in zip(opens, pattern, strict=True)])
        for token, count in enumerate(np.cumsum(pattern)):
            if count < 3:
                expected[token, count] += chance
    found = count_boundaries(torch.tensor(opens).view(1, 4, 1), 3)
    torch.testing.assert_close(found[0], expected)


def test_noise_tokens_leave_about_half_of_the_captions_as_they_are():
    torch.manual_seed(0)
    emb, emb_len = torch.randn(400, 6, 8), torch.randint(1, 7, (400,))
    noisy, longer = with_noise_tokens(emb, emb_len, 3)
    assert sorted(set((longer - emb_len).tolist())) == list(range(7))
    same = [
        new == old and torch.equal(after[:old], before[:old])
        for before, after, old, new in zip(emb, noisy, emb_len, longer, strict=True)
    ]
    assert np.mean(same) == pytest.approx(0.5, abs=0.08)


def test_only_the_loss_is_noisy():
    torch.manual_seed(0)
    model = build_model({"kind": "bind", "canvas": 32, "emb_dim": 4, "slots": 1})
    batch = {
        "image": glyph_image(0, 0, 2, 2).repeat(8, 1, 1, 1),
        "emb": torch.randn(8, 3, 4),
        "emb_len": torch.full((8,), 3),
    }
    assert torch.equal(model.log_marginal(**batch), model.log_marginal(**batch))
    assert model.loss(batch)[0] != model.loss(batch)[0]
