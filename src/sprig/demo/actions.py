"""What the demo's buttons do. Each takes the visitor's state, and gives what to show next."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from PIL import Image, ImageDraw

from sprig.data.images import load_image
from sprig.errors import SprigError
from sprig.model.sprig import SprigModel
from sprig.tasks import editing, parsing, scoring
from sprig.tasks.edits.regions import read_region, region_rect, region_text
from sprig.tasks.panels import Panels, bits_panels, posterior_panels
from sprig.tasks.parsed_image import ParsedImage
from sprig.tasks.sampling import sample_many
from sprig.viz.picture import to_picture

SIDE = 320


@dataclass(frozen=True)
class State:
    """One visitor's picture, and what the page says about it."""

    parsed: ParsedImage
    message: str
    maps: Panels = field(default_factory=dict)
    region: str = ""

    @property
    def scale(self) -> int:
        return max(1, SIDE // max(self.parsed.image.size))

    def picture(self) -> Image.Image:
        return to_picture(self.parsed.image, self.scale)

    def cuts(self) -> Image.Image:
        """The chosen region is outlined here, where it hides nothing of a redrawn picture."""
        picture = self.parsed.overlay(self.scale)
        if self.region:
            x0, y0, x1, y1 = (self.scale * edge for edge in read_region(self.region))
            for colour, width in [("black", 3), ("white", 1)]:
                ImageDraw.Draw(picture).rectangle((x0, y0, x1 - 1, y1 - 1), None, colour, width)
        return picture


def sample(model: SprigModel, caption: str, seed: int) -> State:
    return State(sample_many(model, caption, seed=seed)[0], f"Sampled with seed {seed}.")


def upload(model: SprigModel, path: str, caption: str) -> State:
    try:
        loaded = load_image(path, model.config.canvas)
    except SprigError as error:
        raise SprigError(str(error).replace(path, Path(path).name)) from error
    state = _parsed(model, Image.fromarray(loaded.pixels), caption)
    note = f" {Path(path).name} was {loaded.note}; the results are for that." if loaded.note else ""
    return replace(state, message=state.message + note)


def parse(model: SprigModel, state: State | None, caption: str) -> State:
    return _parsed(model, _needed(state).parsed.image, caption)


def choose_leaf(state: State | None, x: int, y: int) -> State:
    """(x, y) is a point of the enlarged picture."""
    state = _needed(state)
    region = region_text(region_rect(state.parsed.tree, (x // state.scale, y // state.scale)))
    return replace(state, region=region, message=f"Chose the leaf {region}.")


def redraw(model: SprigModel, state: State | None, region: str, caption: str, seed: int) -> State:
    parsed, place = _needed(state).parsed, _chosen(region)
    redrawn = editing.redraw(model, parsed, place, caption, seed=seed)[0]
    region = region_text(region_rect(parsed.tree, place))
    return State(redrawn, f"Redrew {region} with seed {seed}.", region=region)


def remove(model: SprigModel, state: State | None, region: str) -> State:
    parsed, place = _needed(state).parsed, _chosen(region)
    return State(editing.remove(model, parsed, place)[0], f"Cleared {region_text(place)}.")


def recaption(model: SprigModel, state: State | None, caption: str, seed: int) -> State:
    redrawn = editing.recaption(model, _needed(state).parsed, caption, seed=seed)[0]
    return State(redrawn, f"Kept the layout where the words allow, and redrew with seed {seed}.")


def _chosen(region: str) -> list[int]:
    if not region.strip():
        raise SprigError("click a leaf of the picture, or type a region as x0,y0,x1,y1")
    return read_region(region)


def _parsed(model: SprigModel, image: Image.Image, caption: str) -> State:
    given = model, image, caption
    bits = scoring.bits_map(*given)
    state = State(parsing.parse(*given), f'Parsed under "{caption}": {bits.mean():.4f} bpd.')
    maps = posterior_panels(image, parsing.posterior(*given), state.scale)
    return replace(state, maps=maps | bits_panels(image, bits, state.scale))


def _needed(state: State | None) -> State:
    if state is None:
        raise SprigError("sample or upload a picture first")
    return state
