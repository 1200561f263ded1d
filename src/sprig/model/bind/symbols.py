"""The nonterminals and rules of the binding grammar.

A nonterminal is a *state*, which chooses the ground, and the set of object slots that its region
must still draw. A rule hands each slot to exactly one child, so every object is drawn once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from sprig.kernels.inside import Wiring
from sprig.model.bind.config import BindConfig


class State(IntEnum):
    OPEN = 0
    FIRST_ZONE = 1  # the root may split into two zones, each with its own ground
    SECOND_ZONE = 2
    WALL = 3
    ENCLOSURE = 4  # one slot, from which strips of open ground or of wall are cut


PALETTES = len(State) - 1
"""Each state has its own weights on the palette, but an enclosure shares those of open ground."""


class Symbol(NamedTuple):
    state: State
    slots: int  # a bit for each


class Kind(NamedTuple):
    """Rules that differ only in which slots they move, or in their zone, share their tables."""

    family: str
    low: int  # how many slots expand to the low child
    high: int


@dataclass(frozen=True, eq=False)
class Inventory:
    """Tables over S nonterminals, R rules sorted by parent, and K kinds of rule."""

    symbols: tuple[Symbol, ...]
    kinds: tuple[Kind, ...]
    state: Tensor  # [S]
    load: Tensor  # [S] how many slots it holds
    holder: Tensor  # [S] 1 + its last slot, or 0 with none
    holds: Tensor  # bool [S, slots]
    can_start: Tensor  # bool [S]
    parent: Tensor  # [R]
    children: Tensor  # [2, R] low and high
    root_rules: Tensor  # those whose parent can start
    kind: Tensor  # [R]
    loads: Tensor  # [2, K] of the low and the high child
    root_only: Tensor  # bool [K]
    wiring: Wiring


def _symbols(config: BindConfig) -> list[Symbol]:
    wide = [State.OPEN, *([State.FIRST_ZONE, State.SECOND_ZONE] if config.zones else [])]
    symbols = [Symbol(state, slots) for state in wide for slots in range(2**config.slots)]
    if config.enclosure:
        symbols += [Symbol(State.ENCLOSURE, 0), Symbol(State.ENCLOSURE, 1), Symbol(State.WALL, 0)]
    return symbols


def _can_start(symbol: Symbol) -> bool:
    """A picture of n objects uses the first n slots."""
    is_prefix = symbol.slots & (symbol.slots + 1) == 0
    return (symbol.state == State.OPEN and is_prefix) or symbol == (State.ENCLOSURE, 1)


def _expansions(symbol: Symbol, config: BindConfig) -> Iterator[tuple[str, Symbol, Symbol]]:
    """The family and the two children of each of a symbol's rules."""
    state, slots = symbol
    if symbol == (State.ENCLOSURE, 1):
        for family, strip in (("margin", Symbol(state, 0)), ("wall", Symbol(State.WALL, 0))):
            yield family, strip, symbol
            yield family, symbol, strip
        return
    for low in (part for part in range(slots + 1) if part & slots == part):
        yield "share", Symbol(state, low), Symbol(state, slots - low)
        if config.zones and _can_start(symbol):
            yield "zones", Symbol(State.FIRST_ZONE, low), Symbol(State.SECOND_ZONE, slots - low)


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # the cached tables must stay usable in training
def get_inventory(config: BindConfig, device: torch.device | str = "cpu") -> Inventory:
    symbols = _symbols(config)
    number = {symbol: index for index, symbol in enumerate(symbols)}
    kinds: dict[Kind, int] = {}
    rules = []
    for symbol in symbols:
        for family, low, high in _expansions(symbol, config):
            kind = Kind(family, low.slots.bit_count(), high.slots.bit_count())
            rules.append(
                (number[symbol], number[low], number[high], kinds.setdefault(kind, len(kinds)))
            )

    def table(values: object) -> Tensor:
        return torch.tensor(values, device=device)

    parent, left, right, kind_of = table(rules).T.contiguous()
    start = torch.searchsorted(parent, table(range(len(symbols) + 1)))
    return Inventory(
        tuple(symbols),
        tuple(kinds),
        state=table([int(symbol.state) for symbol in symbols]),
        load=table([symbol.slots.bit_count() for symbol in symbols]),
        holder=table([symbol.slots.bit_length() for symbol in symbols]),
        holds=table([[bool(s.slots >> j & 1) for j in range(config.slots)] for s in symbols]),
        can_start=table([_can_start(symbol) for symbol in symbols]),
        parent=parent,
        children=torch.stack([left, right]),
        root_rules=table([i for i, rule in enumerate(rules) if _can_start(symbols[rule[0]])]),
        kind=kind_of,
        loads=table([(kind.low, kind.high) for kind in kinds]).T,
        root_only=table([kind.family == "zones" for kind in kinds]),
        wiring=Wiring(left, right, start[:-1], start, int(start.diff().max())),
    )
