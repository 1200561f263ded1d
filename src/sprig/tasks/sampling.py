"""Pictures from prompts."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from sprig.errors import SprigError
from sprig.grammar.tree import ParseNode
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.inputs import check_draws
from sprig.tasks.parsed_image import ParsedImage, parsed_images
from sprig.tasks.reading import readings

RANKINGS = ("caption", "joint")


def sample(model: SprigModel, prompt: str, seed: int = 0, *, anyway: bool = False) -> Image.Image:
    """One plain sample. Its `info["reading"]` says how the prompt was read, if the model can."""
    (drawn,) = sample_many(model, [prompt], seed=seed, anyway=anyway)
    if drawn.reading:
        drawn.image.info["reading"] = drawn.reading
    return drawn.image


def sample_many(
    model: SprigModel,
    prompts: str | Sequence[str],
    n: int = 1,
    seed: int = 0,
    *,
    material_seed: int | None = None,
    best_of: int = 1,
    ranking: str = "caption",
    anyway: bool = False,
) -> list[ParsedImage]:
    """n samples of each prompt in turn. A prompt's samples do not depend on the other prompts.

    `seed` draws the layouts, and the texels too unless there is a `material_seed`. With `best_of`
    each sample is the best of that many: by how much likelier the "caption" makes the picture than
    the empty one does, or by the "joint" probability of tree and picture.

    Prompts that the model knows it cannot draw raise `Undrawable`, unless `anyway`.
    """
    prompts = [prompts] if isinstance(prompts, str) else list(prompts)
    check_draws(n, best_of)
    if ranking not in RANKINGS:
        raise SprigError(f"the ranking must be {' or '.join(RANKINGS)}, not {ranking!r}")
    material_seed = seed if material_seed is None else material_seed
    read, samples = readings(model, prompts, anyway), []
    for prompt in prompts:
        emb, emb_len = encode(model, [prompt])
        if best_of == 1:
            drawn = model.sample(emb, emb_len, seed, material_seed, n)
        elif ranking == "joint":
            captions = emb.expand(n, -1, -1), emb_len.expand(n)
            drawn = model.sample_bestof(*captions, best_of, seed, material_seed)
        else:
            candidates = model.sample(emb, emb_len, seed, material_seed, n * best_of)
            drawn = _best_by_caption(model, *candidates, emb, emb_len, best_of)
        samples += [replace(s, reading=read.get(prompt)) for s in parsed_images(*drawn, prompt)]
    return samples


@torch.no_grad()
def _best_by_caption(
    model: SprigModel, pixels: Tensor, trees: list[ParseNode], emb: Tensor, emb_len: Tensor, k: int
) -> tuple[Tensor, list[ParseNode]]:
    """The difference cancels what the pixels cost, which would favour the emptiest picture."""
    gain = model.log_marginal(pixels, emb, emb_len) - model.log_marginal(
        pixels, *encode(model, [""])
    )
    best = (gain.cpu().view(-1, k).argmax(1) + torch.arange(0, len(trees), k)).tolist()
    return pixels[best], [trees[index] for index in best]
