"""What scenes are made of."""

from typing import Any

RGB = tuple[int, int, int]
Record = dict[str, Any]
"""A JSON object of the dataset format: a scene, an object or a tree node."""

COLORS: dict[str, RGB] = {
    "red": (210, 45, 45),
    "green": (55, 170, 60),
    "blue": (50, 90, 215),
    "yellow": (235, 215, 55),
    "orange": (240, 145, 40),
    "purple": (140, 60, 185),
    "cyan": (60, 205, 215),
    "magenta": (220, 70, 175),
}
COLOR_JITTER = 12

BACKGROUNDS: dict[str, RGB] = {
    "white": (245, 245, 245),
    "black": (28, 28, 28),
    "gray": (128, 128, 128),
    "sky": (170, 210, 240),
    "sand": (205, 180, 130),
}
BACKGROUND_JITTER = 8

SHAPES = ("circle", "square", "triangle", "rectangle", "diamond", "star", "cross", "ring")
SIZES = {"small": 6, "large": 11}
RECTANGLE_HEIGHT = 0.62

TEXTURES = {"solid": 0.4, "striped": 0.2, "checker": 0.2, "dotted": 0.2}
"""Each texture's share of objects."""
TEXTURE_WORDS = {"solid": "", "striped": "striped", "checker": "checkered", "dotted": "dotted"}
TEXTURE_SHADE = 0.45

HELD_OUT = (("blue", "triangle"), ("red", "ring"), ("green", "star"), ("yellow", "cross"))
"""(colour, shape) pairs that no training scene or caption has."""

GRID = 8
CELL = 16
"""The side of a leaf that can hold an object."""
MARGIN = 2
FRAME = 40
