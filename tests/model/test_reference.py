"""The v0.1 model against numbers from the original implementation."""

import numpy as np
import pytest
import torch

from sprig import load_sprig
from sprig.grammar.dense import DenseGrammar
from sprig.grammar.derive import derive
from sprig.kernels.dispatch import use_backend
from sprig.lattice import get_lattice
from sprig.model.precision import network_precision
from sprig.model.v01.release import our_name
from sprig.model.v01.rules import geometry_features
from sprig.model.v01.texels import AtlasEvidence, TexelPrior
from tests import DATA, DEVICE
from tests.model import seeded


def case(name):
    arrays = np.load(DATA / "reference" / f"{name}.npz")
    return {key: torch.from_numpy(array).to(DEVICE) for key, array in arrays.items()}


def their_order(lattice, rects):
    """For each of our leaves, its index in a reference array."""
    index = {tuple(rect): i for i, rect in enumerate(rects.tolist())}
    return [index[tuple(rect)] for rect in lattice.leaf_rects.tolist()]


def close(ours, theirs, tolerance):
    torch.testing.assert_close(ours.double(), theirs.double(), atol=tolerance, rtol=0)


def opened(folder, size):
    expected = case(f"model_{size}")
    captions = seeded.captions(expected["emb_len"].tolist())
    inputs = expected["image"], *(part.to(DEVICE) for part in captions)
    return load_sprig(*seeded.write_release(folder, size), device=DEVICE), inputs, expected


@pytest.mark.parametrize("backend", ["reference", "triton", *["cpu"] * (DEVICE == "cpu")])
@pytest.mark.parametrize(
    ("name", "nats", "counts"), [("tiny", 1e-3, 1e-3), ("soft", 1e-3, 1e-3), ("sharp", 0.05, 2e-2)]
)
def test_inside_cases(name, nats, counts, backend, monkeypatch):
    if backend == "triton":
        pytest.importorskip("triton")
        if DEVICE == "cpu":  # the interpreter takes as long over a wide tile as a narrow one
            monkeypatch.setattr("sprig.kernels.inside.triton.REGIONS_PER_TILE", 256)
    data = case(f"inside_{name}")
    lattice = get_lattice((int(data["canvas"]),) * 2, device=DEVICE)
    order = their_order(lattice, data["leaf_rects"])
    ell, log_u = data["ell"][:, order].requires_grad_(), data["log_u"].requires_grad_()
    children = torch.cat([data["log_v"], data["log_w"]])
    with use_backend(backend):
        stop_logits = data["term_logits"][:, order]
        grammar = DenseGrammar.from_scores(
            lattice, stop_logits, data["cut_logits"], log_u, children
        )
        evidence = AtlasEvidence(TexelPrior(log_u, data["log_pt"]), ell, None)
        log_z = evidence.log_z(grammar)(None)
        log_z.sum().backward()
        inside = grammar.inside(evidence.by_symbol(maximum=True), maximum=True)
        forest = derive(grammar, torch.arange(len(ell), device=DEVICE), None, inside)
    best = forest.log_prior.index_add(0, forest.leaves.tree, evidence.joint(forest.leaves).amax(1))
    close(log_z, data["log_z"], nats)
    close(best, data["viterbi_score"], nats)
    close(ell.grad, data["texel_counts"][:, order], counts)
    close(log_u.grad.sum(2), data["symbol_counts"], counts)


@pytest.mark.parametrize("size", ["small", "main64"])
def test_likelihoods_and_parses(tmp_path, size):
    model, inputs, expected = opened(tmp_path, size)
    close(model.log_marginal(*inputs), expected["log_z"], 0.25)
    for i, tree in enumerate(model.map_parse(*inputs)):
        assert tree.score == pytest.approx(expected["viterbi_score"][i].item(), abs=0.25)
        leaves = sorted([*leaf.rect, leaf.symbol, leaf.texel] for leaf in tree.leaves())
        assert leaves == sorted(expected[f"viterbi_leaves_{i}"].tolist())


def test_intermediates(tmp_path):
    model, (image, emb, emb_len), expected = opened(tmp_path, "small")
    lattice, real = model.lattice, torch.arange(emb.shape[1], device=DEVICE) < emb_len[:, None]
    order = their_order(lattice, expected["leaf_rects"])
    with network_precision(model.device, bf16=False):
        read = model.rules(emb.float(), real)
    grammar, texels = model.condition(emb, emb_len)
    close(geometry_features(lattice, torch.float32), expected["leaf_geometry"][order], 1e-4)
    close(grammar.rules, expected["log_u"], 1e-4)
    stop_logits = model.rules.stop_logits(read.stop_features, lattice)
    close(stop_logits, expected["term_logits"][:, order], 1e-4)
    close(read.cuts, expected["cut_logits"], 1e-4)
    close(read.field, expected["phi"], 1e-4)
    first = torch.nn.functional.interpolate(texels.render(slice(None))[0], 16)[0]
    close(first + model.atlas.bias_grid[0], expected["atlas_first"], 1e-4)
    close(texels.observe(image, None).scores, expected["ell"][:, order], 0.05)


def test_loss_usage_and_gradients(tmp_path):
    model, inputs, expected = opened(tmp_path, "small")
    model.requires_grad_()
    model.tau.fill_(1.5)
    model.eta.fill_(0.5)
    loss, metrics = model.loss(dict(zip(("image", "emb", "emb_len"), inputs, strict=True)))
    loss.backward()
    errors = {}
    for key, theirs in expected.items():
        if key.startswith("train_grad_"):
            ours = model.get_parameter(our_name(key.removeprefix("train_grad_"))).grad
        elif key.startswith("train_"):
            ours = (metrics | {"loss": loss.detach()})[key.removeprefix("train_")]
        else:
            continue
        errors[key] = ((ours - theirs).norm() / theirs.norm()).item()
    assert len(errors) == 20
    assert max(errors.values()) < 0.01, errors
