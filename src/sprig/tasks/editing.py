"""Changing part of a parse, a sample or any picture, and leaving the other pixels alone.

A *region* is a point (x, y) or a box (x0, y0, x1, y1). A *target* is a region, or words that name
one object of the picture. Every edit gives n versions, or raises `SprigError` with the cause.
Words that the model knows it cannot draw raise `Undrawable`, unless `anyway`; a version's `reading`
says how they were read.
"""

import dataclasses
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

from sprig.errors import InputChanged, SprigError
from sprig.model.objects import Found
from sprig.model.sprig import SprigModel
from sprig.tasks.edits.cutouts import Cutouts
from sprig.tasks.edits.editor import Editor
from sprig.tasks.edits.objects import changed_box, check_understood, find_objects, objects_in
from sprig.tasks.edits.rederiving import check_tree, rederive
from sprig.tasks.edits.redrawing import add_objects, fill, redraw_canvas, redraw_region
from sprig.tasks.edits.regions import holds, region_rect, region_text
from sprig.tasks.edits.words import Words
from sprig.tasks.inputs import Source, check_draws
from sprig.tasks.parsed_image import ParsedImage
from sprig.tasks.parsing import as_parsed
from sprig.tasks.reading import read, readings

Original = ParsedImage | Source
Region = Sequence[int]
Target = Region | str


@torch.no_grad()
def redraw(
    model: SprigModel,
    original: Original,
    region: Region | None = None,
    caption: str | None = None,
    n: int = 1,
    seed: int = 0,
    *,
    keep_layout: bool = False,
    anyway: bool = False,
) -> list[ParsedImage]:
    """Draw a region, or with None the canvas, again under a caption, by default the picture's.

    A model with objects puts the caption's objects there, in place of those that were. Any other
    derives that part of the tree again. With `keep_layout` the cuts stay.
    """
    check_draws(n)
    original = as_parsed(model, original)
    check_tree(model, original.tree)
    rect, text = (
        region_rect(original.tree, region),
        original.caption if caption is None else caption,
    )
    reading = _reading(model, caption or "", anyway)
    if text.strip() and (cutouts := _cutouts(model, original, seed)):
        return _read_as(reading, [cutouts.redraw(region, text) for _ in range(n)])
    if not model.object_texels:
        versions = rederive(model, original, rect, text, n, seed, keep_layout)
        if changed_box(original, versions) is None:
            raise SprigError(
                f"redrawing {region_text(rect)} changed nothing: try a wider region or a new seed"
            )
        return _read_as(reading, versions)
    editor = Editor(model, original, seed)
    if region is None:
        return _read_as(reading, [redraw_canvas(editor, text, keep_layout) for _ in range(n)])
    versions = [redraw_region(editor, region, caption, keep_layout) for _ in range(n)]
    return _read_as(reading, _noting_spill(editor, region, versions))


def recaption(
    model: SprigModel,
    original: Original,
    caption: str,
    n: int = 1,
    seed: int = 0,
    *,
    anyway: bool = False,
) -> list[ParsedImage]:
    """The picture under a new caption, with the same layout wherever the words allow it."""
    return redraw(model, original, None, caption, n, seed, keep_layout=True, anyway=anyway)


@torch.no_grad()
def replace(
    model: SprigModel,
    original: Original,
    target: Target,
    words: str,
    n: int = 1,
    seed: int = 0,
    *,
    anyway: bool = False,
) -> list[ParsedImage]:
    """Put the object that `words` name in the place of each one of the target."""
    check_draws(n)
    reading = _reading(model, words, anyway)
    if cutouts := _cutouts(model, original, seed):
        return _read_as(reading, [cutouts.replace(target, words) for _ in range(n)])
    editor = Editor(model, as_parsed(model, original), seed)
    old = _targets(editor, target)
    wanted = [_one_named(editor, words)] * len(old)
    region = None if isinstance(target, str) else target
    versions = [editor.finish(fill(editor, region, old, wanted), words) for _ in range(n)]
    return _read_as(reading, _noting_spill(editor, region, versions))


@torch.no_grad()
def add(
    model: SprigModel,
    original: Original,
    words: str,
    region: Region | None = None,
    n: int = 1,
    seed: int = 0,
    *,
    anyway: bool = False,
) -> list[ParsedImage]:
    """Draw the objects that `words` name on empty ground: in a region, or wherever is room."""
    check_draws(n)
    reading = _reading(model, words, anyway)
    if cutouts := _cutouts(model, original, seed):
        return _read_as(reading, [cutouts.add(words, region) for _ in range(n)])
    editor = Editor(model, as_parsed(model, original), seed)
    region_rect(editor.start.tree, region)
    named = _naming(editor, words)
    versions = [add_objects(editor, region, named) for _ in range(n)]
    return _read_as(reading, _noting_spill(editor, region, versions))


@torch.no_grad()
def remove(model: SprigModel, original: Original, target: Target) -> list[ParsedImage]:
    """Leave bare ground in the place of each object of the target. There is just one version."""
    if cutouts := _cutouts(model, original, 0):
        return [cutouts.remove(target)]
    editor = Editor(model, as_parsed(model, original), 0)
    return [editor.finish(fill(editor, None, _targets(editor, target), []))]


@torch.no_grad()
def move(
    model: SprigModel,
    original: Original,
    target: Target,
    region: Region,
    n: int = 1,
    seed: int = 0,
) -> list[ParsedImage]:
    """Take one object to empty ground in a region, by whole steps of the grid."""
    check_draws(n)
    if cutouts := _cutouts(model, original, seed):
        return [cutouts.move(target, region) for _ in range(n)]
    editor = Editor(model, as_parsed(model, original), seed)
    region_rect(editor.start.tree, region)
    found = _only(_targets(editor, target), target)
    bare, brush = editor.erase(editor.start, [found]), editor.copier(editor.start, found)
    return [editor.finish(editor.put(bare, brush, region)) for _ in range(n)]


def _cutouts(model: SprigModel, original: Original, seed: int) -> Cutouts | None:
    return Cutouts(model, as_parsed(model, original), seed) if model.object_pictures() else None


def _reading(model: SprigModel, words: str, anyway: bool) -> str | None:
    return readings(model, [words], anyway).get(words) if words.strip() else None


def _read_as(reading: str | None, versions: list[ParsedImage]) -> list[ParsedImage]:
    return [dataclasses.replace(version, reading=reading) for version in versions]


def _naming(editor: Editor, text: str) -> Words:
    words = editor.words(text)
    if words.is_blank or not len(words.named):
        raise SprigError(f'the words "{text:.60}" name no object')
    return words


def _one_named(editor: Editor, text: str) -> Tensor:
    if len(named := _naming(editor, text).named) > 1:
        raise SprigError(f'the model reads "{text:.60}" as {len(named)} objects; name one')
    return named[0]


def _targets(editor: Editor, target: Target) -> list[Found]:
    model, start = editor.model, editor.start
    objects = find_objects(model, start)
    if not objects:
        check_understood(model, start, start.tree.rect)
        raise SprigError("the picture has no object")
    if isinstance(target, str):
        picked = _described(editor, target, objects)
    else:
        picked = objects_in(model, start, target)
    if not picked:
        raise SprigError(f"no object {_matching(target)}; the picture has {_listing(objects)}")
    return [_only(picked, target)] if isinstance(target, str) else picked


def _described(editor: Editor, target: str, objects: list[Found]) -> list[Found]:
    """What the model cannot draw is none of its objects, whatever else the words would match."""
    if (reading := read(editor.model, target)) and reading.refusal:
        return []
    _one_named(editor, target)
    matches = editor.words(target).fits(editor.start, objects)[1][:, 0].tolist()
    return [found for found, match in zip(objects, matches, strict=True) if match]


def _only(objects: list[Found], target: Target) -> Found:
    if len(objects) > 1:
        raise SprigError(
            f"more than one object {_matching(target)}: give a point in one of {_listing(objects)}"
        )
    return objects[0]


def _matching(target: Target) -> str:
    return f'matches "{target:.60}"' if isinstance(target, str) else f"is at {region_text(target)}"


def _listing(objects: list[Found]) -> str:
    return "those at " + " and ".join(region_text(found.ink) for found in objects)


def _noting_spill(
    editor: Editor, region: Region | None, versions: list[ParsedImage]
) -> list[ParsedImage]:
    changed = changed_box(editor.start, versions)
    if region is not None and len(region) == 4 and changed and not holds(region, changed):
        warnings.warn(
            f"objects are edited whole, so the change spans {region_text(changed)}, "
            f"which is past the box {region_text(region)}",
            InputChanged,
            stacklevel=4,
        )
    return versions
