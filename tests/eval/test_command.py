import json
import math
from dataclasses import replace
from html.parser import HTMLParser

import pytest
import torch
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from sprig import load_sprig
from sprig.cli import build_app
from sprig.data.store.manifest import Format
from sprig.data.store.writer import Plan, write_dataset
from sprig.errors import SprigError
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.gates import PARTS, PUBLISHED_GATES, STRICT_GATES, verdicts
from sprig.eval.scenes.measure import measure_model
from sprig.eval.scorecard import scorecard
from sprig.eval.suite import evaluate
from sprig.model.build import build_model
from sprig.model.export import export_model
from tests.eval.conftest import TINY
from tests.tasks.helpers import CHROMIUM

PATHS = {"model": "model", "dataset": "data", "out": "out"}
MARKUP = '<script>alert("x")</script><img src=x> & [bold]{{ 7*7 }}'


def tiny_model(canvas):
    torch.manual_seed(1)
    tables = {"symbols": 8, "rank": 4, "texels": 4, "width": 16, "heads": 2}
    networks = {"atlas_width": 16, "blocks": 1, "encoder": "synthetic-16", "emb_dim": 16}
    return build_model({"kind": "v0.1", "canvas": canvas, **tables, **networks}).eval()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def write_scenes(folder, canvas=(64, 64)):
    scenes = first_scenes("parse_eval", 4, canvas)
    plan = Plan(4, lambda i: (scenes[i].image, scenes[i].record | {"caption": MARKUP}))
    write_dataset(
        folder, {"val": plan}, Format(canvas=canvas, encoder="synthetic-8", emb_dim=8), {}
    )
    return scenes


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`sprig eval` has run on an untrained model, with markup in a dataset and in a prompt."""
    folder = tmp_path_factory.mktemp("eval")
    export_model(tiny_model(64), folder / "model")
    write_scenes(folder / "data")
    paths = [f"--{key}={folder / name}" for key, name in PATHS.items()]
    arguments = ["eval", "--quick", *paths, "--prompt", MARKUP]
    result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert result.exit_code == 0
    assert "list_5" in result.stdout
    assert "Control:" in result.stderr
    return folder


@pytest.fixture(scope="module")
def metrics(folder):
    return json.loads((folder / "out/metrics.json").read_text())


def test_every_gate_has_a_value_a_threshold_an_interval_and_a_status(metrics):
    assert metrics["version"] == 2
    assert metrics["gates"].keys() == PUBLISHED_GATES.keys()
    assert metrics["strict"].keys() == STRICT_GATES.keys()
    assert all("published" in gate for gate in metrics["gates"].values())
    for name, gate in (metrics["gates"] | metrics["strict"]).items():
        assert (gate["status"] == "SKIPPED") == (gate["threshold"] is None)
        assert gate["status"] != "SKIPPED" or gate["reason"]
        if name != "size_attribute":
            assert gate["interval"][0] <= gate["value"] <= gate["interval"][1]


def test_an_untrained_v01_model_passes_no_strict_gate(metrics):
    for strict in (metrics["strict"], metrics["controls"]["untrained"]["strict"]):
        assert [gate["status"] for gate in strict.values()] == ["FAIL"] * len(STRICT_GATES)


def test_a_model_worse_than_uniform_pixels_passes_no_gate(metrics):
    assert metrics["strict"]["bpd"]["value"] > 8
    health = metrics["gates"]["effective_symbols"]
    assert health["value"] > health["threshold"]
    assert "uniform" in health["reason"]
    for judged in (metrics, metrics["controls"]["untrained"]):
        assert "PASS" not in {g["status"] for g in (judged["gates"] | judged["strict"]).values()}


@pytest.mark.parametrize("seed, prepared", [(0, False), (1, True), (2, True)])
def test_an_untrained_bind64_passes_no_strict_gate_and_no_gate_on_cuts(seed, prepared):
    shipped = load_sprig()
    torch.manual_seed(seed)
    model = build_model(shipped.config.to_dict()).eval()
    if prepared:  # with the best texels there are, which `prepare` takes 20 s to come near
        for texels in ("ground", "figures"):
            model.get_submodule(texels).load_state_dict(shipped.get_submodule(texels).state_dict())
    judged = verdicts(measure_model(model, replace(TINY, prompts=2, parsed=12), seed).scores)
    assert {gate["status"] for gate in judged["strict"].values()} == {"FAIL"}
    assert judged["gates"]["visible_cut_f1"]["status"] == "FAIL"
    assert (judged["strict"]["bpd"]["value"] < 0.15) == prepared


def test_the_shipped_model_passes_the_gates_that_need_captions():
    judged = verdicts(measure_model(load_sprig(), replace(TINY, prompts=1, parsed=12), 0).scores)
    statuses = [
        judged[part][name]["status"]
        for part, gates in PARTS.items()
        for name, gate in gates.items()
        if gate.needs_captions
    ]
    assert statuses == ["PASS"] * 4


def test_real_scenes_pass_every_strict_gate_and_the_fixed_grid_none(metrics):
    controls = metrics["controls"]
    assert {gate["value"] for gate in controls["real_scenes"]["strict"].values()} == {1}
    assert {gate["value"] for gate in controls["prompt_ignored"]["strict"].values()} == {0}
    assert controls["fixed_grid"]["strict"]["f1_with_visible_cut"]["status"] == "FAIL"


def test_bpd_is_the_models_own_likelihood(metrics):
    model = tiny_model(64)

    def bpd(scenes, caption=None):
        images = torch.stack([torch.from_numpy(scene.image) for scene in scenes])
        captions = [scene.caption if caption is None else caption for scene in scenes]
        with torch.no_grad():
            nats = model.log_marginal(images, *model.encode(captions))
        return -nats.mean().item() / (64 * 64 * 3 * math.log(2))

    test = first_scenes("test", TINY.scored, (64, 64))
    stored = first_scenes("parse_eval", 4, (64, 64))
    rows = metrics["dataset"]["bpd"]
    assert metrics["strict"]["bpd"]["value"] == pytest.approx(bpd([s for s in test if s.tier]))
    gain = metrics["gates"]["caption_gain"]["value"]
    assert gain == pytest.approx(bpd(test, "") - bpd(test), abs=1e-5)
    assert rows["val"]["value"] == pytest.approx(bpd(stored, MARKUP))
    assert rows["val_tiers_1_up"]["value"] == pytest.approx(bpd(stored[1:], MARKUP))


def test_the_report_stands_alone_and_markup_stays_text(folder):
    page = Page(folder / "out/report.html")
    assert page.texts.count(MARKUP) == 1 + 4
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a"}
    sources = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(sources) > 32 * 4
    assert all(source.startswith("data:image/png;base64,") for source in sources)


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_a_browser_shows_the_whole_report(folder):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.goto((folder / "out/report.html").as_uri())
        assert page.inner_text("body").count(MARKUP) == 1 + 4
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        clipped = "tables => tables.map(table => table.scrollWidth > table.clientWidth)"
        assert page.locator(".wide").evaluate_all(clipped) == [False] * 3


def test_a_second_run_gives_the_same_numbers(folder, metrics):
    again = evaluate(tiny_model(64), folder / "out2", quick=True)
    assert all(again[part] == metrics[part] for part in ("gates", "strict", "controls"))


def test_what_a_small_canvas_cannot_hold_is_skipped(tmp_path):
    metrics = evaluate(tiny_model(16), tmp_path, quick=True)
    strict, (measured_on,) = metrics["strict"], metrics["measured_on"]
    assert "generated scenes" in measured_on
    assert "do not say what it was trained on" in measured_on
    skipped = {name for name, gate in strict.items() if gate["status"] == "SKIPPED"}
    assert {"relation", "containment", "list_3", "bpd"} <= skipped
    assert "object" not in skipped


def test_refusals_come_before_any_work(tmp_path):
    model, published = tiny_model(16), tmp_path / "metrics.json"
    published.write_text('{"bpd": 2.66}')
    write_scenes(tmp_path / "data", (32, 32))
    with pytest.raises(SprigError, match="not from `sprig eval`"):
        evaluate(model, tmp_path)
    with pytest.raises(SprigError, match="is a file"):
        evaluate(model, published)
    with pytest.raises(SprigError, match="32×32 images"):
        evaluate(model, tmp_path / "out", dataset=tmp_path / "data")
    assert published.read_text() == '{"bpd": 2.66}'
    assert not (tmp_path / "out").exists()


def test_scorecard_gives_the_commands_numbers(metrics, tmp_path):
    values = scorecard(tiny_model(64), TINY.prompts, TINY.scored, failures=tmp_path / "f.png")
    assert values.keys() >= STRICT_GATES.keys() - {"bpd_against_webp"}
    assert values["bpd"] == pytest.approx(metrics["strict"]["bpd"]["value"])
    assert (tmp_path / "f.png").exists()
