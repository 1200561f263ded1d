"""The README's picture: the first samples of each prompt at seed 0, and the parse of the last."""

from pathlib import Path

from sprig import load_sprig
from sprig.tasks.parsing import parse
from sprig.tasks.sampling import sample_many
from sprig.viz.grid import image_grid
from sprig.viz.picture import to_picture

PICTURE = Path(__file__).parent.parent / "docs" / "samples.png"
SAMPLES, SCALE = 3, 2
PROMPTS = (
    "a red circle to the left of a blue square",
    "a large striped green diamond above a small purple ring",
    "a large checkered orange star on a black background",
    "a large blue triangle",
    "a large yellow star inside a purple frame",
    "could I have four golden stars, on white?",
    "big red cross + cyan circle + big spotty yellow square",
    "on the right, a huge pink hoop; on the left, a crimson dot",
)


def main() -> None:
    model, strips = load_sprig(), []
    for prompt in PROMPTS:
        images = [drawn.image for drawn in sample_many(model, prompt, SAMPLES)]
        overlay = parse(model, images[-1], prompt).overlay(SCALE)
        tiles = [*(to_picture(image, SCALE) for image in images), overlay]
        strips.append(image_grid(tiles, len(tiles), [prompt]))
    image_grid(strips, 2).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
