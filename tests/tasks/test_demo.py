import os
import re
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from sprig.tasks.editing import recaption, redraw
from sprig.tasks.edits.regions import region_rect
from sprig.tasks.parsing import parse
from sprig.tasks.sampling import sample_many
from sprig.tasks.scoring import score
from tests.tasks.helpers import CHROMIUM, blocks

MARKUP = "<b id=injected>a ring"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def server(v01_export, tmp_path_factory):
    script = "from sprig.cli import main; main()"
    command = [sys.executable, "-c", script, "demo", "--model", v01_export]
    environment = os.environ | {"GRADIO_TEMP_DIR": str(tmp_path_factory.mktemp("gradio"))}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


@pytest.fixture
def page(server):
    """Any request that would leave the demo's own address is stopped, and fails the test."""
    url, elsewhere = server[1], []
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.set_default_timeout(90_000)
        page.route(
            lambda address: urlsplit(address).netloc != urlsplit(url).netloc,
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(url)
        yield page
    assert not elsewhere


def test_the_server_listens_on_loopback_only(server):
    sockets = psutil.Process(server[0].pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_sample_upload_parse_and_edit(page, v01, tmp_path):
    result, tree = page.get_by_label("Result"), page.locator("#tree textarea")

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def upload(path):
        with page.expect_file_chooser() as chooser:
            press("Upload")
        chooser.value.set_files(path)

    def expect_shown(parsed):
        expect(tree).to_have_value(str(parsed.tree))
        page.wait_for_function(SHOWS, arg=np.array(parsed.image.convert("RGBA")).ravel().tolist())

    press("Parse")
    expect(result).to_have_value("Error: sample or upload a picture first")
    assert page.evaluate("window.gradio_config.analytics_enabled") is False

    page.get_by_label("Caption").fill("a ring")
    page.get_by_label("Seed").fill("3")
    press("Sample")
    expect_shown(sample_many(v01, "a ring", seed=3)[0])

    (tmp_path / "broken.png").write_text("not a picture")
    upload(tmp_path / "broken.png")
    expect(result).to_have_value(re.compile("Error: broken.png is damaged"))

    deep = np.array(blocks().convert("L")).astype(np.uint16).repeat(2, 0).repeat(2, 1) * 257
    Image.fromarray(deep).save(tmp_path / "deep.png")
    grey = blocks().convert("L")
    upload(tmp_path / "deep.png")
    expect(result).to_have_value(re.compile(f"{score(v01, grey, 'a ring'):.4f} bpd.*from 96×64"))

    page.get_by_label("Caption").fill(MARKUP)
    press("Parse")
    expect(result).to_have_value(re.compile(re.escape(MARKUP)))
    parsed = parse(v01, grey, MARKUP)
    expect_shown(parsed)
    expect(page.locator("#maps img")).to_be_visible()
    assert page.locator("#injected").count() == 0

    page.locator("#picture img").click(position=page.evaluate(PLACE, [28, 12]))
    rect = region_rect(parsed.tree, (28, 12))
    expect(page.get_by_label("Region")).to_have_value(",".join(map(str, rect)))
    press("Redraw region")
    redrawn = redraw(v01, parsed, rect, seed=3)[0]
    expect_shown(redrawn)

    press("Remove object")
    expect(result).to_have_value(re.compile("Error: .* has no notion of objects"))

    page.get_by_label("Caption").fill("a star " * 9)
    press("Keep layout")
    expect(result).to_have_value(re.compile("Kept the layout.*cut at 12 tokens"))
    with pytest.warns(UserWarning):
        expect_shown(recaption(v01, redrawn, "a star " * 9, seed=3)[0])


# Whether the middle of each enlarged pixel has the expected colour.
SHOWS = """expected => {
    const image = document.querySelector("#picture img");
    if (!image?.complete) return false;
    const pen = new OffscreenCanvas(48, 32).getContext("2d");
    pen.imageSmoothingEnabled = false;
    pen.drawImage(image, 0, 0, 48, 32);
    return pen.getImageData(0, 0, 48, 32).data.every((value, i) => value === expected[i]);
}"""

# Where a pixel of the canvas is in the element, which centres the picture.
PLACE = """([x, y]) => {
    const image = document.querySelector("#picture img"), box = image.getBoundingClientRect();
    const scale = Math.min(box.width, box.height * 1.5, image.naturalWidth) / 48;
    return {x: box.width / 2 + (x - 24) * scale, y: box.height / 2 + (y - 16) * scale};
}"""
