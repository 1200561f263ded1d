r"""A context-free grammar of phrases, read from `rules/`.

rule: 3* likely | other      alternatives, which may have weights
<a|b|>                       a choice in place
{name}                       a value given by the caller, or else another rule
\| \< \> \{ \} \\ \n         those signs themselves, and a line break
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import yaml

RULES = Path(__file__).with_name("rules")


class Reference(NamedTuple):
    name: str


Choice = list[list["str | Reference | Choice"]]
"""Each alternative stands in the list as often as its weight says."""


@cache
def load_rules() -> dict[str, Choice]:
    texts: dict[str, str] = {}
    for path in sorted(RULES.glob("*.yaml")):
        texts |= yaml.safe_load(path.read_text(encoding="utf-8"))
    return {name: parse(text) for name, text in texts.items()}


def parse(text: str) -> Choice:
    return _choice(iter(re.findall(r"\\.|\{\w+\}|[<>|]|[^\\{<>|]+", text)))


def _choice(tokens: Iterator[str]) -> Choice:
    """Up to the next unmatched >."""
    choice: Choice = []
    parts: list[str | Reference | Choice] = []
    weight = 1
    for token in tokens:
        if token == ">":
            break
        if token == "|":
            choice += [parts] * weight
            parts, weight = [], 1
        elif token == "<":
            parts.append(_choice(tokens))
        elif token[0] == "{":
            parts.append(Reference(token[1:-1]))
        elif token[0] == "\\":
            parts.append("\n" if token[1] == "n" else token[1])
        elif not parts and (weighted := re.match(r" *(\d+)\*", token)):
            weight = int(weighted[1])
            parts.append(token[weighted.end() :])
        else:
            parts.append(token)
    return choice + [parts] * weight


class Expander:
    """Draws phrases. `{any}` is one of `vocabulary`, or a noun of the rules if that is empty."""

    def __init__(self, rng: Random, vocabulary: Sequence[str] = ()) -> None:
        self._random, self._vocabulary, self._rules = rng.random, vocabulary, load_rules()

    def __call__(self, rule: str, **values: str) -> str:
        """A value such as "@red" stands for that rule."""
        return self._expand(self._rules[rule], values).strip(" ")

    def _expand(self, choice: Choice, values: Mapping[str, str]) -> str:
        text = ""
        for part in choice[int(self._random() * len(choice))]:
            if isinstance(part, str):
                text += part
            elif isinstance(part, Reference):
                text += self._named(part.name, values)
            else:
                text += self._expand(part, values)
        return text

    def _named(self, name: str, values: Mapping[str, str]) -> str:
        if name in values:
            if not values[name].startswith("@"):
                return values[name]
            name = values[name][1:]
        if name == "any":
            if self._vocabulary:
                return self._vocabulary[int(self._random() * len(self._vocabulary))]
            name = "noun"
        return self._expand(self._rules[name], values).strip(" ")


def spelled_out(choice: Choice) -> set[str]:
    """Every phrase of a rule that refers to no other."""
    phrases = set()
    for parts in choice:
        heads = {""}
        for part in parts:
            if isinstance(part, Reference):
                raise ValueError(f"{part.name} is another rule")
            tails = {part} if isinstance(part, str) else spelled_out(part)
            heads = {head + tail for head in heads for tail in tails}
        phrases |= heads
    return phrases
