"""Requests that no scene can meet, each made from one that a scene does meet."""

from dataclasses import replace

from sprig.data.scenes import vocab
from sprig.data.scenes.paraphrase.frames import plural, singular
from sprig.data.scenes.paraphrase.meanings import Group, Meaning
from sprig.data.scenes.paraphrase.writer import MOST, Writer
from sprig.model.reading import Cause

SHARES = {
    Cause.OBJECT: 0.5,
    Cause.ATTRIBUTE: 0.15,
    Cause.COUNT: 0.16,
    Cause.ABSENCE: 0.16,
    Cause.NESTING: 0.03,
}


def undrawable(writer: Writer, meaning: Meaning, cause: Cause) -> str:
    """The body of a request that is like `meaning`, but for `cause`."""
    rng, say, groups = writer.rng, writer.say, list(meaning.groups)
    at = rng.randrange(len(groups))
    group = groups[at]
    match cause:
        case Cause.OBJECT if writer.chance(0.25):
            return say("scenery")
        case Cause.OBJECT if writer.chance(0.15):
            return say("with_thing", X=writer.phrase(group).text)
        case Cause.OBJECT if writer.chance(0.08):  # "a square table"
            return f"{writer.phrase(replace(group, count=1)).text} {say('noun')}"
        case Cause.OBJECT if writer.chance(0.25):
            return writer.body(Meaning([Group(1, "thing")]))
        case Cause.OBJECT:
            groups[at] = replace(group, shape="thing")
        case Cause.ATTRIBUTE if writer.chance(0.2):
            meaning = replace(meaning, background="other_ground")
        case Cause.ATTRIBUTE if writer.chance(0.35):
            groups[at] = replace(group, texture="other_texture")
        case Cause.ATTRIBUTE:
            groups[at] = replace(group, color="other_color")
        case Cause.COUNT if writer.chance(0.08):
            return say("crowd", PS=plural(say(group.shape)))
        case Cause.COUNT if writer.chance(0.5):
            groups[at] = replace(group, count=MOST + 1)
        case Cause.COUNT if writer.chance(0.15):  # a bare list
            shapes = rng.choices(vocab.SHAPES, k=rng.randint(MOST + 1, 8))
            return writer.body(Meaning([Group(1, shape) for shape in shapes]))
        case Cause.COUNT:
            meaning, groups = Meaning([], meaning.background), _crowd(writer, groups)
        case Cause.ABSENCE:
            return _absence(writer, group)
        case Cause.NESTING:
            return say("nested", A=writer.phrase(group).text, B=writer.phrase(_other(writer)).text)
    return writer.body(replace(meaning, groups=groups))


def needless_absence(writer: Writer, meaning: Meaning) -> str:
    """Words around a request, against something that it would not draw anyway."""
    other, first = _other(writer), meaning.groups[0]
    named = {value for group in meaning.groups for value in (group.shape, group.color)}
    if named & {"shape", other.shape, other.color}:
        return ""
    if len(meaning.groups) == 1 and first.color and writer.chance(0.3):
        held_out = (other.color, first.shape) in vocab.HELD_OUT
        return "" if held_out else writer.say("not_color", W=f"@{other.color}")
    noun = writer.say(other.shape)
    if writer.chance(0.3):
        writer.earlier.append(writer.say("not_that", P=singular(noun), PS=plural(noun)))
        return ""
    return writer.say("but_no", P=singular(noun), PS=plural(noun))


def _other(writer: Writer) -> Group:
    while True:
        color, shape = writer.rng.choice(list(vocab.COLORS)), writer.rng.choice(vocab.SHAPES)
        if (color, shape) not in vocab.HELD_OUT:
            return Group(1, shape, color)


def _crowd(writer: Writer, groups: list[Group]) -> list[Group]:
    """Too many in all, though no group is."""
    wanted, repeats = MOST + writer.rng.choice((1, 1, 1, 2, 3)), writer.chance(0.6)
    while sum(group.count for group in groups) < wanted:
        new = replace(_other(writer), count=writer.rng.randint(1, MOST) if repeats else 1)
        groups.append(new if groups[0].color else replace(new, color=None))
    return writer.rng.sample(groups, len(groups))


def _absence(writer: Writer, group: Group) -> str:
    say, form = writer.say, writer.rng.random()
    writer.is_sentence = True
    if form < 0.22:
        return say("empty_sentence" if writer.chance(0.25) else "empty")
    noun = say(group.shape)
    if form < 0.35 and group.color:
        one = singular(noun)
        return say("absent_attribute", A=f"a {one}", P=one, W=writer.word(group, "color"))
    color = writer.word(group, "color") if group.color and writer.chance(0.4) else ""
    one, many, other = f"{color} {singular(noun)}", f"{color} {plural(noun)}", _other(writer)
    values = {"A": f"a {one}", "P": one, "PS": many, "B": f"a {other.shape}"}
    writer.is_sentence = writer.chance(0.45)
    return say(
        "absent_sentence" if writer.is_sentence else "absent", BS=plural(other.shape), **values
    )
