"""Puts a meaning into words."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from sprig.data.scenes import vocab
from sprig.data.scenes.paraphrase.frames import plural, singular
from sprig.data.scenes.paraphrase.meanings import Group, Meaning
from sprig.data.scenes.paraphrase.templates import Expander

MOST = 5
"""The objects of a scene."""
SOME = 0
"""The count of a group whose number is unsaid."""
SIDES = {"V": ("left", "right"), "H": ("above", "below")}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
ADJECTIVES = ("size", "texture", "color")
PLAIN_SHARE = 0.3
"""Of captions, which call shapes and colours by their own names, as most people do."""
_CLASHES = {shape: color for color, shape in vocab.HELD_OUT}


class Phrase(NamedTuple):
    text: str
    noun: str  # with its ~
    adjectives: dict[str, str]


class Writer:
    """Writes one caption. What is said in sentences of its own gathers in `earlier` and `later`."""

    def __init__(self, rng: Random, vocabulary: Sequence[str] = ()) -> None:
        self.rng, self.say = rng, Expander(rng, vocabulary)
        self.earlier: list[str] = []
        self.later: list[str] = []
        self.is_sentence = False
        # People keep to one style within a caption, mostly.
        self._terse = self.chance(0.2)
        self._article = self.say("terse_article" if self._terse else "article")
        self._after_noun = rng.choice((0, 0, 0, 0, 0.15, 0.5, 0.9))
        self._bare_after = False
        self._plain = self.chance(PLAIN_SHARE)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def body(self, meaning: Meaning) -> str:
        groups = meaning.groups
        if meaning.frame:
            text = self.say("framed", A=self.phrase(groups[0]).text, F=f"@{meaning.frame}")
        elif meaning.relation:
            text = self._related(groups, meaning.relation)
        elif self.chance(0.03):
            return self._form(meaning)
        elif len(groups) == 1:
            text = self._alone(groups[0])
        else:
            text = self._listed(groups)
        return self._on_ground(text, meaning.background) if meaning.background else text

    def _form(self, meaning: Meaning) -> str:
        """As in "count=3 shape=cross color=red"."""
        say, rng = self.say, self.rng
        is_, comma, quote = say("field_is"), say("field_end"), '"' * self.chance(0.15)
        keys, records = rng.sample(("shape", "count", *ADJECTIVES), 5), []
        for group in meaning.groups:
            values = {key: self.word(group, key) for key in ADJECTIVES if getattr(group, key)}
            values["shape"] = singular(say(group.shape))
            if group.count > 1 or self.chance(0.1):
                values["count"] = self._number(group.count or MOST - 1)["N"]
            records.append([(say(f"field_{key}"), values[key]) for key in keys if key in values])
        if meaning.background:
            records[-1].append((say("ground"), say(meaning.background)))
        texts = [
            f" {comma} ".join(f"{quote}{k}{quote} {is_} {quote}{v}{quote}" for k, v in record)
            for record in records
        ]
        if len(texts) > 1 or self.chance(0.3):
            start, end = rng.choice(("{}", "[]", "()"))
            texts = [f"{start} {text} {end}" for text in texts]
        return " , ".join(texts)

    def in_talk(self, text: str) -> str:
        """The request among whatever else people say."""
        say, talk = self.say, 0 if self._terse else self.rng.choice((0, 0.1, 0.3, 0.55, 0.8))
        if self.chance(talk * (0.4 if self.is_sentence else 1.6)):
            text = say("request", X=text)
        parts = [say("before")] if self.chance(talk * 0.8) else []
        parts += [*self.earlier, text]
        if self.later and self.chance(talk * 0.5):
            parts.append(say("after"))
        parts += [f"{say('stop')} {sentence}" for sentence in self.later]
        if self.chance(talk * 0.8):
            parts.append(say("after"))
        return " ".join([*parts, say("end")])

    def word(self, group: Group, key: str) -> str:
        """A name for one of the group's attributes."""
        if self._plain and key == "color" and group.color in vocab.COLORS:
            return str(group.color)
        word = self.say(getattr(group, key))
        while key == "color" and _CLASHES.get(group.shape, "?") in word:  # as in "light blue"
            word = self.say(getattr(group, key))
        if key == "color" and self.chance(0.07):
            word = f"{self.say('shade')} {word}"
        elif key == "color" and self.chance(0.03):
            word += self.rng.choice((" coloured", "-colored", " color"))
        elif key == "size" and self.chance(0.08):
            word = f"{self.say('very')} {word}"
        elif key != "texture" and self.chance(0.015):
            word += self.rng.choice(("-ish", "ish"))
        return word

    def phrase(self, group: Group, loose: bool = False, article: str | None = None) -> Phrase:
        """With `loose`, attributes may trail after commas, which in a list would be ambiguous."""
        say, plain = self.say, self._plain and group.shape in vocab.SHAPES
        noun = group.shape if plain else say(group.shape)
        words = {key: self.word(group, key) for key in ADJECTIVES if getattr(group, key)}
        before, after = [], []
        if group.shape in vocab.SHAPES and self.chance(0.04):  # "a round red thing"
            noun, form = say("shape"), self.rng.random()
            if form < 0.6:
                before.append(say(f"{group.shape}_like"))
            else:
                after.append(say("shaped", LIKE=f"@{group.shape}_like", AS=f"@{group.shape}_as"))
        for key, word in words.items():
            if key == "color" and group.color in vocab.COLORS and self.chance(0.012):
                after.append(say("color_of", W=word, THING=f"@{group.color}_thing"))
            elif not self.chance(self._after_noun):
                before.append(word)
            elif self._bare_after:
                after.append(word)
            elif loose and self.chance(0.5):
                after.append(say("loose", W=word))
            else:
                agreeing = "@that_is" if group.count == 1 else "@that_are"
                after.append(
                    say(f"tight_{key}", W=word, IS=agreeing, NOUN=f"@{group.texture}_noun")
                )
        if self.chance(0.12):
            self.rng.shuffle(before)
        if self.chance(0.07):
            before.insert(0, say("nice"))
        if "~" not in noun and self.chance(0.04):
            noun += f" {say('tag')}"
        self.rng.shuffle(after)
        start = (" , " if self.chance(0.04) else " ").join(before)
        one, many = (" ".join([start, form(noun), *after]) for form in (singular, plural))
        if article is None:
            article = self._article if self._terse or self.chance(0.85) else say("article")
        text = f"{article} {one}" if group.count == 1 else self._counted(group.count, one, many)
        return Phrase(text, noun, words)

    def _counted(self, count: int, one: str, many: str) -> str:
        if count == SOME:
            return self.say("some", PS=many)
        rule = "counted_2" if count == 2 and self.chance(0.06) else "counted"
        return self.say(rule, P=one, PS=many, **self._number(count))

    def _number(self, count: int) -> dict[str, str]:
        name = count if count <= MOST else "many"
        number = self.say(f"number_{name}")
        return {"N": number, "SEVERAL": f"@several_{name}", "TIMES": f"@times_{name}"}

    def _alone(self, group: Group) -> str:
        """One group, whose attributes and count may stand far from its noun."""
        say, scattered = self.say, self.chance(0.22)
        apart = [k for k in ADJECTIVES if getattr(group, k) and scattered and self.chance(0.6)]
        near, self._bare_after = group.without(*apart), self.chance(0.15)
        words = {key: self.word(group, key) for key in apart}
        text, noun, adjectives = self.phrase(near, loose=True)
        if group.count > 1 and self.chance(0.5 if scattered else 0.05):
            text = " ".join([say("article") * self.chance(0.1), *adjectives.values(), plural(noun)])
            self.later.append(say("later_count", **self._number(group.count)))
        one = group.count == 1
        name = singular(noun) if one else plural(noun)
        pronouns = ("it", "it", "is", "one") if one else ("them", "they", "are", "ones")
        values = dict(zip(("IT", "THEY", "BE", "ONE"), pronouns, strict=True)) | {"NAME": name}
        for key, word in words.items():
            if key == "color" and self.chance(0.25):
                self.earlier.append(say("earlier_color", W=word))
                text += f" {say('that_color')}"
            else:
                noun_rule = f"@{group.texture}_noun"
                self.later.append(say(f"later_{key}", W=word, NOUN=noun_rule, **values))
        self.rng.shuffle(self.later)
        if self.chance(0.04):
            unsaid = [key for key in ADJECTIVES if not getattr(group, key)] or ["place"]
            self.later.append(say("free", KEY=f"@field_{self.rng.choice(unsaid)}"))
        if self.chance(0.04):
            self.later.append(say("again", AGAIN=text, NAMES=plural(noun), **values))
        elif "color" in adjectives and self.chance(0.02):
            self.earlier.append(say("earlier_color", W=adjectives["color"]))
        if group.count > 1 and self.chance(0.08):
            return f"{text} {say('spread')}"
        return f"{text} {say('anywhere')}" if self.chance(0.06) else text

    def _listed(self, groups: Sequence[Group]) -> str:
        say, total = self.say, sum(group.count for group in groups)
        same = {key for key in ("shape", "color", "size") if len(_values(groups, key)) == 1}
        told_apart = all(group.color or group.size or group.texture for group in groups)
        if "shape" in same and told_apart and self.chance(0.7):
            return self._one_shape(groups, total)
        shared = [key for key in ("color", "size") if key in same and getattr(groups[0], key)]
        if shared and self.chance(0.45 if shared[0] == "color" else 0.15):
            rest = self._listed([group.without(shared[0]) for group in groups])
            word = say(getattr(groups[0], shared[0]))
            if not any(_CLASHES.get(group.shape, "?") in word for group in groups):
                return f"{rest} {say('all_alike', W=word, ALL='both' if total == 2 else 'all')}"
        if None not in _values(groups, "color") and self.chance(0.03):
            return self._colors_later(groups)
        # After "circle red", the next noun must come first too.
        if None not in _values(groups, "color") and self.chance(0.04):
            joint = self.rng.choice(("", ":", "-", "="))
            bare = (self.phrase(replace(group, color=None)).text for group in groups)
            pairs = zip(bare, groups, strict=True)
            joined = [f"{text} {joint} {self.word(group, 'color')}" for text, group in pairs]
            return self.rng.choice((" , ", " ; ", " \n ", " / ")).join(joined)
        if len(_values(groups, "count")) == 1 and groups[0].count > 1 and self.chance(0.25):
            items = [self.phrase(replace(group, count=1)).text for group in groups]
            return say("of_each", LIST=self._joined(items), **self._number(groups[0].count))
        items = [self.phrase(group).text for group in groups]
        if len(items) == 2 and self.chance(0.08):
            return say("pair", A=items[0], B=items[1])
        start = say("list_start", **self._number(total)) if self.chance(0.2) else ""
        left, right = self.rng.choice(("[]", "{}", "()", "<>")) if self.chance(0.05) else ("", "")
        return f"{start} {left} {self._joined(items)} {right} {say('list_end')}"

    def _joined(self, items: Sequence[str]) -> str:
        say = self.say
        if self.chance(0.1):
            mark = say("mark", I="{0}", LETTER="{1}", ORDINAL="{2}")
            mark = say("bullet") if self.chance(0.4) else mark
            marked = (
                f"{mark.format(at + 1, chr(ord('a') + at), ORDINALS[at % len(ORDINALS)])} {item}"
                for at, item in enumerate(items)
            )
            return self.rng.choice((" ", " \n ", " \n ", " , ", " ; ")).join(marked)
        if self._terse and self.chance(0.5):
            return f" {say('terse_separator')} ".join(items)
        separator, mixed, text = say("separator"), self.chance(0.12), items[0]
        for at, item in enumerate(items[1:], 2):
            if self.chance(0.5 if mixed or (at == len(items) and separator in ",;.") else 0.03):
                text += f" {say('last_separator')} {item}"
            else:
                text += f" {say('separator') if mixed else separator} {item}"
        return text

    def _one_shape(self, groups: Sequence[Group], total: int) -> str:
        """As in "three stars: two red, one blue"."""
        noun = self.say(groups[0].shape)
        keys = list(ADJECTIVES)
        if len(_values(groups, "color")) == 1 and groups[0].color and all(g.size for g in groups):
            noun = f"{self.word(groups[0], keys.pop())} {noun}"
        values = {"S": singular(noun), "SS": plural(noun), **self._number(total)}
        each = [" ".join(self.word(g, key) for key in keys if getattr(g, key)) for g in groups]
        if self.chance(0.15):  # "a red and two blue stars"
            items = [
                f"{'a' if group.count == 1 else self._number(group.count)['N']} {words}"
                for group, words in zip(groups, each, strict=True)
            ]
            name = values["S" if groups[-1].count == 1 else "SS"]
            return f"{' , '.join(items[:-1])} and {items[-1]} {name}"
        if total == len(groups) and self.chance(0.5):
            listed = (
                f"{' , '.join(each[:-1])} {self.rng.choice(('and', 'and', ',', '&'))} {each[-1]}"
            )
            return self.say("one_shape_in", WS=listed, **values)
        form, items = self.say("so_many", N="{0}", W="{1}", ONE="{2}"), []
        for group, words in zip(groups, each, strict=True):
            one = group.count == 1
            number = "a" if one and "{2}" in form else self._number(group.count)["N"]
            items.append(form.format(number, words, "one" if one else "ones"))
        if len(items) == total == 2 and self.chance(0.3):
            items[1] = f"the other {each[1]}"
        if self.chance(0.25):
            more = [
                f"a {words} one"
                if group.count == 1
                else f"{self._number(group.count)['N']} {words} ones"
                for group, words in zip(groups, each, strict=True)
            ]
            return self._joined([self.phrase(groups[0]).text, *more[1:]])
        return self.say("one_shape", EACH=self._joined(items), **values)

    def _colors_later(self, groups: Sequence[Group]) -> str:
        """As in "a star and a ring; the star is red, the ring is blue"."""
        phrases = [self.phrase(replace(group, color=None)) for group in groups]
        if len(_values(groups, "shape")) < len(groups):
            return self._joined([self.phrase(group).text for group in groups])
        verb = self.rng.choice(("is", "should be", "in", ""))
        pairs = zip(phrases, groups, strict=True)
        each = [f"the {singular(p.noun)} {verb} {self.word(group, 'color')}" for p, group in pairs]
        self.later.append(self.rng.choice((" , ", " and ")).join(each))
        return self._joined([phrase.text for phrase in phrases])

    def _related(self, groups: Sequence[Group], axis: str) -> str:
        say, step = self.say, -1 if self.chance(0.5) else 1
        (a, b), (side, other) = groups[::step], SIDES[axis][::step]
        first, second = self.phrase(a), self.phrase(b)
        values = {"A": first.text, "B": second.text}
        for name in ("prep", "place", "side", "its"):
            values |= {name: f"@{name}_{side}", f"other_{name}": f"@{name}_{other}"}
        if self._terse and self.chance(0.6):
            return say("terse_relation", **values)
        if side == "above" and self.chance(0.05):
            return (
                say("stacked", **values) if self.chance(0.7) else f"{first.text} on {second.text}"
            )
        if self.chance(0.02):
            return say("corrected", **values)
        if side == "left" and self.chance(0.06):
            return say("beside", **values)
        if a.shape != b.shape:
            names = [f"the {singular(phrase.noun)}" for phrase in (first, second)]
        elif a.color and b.color and a.color != b.color:
            colors = [phrase.adjectives["color"] for phrase in (first, second)]
            if a.count == b.count == 1 and not a.texture and not b.texture and self.chance(0.4):
                nouns = {"S": singular(first.noun), "SS": plural(first.noun)}
                return say("one_each", WA=colors[0], WB=colors[1], **nouns, **values)
            names = [f"the {color} one" for color in colors]
        else:
            return f"{first.text} {say(f'prep_{side}')} {second.text}"
        self.is_sentence = self.chance(0.33)
        rule = "relation_sentence" if self.is_sentence else "relation"
        text = say(rule, THE_A=names[0], THE_B=names[1], **values)
        return (
            f"{say('two_shapes')} {text}" if a.count == b.count == 1 and self.chance(0.05) else text
        )

    def _on_ground(self, text: str, background: str) -> str:
        ground, form = f"@{background}", self.rng.random()
        if form < 0.6:
            return f"{text} {self.say('on_ground', G=ground)}"
        sentence = self.say("ground_sentence", G=ground)
        if form < 0.8:
            self.later.append(sentence)
        else:
            self.earlier.append(
                f"{sentence} {self.rng.choice((',', ',', '.', 'with', 'and', ':'))}"
            )
        return text


def _values(groups: Sequence[Group], key: str) -> set[str | int | None]:
    return {getattr(group, key) for group in groups}
