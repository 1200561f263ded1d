"""The README's picture: the first held-out pictures of two sets, with what a parse finds."""

from pathlib import Path

from PIL import Image

from sprig import load_sprig
from sprig.data.store.reader import Dataset
from sprig.tasks.objects import objects
from sprig.viz.grid import GAP, image_grid
from sprig.viz.objects import object_sheet
from sprig.viz.overlay import draw_boxes
from sprig.viz.picture import to_picture
from sprig.viz.text import PAPER

PICTURE = Path(__file__).parents[2] / "docs" / "objects.png"
ROWS = {"emoji-jpeg": "Emoji on photographs, as JPEG", "clevr": "CLEVR"}
COLUMNS, SCALE = 5, 3


def draw_gallery(out: Path) -> None:
    """From the runs in `out`. The kinds of the first set go below its row."""
    parts = []
    for name, label in ROWS.items():
        model, val = load_sprig(out / name / "run"), Dataset(out / name / "dataset").splits["val"]
        tiles = []
        for image in (val.example(position).image for position in range(COLUMNS)):
            boxes = [(each.box, str(each.kind)) for each in objects(model, image)]
            tiles.append(draw_boxes(to_picture(image, SCALE), boxes, SCALE))
        parts.append(image_grid(tiles, COLUMNS, [label]))
        if len(parts) == 1:
            parts.append(object_sheet(model.object_pictures(), 15))
    size = max(part.width for part in parts), sum(part.height + GAP for part in parts)
    whole, top = Image.new("RGB", size, PAPER), 0
    for part in parts:
        whole.paste(part, (0, top))
        top += part.height + GAP
    whole.save(PICTURE, optimize=True)
