"""The wording of captions: phrase builders, and the ten training templates made from them."""

from collections.abc import Collection, Sequence
from random import Random

from sprig.data.scenes.vocab import TEXTURE_WORDS, Record

NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
RELATIONS = {"V": ("to the left of", "to the right of"), "H": ("above", "below")}
"""By the root cut's axis: the first child seen from the second, and the other way round."""
EVAL_PHRASINGS = ("the image shows {}", "there is {} in the picture")
"""Never used in training."""

TEMPLATES = (("T1", "T3"), ("T2", "T5", "T8", "T4", "T7"), ("T4", "T7", "T9"), ("T6", "T10"))
"""By tier."""
PARTIAL_SHARE = 0.15


def with_article(words: str) -> str:
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def object_phrase(obj: Record, drop: Collection[str] = ()) -> str:
    """The words "a [size] [texture] [colour] shape", less what `obj` lacks or `drop` names."""
    words = {
        "size": obj.get("size"),
        "texture": TEXTURE_WORDS[obj.get("texture") or "solid"],
        "color": obj.get("color"),
        "shape": obj["shape"],
    }
    return with_article(" ".join([word for key, word in words.items() if word and key not in drop]))


def listing(phrases: Sequence[str]) -> str:
    """One of "X", "X and Y" or "X, Y, and Z"."""
    if len(phrases) <= 2:
        return " and ".join(phrases)
    return f"{', '.join(phrases[:-1])}, and {phrases[-1]}"


def on_background(text: str, background: str | None) -> str:
    return f"{text} on a {background} background" if background else text


def background_first(text: str, background: str | None) -> str:
    return f"on a {background} background, {text}" if background else text


def scene_with(phrases: Sequence[str]) -> str:
    return f"a scene with {listing(phrases)}"


def counted_scene(count: int, background: str | None = None) -> str:
    return on_background(f"a scene with {NUMBERS[count]} shapes", background)


def counted_list(phrases: Sequence[str]) -> str:
    return f"{NUMBERS[len(phrases)]} shapes: {listing(phrases)}"


def inside_frame(phrase: str, color: str) -> str:
    return f"{phrase} inside {with_article(color)} frame"


def frame_containing(phrase: str, color: str) -> str:
    return f"{with_article(color)} frame containing {phrase}"


def write_caption(
    rng: Random,
    tier: int,
    objects: list[Record],
    background: str | None,
    relation: str | None,
    frame: str | None,
) -> tuple[str, str, bool]:
    """A caption, its template id and whether it is partial. `relation` is the root cut's axis."""
    template = rng.choice(TEMPLATES[tier])
    if template in ("T4", "T9"):
        objects = rng.sample(objects, len(objects))
    partial = rng.random() < PARTIAL_SHARE
    drop: list[str] = []
    if partial and template == "T4" and tier == 2 and rng.random() < 0.5:
        objects = objects[: rng.randrange(1, len(objects))]
    elif partial:
        # Only what this template says can be left out.
        said = [] if template == "T7" else ["size", "color", "texture"]
        said += ["background"] if template in ("T3", "T7", "T8") else []
        drop = rng.sample(said, min(rng.choice((1, 2)), len(said)))
    if "background" in drop:
        background = None
    phrases = [object_phrase(obj, drop) for obj in objects]
    first, last = phrases[0], phrases[-1]
    match template:
        case "T1":
            text = first
        case "T3":
            text = on_background(first, background)
        case "T2" if relation:
            text = f"{first} {RELATIONS[relation][0]} {last}"
        case "T5" if relation:
            text = f"{last} {RELATIONS[relation][1]} {first}"
        case "T8" if relation:
            text = background_first(f"{first} {RELATIONS[relation][0]} {last}", background)
        case "T4":
            text = scene_with(phrases)
        case "T7":
            text = counted_scene(len(objects), background)
        case "T9":
            text = counted_list(phrases)
        case "T6" if frame:
            text = inside_frame(first, frame)
        case "T10" if frame:
            text = frame_containing(first, frame)
        case _:
            raise ValueError(f"template {template} needs a relation or a frame")
    return text, template, partial
