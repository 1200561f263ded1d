"""Making a region, or the whole picture, show what a caption says, for a model with objects."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, zip_longest

import torch
from torch import Tensor

from sprig.errors import CaptionChanged, SprigError
from sprig.model.objects import Found
from sprig.tasks.edits.editor import Editor, NoRoom
from sprig.tasks.edits.objects import check_understood, find_objects, objects_in
from sprig.tasks.edits.rederiving import rederive
from sprig.tasks.edits.regions import region_text
from sprig.tasks.edits.words import Words
from sprig.tasks.parsed_image import ParsedImage, parsed_images

ARRANGEMENTS = 6
"""New places that are tried for a region's objects, until the caption is true."""
SAMPLES = 64


def redraw_region(
    editor: Editor, region: Sequence[int], caption: str | None, keep_layout: bool
) -> ParsedImage:
    """Words that name every object outside the region, and two or more, are about the whole
    picture: the region gets the rest of their objects. Other words are about the region alone.
    """
    start, words = editor.start, editor.words(editor.start.caption if caption is None else caption)
    inside = objects_in(editor.model, start, region)
    outside = [found for found in find_objects(editor.model, start) if found not in inside]
    several = len(words.named) > 1
    is_own = caption is None or words.is_blank or (several and caption == start.caption)
    if is_own:
        wanted, whole = _as_they_are(editor, words, inside, outside), words.describes(start)
    else:
        taken = [j for j, _ in words.pair(start, outside).values()] if several else []
        whole = several and len(taken) == len(outside)
        wanted = [row for j, row in enumerate(words.named) if not (whole and j in taken)]
    if not inside and not wanted:
        raise SprigError(
            f"redrawing {region_text(region)} would change nothing: it is empty ground, and the "
            "caption names no object that the picture lacks"
        )
    if keep_layout and len(wanted) != len(inside):
        raise SprigError(
            f"the layout cannot be kept: {region_text(region)} has {len(inside)} objects, and the "
            f"words put {len(wanted)} there"
        )
    in_place = _in_place(editor, words, region, inside, wanted)
    if not whole and (is_own or not several):
        return editor.finish(next(in_place), words.text)
    may_move = len(region) == 4 and not keep_layout
    moved = _moved(editor, region, inside, wanted, ARRANGEMENTS * may_move)
    # Under its own caption, a new place is the most that can change about an object.
    drafts = chain(moved, in_place) if is_own else chain(in_place, moved)
    return _first_true(editor, words, drafts, [] if whole else outside)


def add_objects(editor: Editor, region: Sequence[int] | None, words: Words) -> ParsedImage:
    wanted, there = list(words.named), find_objects(editor.model, editor.start)
    first = fill(editor, region, [], wanted)
    if len(wanted) == 1:
        return editor.finish(first, words.text)
    if there and any(0 < row.sum() < len(row) for row in words.fits(editor.start, there)[1]):
        raise SprigError(
            f'of the objects in "{words.text:.60}", one is there already: name only what is new, '
            "and say where by a region"
        )
    more = _moved(editor, region, [], wanted, 2 * ARRANGEMENTS)
    return _first_true(editor, words, chain([first], more), there)


def redraw_canvas(editor: Editor, caption: str, keep_layout: bool) -> ParsedImage:
    """With `keep_layout`, the least change that makes the caption true: new objects in the old
    leaves, or new grounds too, or else the sample that has most of its objects in those leaves.
    """
    model, start, words = editor.model, editor.start, editor.words(caption)
    check_understood(model, start, start.tree.rect)
    objects = find_objects(model, start)
    seed = int(torch.randint(2**62, (), generator=editor.generator, device=model.device))
    wanted = [words.any_object] * len(objects) if words.is_blank else list(words.named)
    if keep_layout and objects and len(wanted) == len(objects):
        with suppress(NoRoom):  # the old ground may hide the new objects
            for draft in _in_place(editor, words, start.tree.rect, objects, wanted):
                if words.describes(draft):
                    return editor.finish(draft, caption)
        for draft in rederive(model, start, start.tree.rect, caption, 2, seed, keep_layout):
            if words.describes(draft):
                return draft
    samples = parsed_images(*model.sample(*words.embedded, seed, seed, SAMPLES), caption)
    cells = {found.leaf.rect for found in objects if keep_layout}

    def rank(sample: ParsedImage) -> tuple[bool, int]:
        own = {found.leaf.rect for found in find_objects(model, sample)}
        return len(own) != len(words.named), -len(own & cells)

    if keep_layout:
        loss = "does not fit the layout, so the whole picture is new"
        warnings.warn(CaptionChanged(caption, loss), stacklevel=2)
    return _first_true(editor, words, sorted(samples, key=rank)[:ARRANGEMENTS])


def fill(
    editor: Editor,
    region: Sequence[int] | None,
    old: Sequence[Found],
    wanted: Sequence[Tensor],
    in_place: bool = True,
) -> ParsedImage:
    """Erase the old objects and draw the wanted ones, in the old leaves as far as those go."""
    picture = editor.erase(editor.start, old)
    if not wanted:
        return editor.settle(picture)
    for named, found in zip_longest(wanted, old[: len(wanted) * in_place]):
        picture = editor.put(picture, editor.brush(named), region, found)
    return picture


def _as_they_are(
    editor: Editor, words: Words, inside: list[Found], outside: list[Found]
) -> list[Tensor]:
    """What the picture's own caption says of each object inside; one it leaves out is free."""
    pairs = {} if words.is_blank else words.pair(editor.start, inside + outside)
    anything = editor.blank.any_object
    return [words.named[pairs[i][0]] if i in pairs else anything for i in range(len(inside))]


def _in_place(
    editor: Editor, words: Words, region: Sequence[int], old: list[Found], wanted: list[Tensor]
) -> Iterator[ParsedImage]:
    """First with each object that is still named in its own leaf, then the other way round."""
    pairs = {} if words.is_blank else words.pair(editor.start, old)
    rest, order = list(wanted), {}
    for i, (j, _) in pairs.items():
        same = [k for k, row in enumerate(rest) if torch.equal(row, words.named[j])]
        if same:
            order[i] = rest.pop(same[0])
    old = [old[i] for i in order] + [found for i, found in enumerate(old) if i not in order]
    wanted = [*order.values(), *rest]
    yield fill(editor, region, old, wanted)
    if len(wanted) > 1:
        yield fill(editor, region, old, wanted[::-1])


def _moved(
    editor: Editor, region: Sequence[int] | None, old: list[Found], wanted: list[Tensor], tries: int
) -> Iterator[ParsedImage]:
    for _ in range(tries):
        with suppress(NoRoom):  # an earlier object may have taken the only room for a later one
            yield fill(editor, region, old, wanted, in_place=False)


def _first_true(
    editor: Editor, words: Words, drafts: Iterable[ParsedImage], apart_from: Sequence[Found] = ()
) -> ParsedImage:
    """The first new picture that the words describe, or failing that the first, with a warning."""
    others = []
    for draft in drafts:
        if draft.image != editor.start.image and words.describes(editor.erase(draft, apart_from)):
            return editor.finish(draft, words.text)
        others.append(draft)
    result = editor.finish(others[0])
    loss = "may not hold of the result: check its objects, ground, frame and relation"
    warnings.warn(CaptionChanged(words.text, loss), stacklevel=2)
    return result
