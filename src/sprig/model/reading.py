"""What a model makes of a prompt."""

from dataclasses import dataclass
from enum import IntEnum


class Cause(IntEnum):
    """Why a caption cannot be drawn. A training batch's `refusal` holds these."""

    NONE = 0
    OBJECT = 1
    ATTRIBUTE = 2
    ABSENCE = 3
    NESTING = 4
    COUNT = 5


@dataclass(frozen=True)
class Reading:
    """`text` says what will be drawn, as in "2 × small red circle, left of 1 × blue square".

    If that is not what was asked, `refusal` completes "it asks for ...", and `repertoire` says what
    the model can draw.
    """

    text: str
    refusal: str | None = None
    repertoire: str = ""
