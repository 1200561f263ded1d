"""What a caption says about objects, found from the model's own draws and likelihoods."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from sprig.grammar.choices import STRUCTURE, stream
from sprig.grammar.derive import derive, leaves_of
from sprig.model.objects import Found
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.edits.objects import find_objects
from sprig.tasks.inputs import pixels
from sprig.tasks.parsed_image import ParsedImage

DRAWS = 32
OBJECT_SLACK = 7.0
"""Nats by which an object may fit its words worse than those that they draw do on average.

An unsaid texture costs less than this, a wrong colour or shape more, and a wrong size mostly more.
"""
SCENE_SLACK = 1.0
"""Nats by which a caption may make a picture's ground and layout less likely, and be true."""


class Words:
    """A caption. `blank` is the empty one, against which the others are measured."""

    def __init__(self, model: SprigModel, text: str, blank: Words | None = None) -> None:
        self.model, self.text, self.blank = model, text, blank or self
        self.embedded = encode(model, [text])
        self.grammar, self.texels = model.condition(*self.embedded)
        self._objects = slice(model.object_texels.start, model.object_texels.stop)

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    @cached_property
    def named(self) -> Tensor:
        """log p(object texel) for each of its k objects, [k, t]; k is the commonest in a draw."""
        tree, priors = self._drawn
        counts = tree.bincount(minlength=DRAWS).cpu()
        return priors[tree == int((counts == counts.mode().values).nonzero()[0])]

    @cached_property
    def any_object(self) -> Tensor:
        """log p(object texel), over all the objects that it draws: [t]."""
        return self._drawn[1].logsumexp(0).log_softmax(0)

    def fits(self, picture: ParsedImage, objects: Sequence[Found]) -> tuple[Tensor, Tensor]:
        """How well m objects fit the k named ones, and whether that is a match: [m, k] each.

        fit = log p(its pixels | the named object) − log p(its pixels | any object)

        Over the named object's own draws, that averages KL(named ‖ any).
        """
        emitted, anything = self._emitted(picture, objects), self.blank.any_object
        fit = (emitted[:, None] + self.named).logsumexp(2)
        fit -= (emitted + anything).logsumexp(1, keepdim=True)
        usual = (self.named.exp() * (self.named - anything)).nansum(1)
        return fit, fit > usual - OBJECT_SLACK

    def pair(self, picture: ParsedImage, objects: Sequence[Found]) -> dict[int, tuple[int, float]]:
        """The most matches that use nothing twice: object -> the named object, and its fit."""
        from scipy.optimize import linear_sum_assignment  # slow to import

        if not objects:
            return {}
        fit, match = (part.cpu() for part in self.fits(picture, objects))
        # Any match outweighs any difference in fit.
        rows, columns = linear_sum_assignment((1e3 + fit).where(match, 0).numpy(), maximize=True)
        pairs = zip(rows.tolist(), columns.tolist(), strict=True)
        return {i: (j, float(fit[i, j])) for i, j in pairs if match[i, j]}

    def describes(self, picture: ParsedImage) -> bool:
        """Whether the picture has just the named objects, and nothing else speaks against it.

        What it says of the rest (ground, frame, relation) is the caption's whole gain less its
        objects' fits, and the k! orders in which the empty caption can draw them:

            log p(picture | caption) − log p(picture | "") − Σ fit + log k!
        """
        if self.is_blank:
            return True
        objects = find_objects(self.model, picture)
        if len(objects) != len(self.named):
            return False
        if len(pairs := self.pair(picture, objects)) < len(objects):
            return False
        image = pixels(self.model, picture.image)
        own, blank = (self.model.log_marginal(image, *w.embedded) for w in (self, self.blank))
        fits = sum(fit for _, fit in pairs.values())
        return float(own - blank) - fits + math.lgamma(len(objects) + 1) > -SCENE_SLACK

    @cached_property
    def _drawn(self) -> tuple[Tensor, Tensor]:
        """For every object in DRAWS layouts: which layout [n], and log p(object texel) [n, t]."""
        owner = torch.zeros(DRAWS, dtype=torch.long, device=self.model.device)
        leaves = derive(self.grammar, owner, stream(0, STRUCTURE, owner.device)).leaves
        leaves = leaves.take(leaves.region >= self.model.lattice.leaf_shapes[-1].regions.start)
        priors = self.texels.prior(leaves)[:, self._objects].double()
        is_object = priors.logsumexp(1) > math.log(0.5)
        return leaves.tree[is_object], priors[is_object].log_softmax(1)

    def _emitted(self, picture: ParsedImage, objects: Sequence[Found]) -> Tensor:
        """log p(an object's pixels | object texel), up to a constant for its ground: [m, t]."""
        leaves = leaves_of([each.leaf for each in objects], self.model.lattice)[0]
        leaves = leaves._replace(owner=torch.zeros_like(leaves.owner))
        image = pixels(self.model, picture.image).to(self.model.device)
        joint = self.texels.observe(image, None).joint(leaves)
        return (joint - self.texels.prior(leaves))[:, self._objects]
