"""What is measured on held-out pictures: bits, the objects found, and whether samples obey."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve

from sprig.data.emoji import emoji
from sprig.eval.likelihood import codec_bpd

LEAST_OVERLAP = 0.5
COLUMNS = 20
EMOJI_ERROR = 24  # levels, as the root mean square over an emoji's opaque pixels


class Thing(NamedTuple):
    kind: int | str
    box: Sequence[float]  # x0, y0, x1, y1; or just x, y where only the centre is known


def codecs(images: Sequence[np.ndarray]) -> dict[str, float]:
    """bpd of each as a file of its own, and for JPEG XL also of all as one sheet."""
    from imagecodecs import jpegxl_encode

    def jpeg_xl(image: np.ndarray) -> float:
        return 8 * len(jpegxl_encode(image, lossless=True, effort=7, numthreads=1)) / image.size

    columns = min(COLUMNS, len(images))
    rows = [
        np.hstack(images[at : at + columns]) for at in range(0, len(images) - columns + 1, columns)
    ]
    return {
        "PNG": float(codec_bpd(images, "png").mean()),
        "WebP": float(codec_bpd(images, "webp").mean()),
        "JPEG XL": float(np.mean(list(map(jpeg_xl, images)))),
        "JPEG XL sheet": jpeg_xl(np.vstack(rows)),
    }


def closeness(true: Sequence[float], box: Sequence[float]) -> float:
    """Not negative for a match: boxes share half of their union, or a centre is in the box."""
    low, high = np.array(box[:2]), np.array(box[2:])
    if len(true) == 2:
        return float(1 - (np.abs(true - (low + high) / 2) / ((high - low) / 2)).max())
    shared = (np.minimum(high, true[2:]) - np.maximum(low, true[:2])).clip(min=0).prod()
    union = (high - low).prod() + np.subtract(true[2:], true[:2]).prod() - shared
    return float(shared / union - LEAST_OVERLAP)


def object_scores(
    truths: Sequence[Sequence[Thing]], founds: Sequence[Sequence[Thing]]
) -> dict[str, float]:
    """Over one-to-one matches. The kinds' two scores are shares of those matches.

    Purity is for the commonest true kind of each found kind, and completeness the other way round.
    """
    pairs: Counter[tuple[int | str, int | str]] = Counter()
    for true, found in zip(truths, founds, strict=True):
        near = np.array([[closeness(a.box, b.box) for b in found] for a in true])
        near = near.reshape(len(true), len(found))
        for i, j in zip(
            *linear_sum_assignment(np.where(near >= 0, 1 + near, 0), True), strict=True
        ):
            pairs[true[i].kind, found[j].kind] += int(near[i, j] >= 0)
    hits, n_true, n_found = pairs.total(), sum(map(len, truths)), sum(map(len, founds))

    def agreement(side: int) -> float:
        best = {pair[side]: count for pair, count in reversed(pairs.most_common())}
        return sum(best.values()) / max(hits, 1)

    return {
        "precision": hits / max(n_found, 1),
        "recall": hits / max(n_true, 1),
        "F1": 2 * hits / max(n_true + n_found, 1),
        "purity": agreement(1),
        "completeness": agreement(0),
    }


def emoji_in(image: Image.Image) -> Counter[int]:
    """Which emoji a picture shows, by comparing it with the artwork at every position."""
    pixels, hits = np.asarray(image, float), []
    for kind, artwork in enumerate(emoji()):
        flipped = np.flip(np.asarray(artwork, float))  # the channels too, so alpha is first
        colour, opaque = flipped[..., 1:], (flipped[..., :1] > 240).repeat(3, 2).astype(float)
        squares = fftconvolve(pixels**2, opaque, "valid") - 2 * fftconvolve(
            pixels, colour * opaque, "valid"
        )
        errors = (squares[..., 0] + (colour**2 * opaque).sum()) / opaque.sum()
        hits += [(errors[y, x], kind, y, x) for y, x in np.argwhere(errors < EMOJI_ERROR**2)]
    kept: list[tuple[int, int, int]] = []
    for _, kind, y, x in sorted(hits):
        if all(max(abs(y - other[1]), abs(x - other[2])) > 6 for other in kept):
            kept.append((kind, y, x))
    return Counter(kind for kind, _, _ in kept)
