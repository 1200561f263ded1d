"""The demo in a real browser, with the shipped model, at a desktop's width and a phone's."""

import base64
import http.client
import io
import re
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from sprig import SprigError, load_sprig
from sprig.demo.actions import Actions
from sprig.demo.examples import SCENES, example_prompts
from sprig.demo.server import MAX_UPLOAD, listen
from sprig.eval.scenes.judge.verdict import read_scene
from sprig.tasks.sampling import sample_many
from sprig.tasks.scoring import score
from tests.tasks.helpers import CHROMIUM, blocks

PAIR = "a large red circle to the left of a large blue square"
MARKUP = "<b id=injected>"
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")


@contextmanager
def serving(model, examples=()):
    with listen(Actions(model, "a test", examples), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def shipped():
    return load_sprig()


@pytest.fixture(scope="module")
def server(shipped):
    with serving(shipped, example_prompts(shipped, None)) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


class Visit:
    def __init__(self, page):
        self.page = page

    def settle(self):
        expect(self.page.locator("body")).to_have_attribute("aria-busy", "false")
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.width

    @property
    def width(self):
        return self.page.viewport_size["width"]

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()
        self.settle()

    def say(self, label, words):
        self.page.get_by_label(label, exact=True).fill(words)
        self.page.keyboard.press("Enter")
        self.settle()

    def upload(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.page.locator("[data-upload]:visible").click()
        chooser.value.set_files(path)
        expect(self.page.locator("section:visible")).to_contain_text(path.name)
        self.settle()

    def save(self, form, folder):
        with self.page.expect_download() as download:
            self.press(f"Save as {form}")
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path

    def click_at(self, x, y):
        canvas = self.page.locator("#canvas")
        scale = canvas.bounding_box()["width"] / self.picture().width
        canvas.click(position={"x": (x + 0.5) * scale, "y": (y + 0.5) * scale})
        self.settle()

    def picture(self, selector=".picture:visible"):
        url = self.page.locator(selector).first.get_attribute("src")
        return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")

    def judged(self):
        """The judge's objects: the middle of each, by its colour and shape."""
        return {
            "{color} {shape}".format(**each.attributes): [
                (side.start + side.stop) // 2 for side in each.box[::-1]
            ]
            for each in read_scene(np.asarray(self.picture())).objects
        }

    def shown_box(self, selector):
        """In the canvas's pixels."""
        stage, box = (self.page.locator(s).first.bounding_box() for s in ("#found", selector))
        x, y = box["x"] - stage["x"], box["y"] - stage["y"]
        edges = x, y, x + box["width"], y + box["height"]
        return [round(64 * edge / stage["width"]) for edge in edges]


@contextmanager
def visiting(browser, url, screen):
    """A script's error, or a request that would leave the demo's own address, fails the test."""
    with closing(browser.new_context(**SCREENS[screen])) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.route(
            lambda address: urlsplit(address).netloc != urlsplit(url).netloc,
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        page.add_init_script("let draws = 0; Math.random = () => ++draws / 1024")
        page.goto(url)
        expect(page.locator("article img")).to_have_count(8)
        yield Visit(page)
        assert page.locator("#injected").count() == 0
    assert not faults


@pytest.fixture(params=SCREENS)
def visit(request, browser, server):
    with visiting(browser, server.url, request.param) as visit:
        yield visit


def test_draw(visit, shipped):
    page, newest = visit.page, visit.page.locator("article").first
    visit.press(SCENES[2])
    seed = int(re.search(r"seed (\d+)", newest.inner_text())[1])
    expected = sample_many(shipped, SCENES[2], 8, seed)[0].image
    assert visit.picture("article img") == expected
    visit.press("Draw")
    assert visit.picture("article img") != expected

    visit.say("Prompt", "x" * 100_001)
    expect(page.get_by_role("alert")).to_contain_text("Nothing was drawn")
    visit.say("Prompt", f"a red circle {MARKUP}")
    expect(page.locator("section:visible")).to_contain_text(MARKUP)
    count, first = page.locator("article").count(), visit.picture("article img")
    page.reload()
    expect(page.locator("article")).to_have_count(count)
    assert visit.picture("article img") == first


def test_it_says_how_it_read_and_offers_to_draw_what_it_refused(visit):
    page, newest = visit.page, visit.page.locator("article").first
    visit.say("Prompt", "six red circles")
    expect(page.get_by_role("alert")).to_contain_text("asks for more than 5 objects")
    expect(page.get_by_role("alert")).to_contain_text("triangle")
    expect(page.locator("article")).to_have_count(1)
    visit.press("Draw it anyway")
    expect(newest).to_contain_text("six red circles")
    visit.say("Prompt", "a crimson dot, please")
    expect(newest).to_contain_text("Read as 1 × red circle")

    visit.press("Change it", "link")
    visit.say("Words", "a brown square")
    expect(page.get_by_role("alert")).to_contain_text("asks for a colour")
    visit.press("Draw it anyway")
    expect(page.get_by_role("status").first).to_contain_text(re.compile("Read as .*square"))
    assert len(visit.judged()) == 2


def test_a_saved_sample_is_understood_again(visit, shipped, tmp_path):
    page = visit.page
    visit.say("Prompt", PAIR)
    sample = visit.picture("article img")
    files = [visit.save(form, tmp_path) for form in ("PNG", "Large PNG", "JPEG")]
    assert [Image.open(file).format for file in files] == ["PNG", "PNG", "JPEG"]
    visit.press("Understand", "link")
    for file in files:
        visit.upload(file)
        assert np.abs(np.array(visit.picture()) - np.array(sample, int)).max() <= (
            2 if file.suffix == ".jpg" else 0
        )
        expect(page.locator("#object-count")).to_have_text("It found 2 objects")
        expect(page.locator("#sizes")).to_contain_text(f"{score(shipped, visit.picture()):.3f}")
    expect(page.locator("#sizes")).to_contain_text("WebP")

    middles = visit.judged().values()
    page.locator("#objects li").first.click()
    x0, y0, x1, y1 = visit.shown_box(".light")
    assert sum(x0 < x < x1 and y0 < y < y1 for x, y in middles) == 1 and x1 - x0 <= 13
    page.locator("#tree summary").first.hover()
    assert visit.shown_box(".light") == [0, 0, 64, 64]
    page.locator("#tree b").first.hover()
    x0, y0, x1, y1 = visit.shown_box(".light")
    assert sum(x0 < x < x1 and y0 < y < y1 for x, y in middles) == 1
    expect(page.locator("#found")).to_be_in_viewport()


def test_it_says_when_it_finds_nothing_and_does_not_erase_that(visit, tmp_path):
    page, noise = visit.page, np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
    Image.fromarray(noise).save(photo := tmp_path / f"{MARKUP}.jpg")
    (broken := tmp_path / "broken.png").write_text("not a picture")
    visit.press("Understand", "link")
    visit.upload(broken)
    expect(page.get_by_role("alert")).to_contain_text("not opened: broken.png is damaged")
    visit.upload(photo)
    expect(page.locator("#object-count")).to_have_text("It found no objects")
    expect(page.locator("#source")).to_contain_text("resized from 120×90 to 64×64")
    before = visit.picture()
    visit.press("Change it", "link")
    visit.click_at(30, 30)
    visit.say("Words", "a green star")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    assert visit.picture() == before


def test_change(visit, tmp_path):
    page = visit.page
    visit.say("Prompt", PAIR)
    visit.press("Change it", "link")
    start = visit.judged()
    visit.click_at(*start["blue square"])
    visit.say("Words", "a green star")
    assert visit.judged().keys() == {"red circle", "green star"}
    expect(page.get_by_role("status")).to_contain_text("Replaced")
    visit.click_at(*start["red circle"])
    visit.press("Remove")
    assert visit.judged().keys() == {"green star"}
    visit.click_at(*visit.judged()["green star"])
    visit.press("Move")
    visit.click_at(*start["red circle"])
    assert visit.judged()["green star"] == pytest.approx(start["red circle"], abs=6)
    moved = visit.picture()
    visit.click_at(*start["blue square"])
    visit.say("Words", "a large purple ring")
    assert visit.judged()["purple ring"] == pytest.approx(start["blue square"], abs=6)
    added = visit.picture()

    visit.say("Words", "")  # a stray Enter, here and in the prompt, and then a reload
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    visit.press("Draw", "link")
    visit.say("Prompt", PAIR)
    visit.press("Change", "link")
    page.reload()
    expect(page.locator("#canvas .box")).to_have_count(2)
    assert visit.picture() == added == Image.open(visit.save("PNG", tmp_path)).convert("RGB")
    visit.press("Undo")
    assert visit.picture() == moved
    visit.press("Redo")
    assert visit.picture() == added


def test_a_model_without_objects_redraws_a_region(browser, v01, tmp_path):
    blocks().save(tmp_path / "a.png")
    with serving(v01) as server, visiting(browser, server.url, "desktop") as visit:
        visit.press("Understand", "link")
        visit.upload(tmp_path / "a.png")
        visit.press("Change it", "link")
        visit.click_at(44, 28)
        visit.say("Words", "a ring")
        changed = (np.array(visit.picture()) != np.array(blocks())).any(2)
        assert changed[28, 44] and not changed[:16].any() and not changed[:, :32].any()

        server.RequestHandlerClass = lambda *_: None  # as if it had been stopped
        visit.click_at(4, 4)
        visit.press("Redraw")
        expect(visit.page.get_by_role("alert")).to_contain_text("the server did not answer")


@pytest.mark.parametrize(
    ("request_line", "headers", "body", "status"),
    [
        ("GET /", {"Host": "elsewhere.example"}, None, 403),
        ("POST /api/about", {"Origin": "http://elsewhere.example"}, "{}", 403),
        ("GET /../server.py", {}, None, 404),
        ("POST /api/_image", {}, "{}", 400),
        ("POST /api/draw", {}, '{"prompt": 3}', 400),
        ("POST /api/understand", {}, '{"picture": "AAAA"}', 400),
        ("POST /api/upload/a.png", {"Content-Length": MAX_UPLOAD + 1}, None, 400),
    ],
)
def test_bad_requests_are_refused(server, request_line, headers, body, status):
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        connection.request(*request_line.split(), body, headers)
        assert connection.getresponse().status == status


def test_a_port_in_use_is_named(server):
    with pytest.raises(SprigError, match=f"port {server.server_port} is in use"):
        listen(server.actions, server.server_port)


def test_the_command_listens_on_loopback_only(v01_export):
    script = "from sprig.cli import main; main()"
    command = [sys.executable, "-c", script, "demo", "--model", v01_export]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = urlsplit(re.search(r"http://\S+", process.stdout.readline())[0]).port
            sockets = psutil.Process(process.pid).net_connections()
            assert [tuple(each.laddr) for each in sockets] == [("127.0.0.1", port)]
        finally:
            process.kill()
