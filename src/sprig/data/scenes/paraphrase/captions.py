"""A fresh caption for a scene."""

import re
from collections.abc import Collection
from dataclasses import replace
from random import Random

from sprig.data.scenes import captions
from sprig.data.scenes.generator import Scene
from sprig.data.scenes.paraphrase.frames import digest, frame_of, held_out_digests, word_classes
from sprig.data.scenes.paraphrase.meanings import Group, meaning_of
from sprig.data.scenes.paraphrase.slips import typed
from sprig.data.scenes.paraphrase.templates import RULES
from sprig.data.scenes.paraphrase.undrawable import SHARES, needless_absence, undrawable
from sprig.data.scenes.paraphrase.writer import SOME, Writer
from sprig.model.reading import Cause

TEMPLATE_SHARE = 0.1
"""Of captions, which take the generator's own wording."""
MOST_WORDS = 56
_EVAL_PHRASINGS = re.compile(
    "|".join(phrasing.replace("{}", ".*") for phrasing in captions.EVAL_PHRASINGS), re.DOTALL
)


class Paraphraser:
    """Any word of `vocabulary` that the rules lack may be filler, or an undrawable object."""

    def __init__(self, vocabulary: Collection[str] = ()) -> None:
        text = " ".join(path.read_text(encoding="utf-8") for path in RULES.glob("*.yaml"))
        ours = set(re.findall("[a-z]+", text)) | word_classes().keys()
        self._known = ours | set(vocabulary)
        self._vocabulary = sorted(set(vocabulary) - ours - {f"{word}s" for word in ours})

    def caption(self, scene: Scene, rng: Random, refusals: float = 0.0) -> tuple[str, Cause]:
        """With probability `refusals`, a request that cannot be drawn, and why."""
        cause = Cause.NONE
        if rng.random() < refusals:
            cause = rng.choices(list(SHARES), list(SHARES.values()))[0]
        while True:
            text = self._attempt(scene, rng, cause)
            frame = frame_of(text)
            kept_out = digest(frame) in held_out_digests() or _EVAL_PHRASINGS.search(frame)
            if not kept_out and frame.count(" ") < MOST_WORDS:
                return text, cause

    def _attempt(self, scene: Scene, rng: Random, cause: Cause) -> str:
        if not cause and rng.random() < TEMPLATE_SHARE:
            return _templated(scene, rng)
        writer, meaning = Writer(rng, self._vocabulary), meaning_of(scene, rng)
        first = meaning.groups[0]
        if cause:
            body = undrawable(writer, meaning, cause)
        elif writer.chance(0.004):
            body = writer.say("vague")
        else:
            if len(scene.objects) > 1 and writer.chance(0.02):
                meaning = replace(
                    meaning, groups=[Group(len(scene.objects), "shape")], relation=None
                )
                first = meaning.groups[0]
            if first.count == len(scene.objects) > 1 and writer.chance(0.06):
                meaning = replace(meaning, groups=[replace(first, count=SOME)])
            body = writer.body(meaning)
            if writer.chance(0.035):
                body += f" {needless_absence(writer, meaning)}"
        return typed(writer.in_talk(body), rng, self._vocabulary, self._known)


def _templated(scene: Scene, rng: Random) -> str:
    """As the generator words it, but never leaving out an object."""
    while True:
        relation = scene.relation if scene.tier == 1 else None
        text, template, partial = captions.write_caption(
            rng, scene.tier, scene.objects, scene.background, relation, scene.frame
        )
        if not (partial and template == "T4"):
            return text
