"""What a spoken word does to a live run: `next=pc 5`, `louder=gain.db by 3` or `bypass=bypass`."""

import functools
import re
import time
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sordino.rt.base.errors import UsageError
from sordino.rt.contract.midi import CONTROL, NOTE_OFF, NOTE_ON, PROGRAM
from sordino.rt.contract.parameters import Number, Switch, look_up
from sordino.rt.graphs.mapping import CHANNELS, NUMBER, live_parameter
from sordino.rt.io.midi.inbox import load_inbox
from sordino.rt.live.live import Live
from sordino.rt.presets.chain_text import parse_setting

MIDI_TEXT = re.compile(r"(?:ch(\d{1,9}):)?(pc|cc|note)((?: \d{1,9})*)", re.IGNORECASE)
MIDI_KINDS = {"pc": (PROGRAM, "PROGRAM"), "cc": (CONTROL, "CONTROLLER VALUE"), "note": (NOTE_ON, "KEY VELOCITY")}
NOTE_NS = 100_000_000


class Commands:
    """Rules of the form `WORD=ACTION`, checked against the words and the graph before any audio runs."""

    def __init__(self, rules: Iterable[str], words: Sequence[str], live: Live) -> None:
        self._live, self._posted_ns = live, 0
        self.actions: dict[str, list[Callable[[], None]]] = {}
        for rule in rules:
            word, _, action = unicodedata.normalize("NFC", rule).rpartition("=")
            word, action = word.strip(), " ".join(action.split())
            if not (word and action):
                raise UsageError(f'write a rule like "next=pc 5", "louder=gain.db by 3" or "stop=bypass", not {rule!r}')
            word = word if word in words else look_up("word", word, words)
            midi = MIDI_TEXT.fullmatch(action)
            self.actions.setdefault(word, []).append(self._message(midi) if midi else self._change(action))

    def obey(self, word: str) -> None:
        """Call this from one thread."""
        for action in self.actions.get(word, ()):
            action()

    def _message(self, text: re.Match[str]) -> Callable[[], None]:
        channel, kind, data = int(text[1] or 1), text[2].lower(), [int(number) for number in text[3].split()]
        status, form = MIDI_KINDS[kind]
        if len(data) != len(form.split()) or max(data) > 127 or not 1 <= channel <= CHANNELS:
            raise UsageError(f"write `[ch1:]{kind} {form}`, with channels 1 to 16 and numbers to 127, not {text[0]!r}")
        if self._live.request.midi_out is None:
            raise UsageError(f"`{text[0]}` sends MIDI; name a port with --midi-out")
        # The message takes the way of MIDI from a port, which has room for one sender.
        if self._live.request.midi_in is not None or self._live.graph.event_output != self._live.graph.input:
            raise UsageError(f"`{text[0]}` cannot be sent beside --midi-in or a chain's own MIDI; use `recognize`")
        return functools.partial(self._post, status | channel - 1, *data)

    def _change(self, text: str) -> Callable[[], None]:
        name, _, setting = text.partition(" ")
        path, parameter = live_parameter(name, self._live.graph)
        if isinstance(parameter, Number) and (step := re.fullmatch(f"by ({NUMBER})", setting)):
            return functools.partial(self._step, path, float(step[1]))
        if not setting:
            if not isinstance(parameter, Switch):
                raise UsageError(f"give {path} a value ({parameter.range_text}), or a step such as `{path} by 3`")
            return lambda: self._live.set(path, not self._live.get(path))
        value: Any = parse_setting(parameter, setting)
        encoded = parameter.encode(path, value)
        return functools.partial(self._live.set, path, bool(encoded) if isinstance(parameter, Switch) else value)

    def _step(self, path: str, by: float) -> None:
        now, scale = self._live.get(path), self._live.parameters[path].scale_at(self._live.rate_hz)
        self._live.set(path, min(max((scale.default if isinstance(now, str) else now) + by, scale.low), scale.high))

    def _post(self, status: int, data1: int, data2: int = 0, delay_ns: int = 0) -> None:
        self._posted_ns = max(self._posted_ns, time.perf_counter_ns() + delay_ns)  # The inbox wants them in order.
        load_inbox().functions["post"](self._live.inbox.address, self._posted_ns, status, data1, data2)
        if status & 0xF0 == NOTE_ON:
            self._post(NOTE_OFF | status & 0x0F, data1, 0, NOTE_NS)
