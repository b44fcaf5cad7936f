"""Graphs as users write them: plugins in a row, with parallel branches and inserts."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from sordino.rt.base.errors import UsageError
from sordino.rt.contract.plugin import Plugin
from sordino.rt.graphs.graph import Graph, Port, checked_blend
from sordino.rt.graphs.wiring import Group

MAX_NESTING = 32
MAX_BRANCHES = 64
NAME = re.compile(r"[^\W_][\w-]{0,63}")


class Chain(Graph):
    """`items` in a row: plugins, chains, `Parallel` and `Insert`. Iterating gives the plugins, however deep they lie.

    Each hears the events of the last one before it that sends any, or else the input's. The sound passes by a plugin
    that has no audio output, and ends at an instrument, which has no input. A second input named `side`
    hears the graph's side input.
    A chain within it keeps its MIDI mappings, under the names that its plugins get here.
    """

    def __init__(self, *items: "Item") -> None:
        super().__init__()
        self.items = items
        audio, events = self._add_row(items, self.input, self.input, 0)
        self.output(audio, events=events)

    def _add_row(self, items: Sequence["Item"], audio: Port, events: Port, depth: int) -> tuple[Port, Port]:
        if depth > MAX_NESTING:
            raise UsageError(f"a chain nests at most {MAX_NESTING} deep")
        for item in items:
            if isinstance(item, Chain):
                audio, events = self._add_nested(item, audio, events, depth + 1)
            else:
                insert = item if isinstance(item, Insert) else Insert(item)
                audio, events = self._add_insert(insert, audio, events, depth)
        return audio, events

    def _add_nested(self, chain: "Chain", audio: Port, events: Port, depth: int) -> tuple[Port, Port]:
        first = len(self.steps)
        ends = self._add_row(chain.items, audio, events, depth)
        self._take_mappings(chain, list(self.steps)[first:])
        return ends

    def _add_insert(self, insert: "Insert", audio: Port, events: Port, depth: int) -> tuple[Port, Port]:
        item, name, mix, bypass = insert.item, insert.name, insert.mix, insert.bypass
        if isinstance(item, Plugin):
            has_side = item.audio_inputs[1:] == ("side",)
            if len(item.audio_inputs) > 1 and not has_side:
                ports = ", ".join(item.audio_inputs)
                raise UsageError(
                    f"{item.name} has several inputs ({ports}), and a chain feeds one; use a sordino.Graph"
                )
            inputs = [audio, self.side] if has_side else [audio] if item.audio_inputs else []
            port = self.add(item, *inputs, events=events, name=name, mix=mix, bypass=bypass)
            return port if item.audio_outputs else audio, port if item.sends_events else events
        if isinstance(item, Parallel):
            ends = [self._add_nested(branch, audio, events, depth + 1) for branch in item.branches]
        else:
            ends = [self._add_row([item], audio, events, depth + 1)]
        audio = self.add(Group(), audio, [wet for wet, _ in ends], name=name, mix=mix, bypass=bypass)
        return audio, next((sent for _, sent in reversed(ends) if sent != events), events)

    def replaced(self, old: Plugin, new: Plugin) -> "Chain":
        def swapped(item: Item) -> Item:
            if isinstance(item, Chain):
                return Chain(*map(swapped, item.items))
            if isinstance(item, Parallel):
                return Parallel(*map(swapped, item.branches))
            if isinstance(item, Insert):
                return dataclasses.replace(item, item=swapped(item.item))
            return new if item is old else item

        chain = Chain(*map(swapped, self.items))
        chain.mappings = self.mappings
        return chain

    def __iter__(self) -> Iterator[Plugin]:
        return (step.plugin for step in self.steps.values() if not isinstance(step.plugin, Group))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"Chain({', '.join(map(repr, self.items))})"


class Parallel:
    """`branches` that hear the same input, and are lined up in time and summed. An empty chain is the dry path."""

    def __init__(self, *branches: "Item") -> None:
        if not 1 <= len(branches) <= MAX_BRANCHES:
            raise UsageError(f"there can be 1 to {MAX_BRANCHES} parallel branches, not {len(branches)}")
        self.branches = tuple(branch if isinstance(branch, Chain) else Chain(branch) for branch in branches)

    def __repr__(self) -> str:
        return f"Parallel({', '.join(map(repr, self.branches))})"


@dataclass(frozen=True)
class Insert:
    """One place in a chain, with a `name` for `set`, the share `mix` of its processed sound, and a `bypass`.

    The dry sound is delayed to match. Several plugins in one place are named `group`, `group2` and so on by default.
    """

    item: "Item"
    _: KW_ONLY
    name: str | None = None
    mix: float = 1.0
    bypass: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.item, Item):
            raise UsageError(f"expected a plugin such as Gain(db=3), not {self.item!r}")
        if self.name is not None and not (isinstance(self.name, str) and NAME.fullmatch(self.name)):
            raise UsageError(f"a name is a letter or digit and then up to 63 of those, - or _, not {self.name!r}")
        label = self.name or (self.item if isinstance(self.item, Plugin) else Group).name
        mix, bypass = checked_blend(label, self.mix, self.bypass)
        vars(self).update(mix=mix, bypass=bypass)


Item: TypeAlias = Plugin | Chain | Parallel | Insert
