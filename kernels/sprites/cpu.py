"""Stamps' gains on a CPU, 16 positions at a time.

The sum of logarithms is kept as a product, whose exponent is split off after every second term.
"""

import math

import numpy as np
import torch
from torch import Tensor

from sprig.kernels.lanes import (
    LANES,
    Lanes,
    largest,
    load,
    load_first,
    splat,
    split_exponent,
    store,
    store_first,
    where,
)
from sprig.kernels.simd import (
    LN_2,
    LOG_ZERO,
    Array,
    as_array,
    f32,
    inlined,
    kernel,
    log,
    log2,
    maximum,
    scratch,
    zeros,
)
from sprig.kernels.sprites.cpu_screen import screen, screening_boost, screening_terms
from sprig.kernels.sprites.problem import GIVE_UP, Stamps
from sprig.kernels.threads import for_each

u64 = np.uint64
_TASKS, _PIXELS_A_TASK = 16, 2**14
_TERMS_A_CHECK = 24
_NOTHING = np.zeros(LANES, f32)
_MARGIN = 2  # bits, for the mantissa and for rounding


def gains(
    planes: Tensor, stamps: Stamps, canvas: tuple[int, int], patience: int, hopeless: float
) -> Tensor:
    found = torch.empty(len(planes), len(stamps.size), *canvas, dtype=torch.float32)
    tables = (*(as_array(table, torch.int64) for table in stamps[:3]), as_array(stamps.terms))
    given, out, step = as_array(planes), found.numpy(), max(1, len(planes) // _TASKS)
    is_bounded = not patience and math.isfinite(hopeless)
    runs = _runs(tables[0] * is_bounded, tables[2], canvas[1])
    bounds = screening_terms(tables[3][: len(tables[3]) * is_bounded])
    least = f32(GIVE_UP if patience else hopeless / LN_2 - _MARGIN)
    parts = min(len(stamps.size), -(-torch.get_num_threads() // max(1, len(planes))))

    def task(index: int) -> None:
        rows = slice(index // parts * step, (index // parts + 1) * step)
        own = np.arange(index % parts, len(stamps.size), parts)
        _gains(
            given[rows], own, *tables, bounds, *runs, patience or _TERMS_A_CHECK, least, out[rows]
        )

    for_each(task, -(-len(planes) // step) * parts)
    return found.to(planes.dtype)


def _runs(start: Array, reads: Array, width: int) -> tuple[Array, Array]:
    """The boosts that each stamp reads, as runs along rows: starts [G + 1], and ends [runs, 2]."""
    boosts, stamp = reads[: start[-1], 1], np.arange(len(start) - 1).repeat(np.diff(start))
    boosts = np.sort(stamp << 32 | boosts) & (2**32 - 1)
    begins = (np.diff(boosts, prepend=-2) != 1) | (boosts % width == 0)
    begins[1:] |= np.diff(stamp) > 0
    ends = np.stack([boosts[begins], boosts[np.roll(begins, -1)]], 1)
    return np.searchsorted(begins.nonzero()[0], start), ends


@inlined
def _ratio(residual: Lanes, boost: Lanes, terms: tuple[Lanes, ...]) -> Lanes:
    slope, offset, peak, floor, least = terms
    error = residual * slope - offset
    spread = error * error + 1
    return maximum(where(boost < 0, 1, boost / (spread * spread) * peak + floor), least)


@inlined
def _ratio_at(planes: Array, at: int, reads: Array, terms: Array, j: int) -> Lanes:
    own = terms[j, 0], terms[j, 1], terms[j, 2], terms[j, 3], splat(terms[j, 4])
    return _ratio(load(planes, at + reads[j, 0]), load(planes, at + reads[j, 1]), own)


@inlined
def _fill_bounds(planes: Array, row: int, width: int, limits: tuple[Array, Array, Array]) -> None:
    """For a row of boosts: the most bits each can gain, their running sums, and the screen's."""
    most, sums, boosts = limits
    for at in range(row, row + width, LANES):
        store(most, at, log2(maximum(load(planes, at), splat(1))))
        store(boosts, at, screening_boost(load(planes, at), load(most, at)))
    total = f32(0)
    for at in range(u64(row), u64(row + width)):
        sums[at] = total = total + most[at]


@inlined
def _lead(most: Array, sums: Array, runs: Array, at: int, across: int, least: float) -> Lanes:
    """The most that a stamp can gain at each of `across` positions from `at`, less `least`."""
    lead = load_first(_NOTHING, 0, across, LOG_ZERO) - least
    for run in range(u64(len(runs))):
        first, last = at + runs[run, 0], at + runs[run, 1]
        lead += load(sums, last) - load(sums, first) + load(most, first)
    return lead


@inlined
def _gain(
    planes: Array, most: Array, reads: Array, terms: Array, at: int, step: int, lead: Lanes
) -> tuple[Lanes, bool]:
    """At 16 positions; or False, once the bits so far have lost the lead that is still unread."""
    product, bits, j, stop = splat(1), splat(0), u64(0), u64(len(terms))
    while j < stop:
        check = min(j + u64(step), stop)
        while j < check:
            for _ in range(2):
                if j < check:
                    product *= _ratio_at(planes, at, reads, terms, j)
                    lead -= load(most, at + reads[j, 1])
                    j += u64(1)
            product, more = split_exponent(product)
            bits += more
        if j < stop and largest(bits + lead) < 0:
            return bits, False
    return (log2(product) + bits) * LN_2, True


@kernel
def _gains(
    pictures: Array,
    stamps: Array,
    start: Array,
    size: Array,
    reads: Array,
    terms: Array,
    bounds: Array,
    run_start: Array,
    runs: Array,
    step: int,
    least: float,
    out: Array,
) -> None:
    """A position's *lead* is the most bits that `runs` lets it gain, less `least`."""
    (height, width), area = out.shape[2:], out.shape[2] * out.shape[3]
    limits = zeros(pictures.shape[1]), zeros(pictures.shape[1]), zeros(pictures.shape[1])
    most, sums, boosts = limits
    places = np.empty(height * -(-width // LANES), np.int64)
    leads = scratch(len(places), LANES)
    lowest, highest = (runs.min() // area, runs.max() // area) if len(runs) else (0, -1)
    for picture in range(len(pictures)):
        planes = pictures[picture]
        for row in range(lowest * area, (highest + 1) * area, width):
            _fill_bounds(planes, row, width, limits)
        for stamp in stamps:
            down, across = height - size[stamp, 0] + 1, width - size[stamp, 1] + 1
            found, own = out[picture, stamp], slice(start[stamp], start[stamp + 1])
            its_reads, its_terms, its_bounds = reads[own], terms[own], bounds[own]
            its_runs = runs[run_start[stamp] : run_start[stamp + 1]]
            is_screened = np.any(its_bounds[:, 0])  # without slopes, the screen tells little
            found[:], count = LOG_ZERO, 0
            for y in range(down):
                for x in range(0, across, LANES):
                    places[count] = at = y * width + x
                    if is_screened:
                        store(leads, count, _lead(most, sums, its_runs, at, across - x, least))
                    count += 1
            if is_screened:
                count = screen(planes, boosts, its_reads, its_bounds, places[:count], leads)
            for at in places[:count]:
                left = across - np.int32(at) % np.int32(width)
                lead = _lead(most, sums, its_runs, at, left, least)
                gain, has_hope = _gain(planes, most, its_reads, its_terms, at, step, lead)
                if has_hope:
                    store_first(found, (0, at), left, gain)


def placed_gains(planes: Tensor, corners: Tensor, reads: Tensor, terms: Tensor) -> Tensor:
    found = torch.empty(len(corners), reads.shape[2], dtype=torch.float32)
    tables = as_array(planes).ravel(), as_array(reads, torch.int64), as_array(terms)
    places, out = as_array(corners, torch.int64), found.numpy()
    step = max(1, _PIXELS_A_TASK // out.shape[1])

    def task(index: int) -> None:
        rows = slice(index * step, (index + 1) * step)
        _placed_gains(*tables, places[rows], out[rows])

    for_each(task, -(-len(places) // step))
    return found


@kernel
def _placed_gains(planes: Array, reads: Array, terms: Array, corners: Array, out: Array) -> None:
    count = out.shape[1]
    read = scratch(6, count)
    for n, corner in enumerate(corners):
        for row in range(6):
            source, into = reads[row // 3, row % 3], read[row]
            for j in range(u64(count)):
                into[j] = planes[u64(corner + source[j])]
        for at in range(0, count, LANES):
            gain, left = splat(0), count - at
            for c in range(3):
                own = (
                    load_first(terms, (0, c, at), left, 0.0),
                    load_first(terms, (1, c, at), left, 0.0),
                    load_first(terms, (2, c, at), left, 0.0),
                    load_first(terms, (3, c, at), left, 0.0),
                    load_first(terms, (4, c, at), left, 0.0),
                )
                gain += log(_ratio(load(read, (c, at)), load(read, (3 + c, at)), own))
            store_first(out, (n, at), left, gain)
