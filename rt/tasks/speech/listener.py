"""Words from a live run's input, decoded on a thread that the audio never waits for, and what they do to the run."""

import functools
import re
import threading
import time
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from sordino.kernels.jit import Floats
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import log
from sordino.rt.contract.midi import CONTROL, NOTE_OFF, NOTE_ON, PROGRAM
from sordino.rt.contract.parameters import Number, Switch, look_up
from sordino.rt.engine.node import load_plugin
from sordino.rt.graphs.mapping import CHANNELS, NUMBER, live_parameter
from sordino.rt.io.midi.inbox import load_inbox
from sordino.rt.live.live import Live
from sordino.rt.plugins.mono import Mono
from sordino.rt.presets.chain_text import parse_setting
from sordino.rt.tasks.speech.endpoints import STEP_S, Endpointer, Utterance
from sordino.rt.tasks.speech.model import WordModel
from sordino.rt.tasks.speech.recogniser import HeardWord
from sordino.rt.tasks.speech.recognition import CONFIDENCE, Decoder
from sordino.rt.tasks.speech.sources import Mixdown
from sordino.rt.tasks.speech.stored import Profile

MIDI_TEXT = re.compile(r"(?:ch(\d{1,9}):)?(pc|cc|note)((?: \d{1,9})*)", re.IGNORECASE)
MIDI_KINDS = {"pc": (PROGRAM, "PROGRAM"), "cc": (CONTROL, "CONTROLLER VALUE"), "note": (NOTE_ON, "KEY VELOCITY")}
NOTE_NS = 100_000_000


class Commands:
    """Rules of the form `WORD=ACTION`, checked against the words and the graph before any audio runs."""

    def __init__(self, rules: Iterable[str], words: Sequence[str], live: Live) -> None:
        self._live, self._posted_ns = live, 0
        self.actions: dict[str, list[Callable[[], None]]] = {}  # By word. Call them from one thread.
        for rule in rules:
            word, _, action = unicodedata.normalize("NFC", rule).rpartition("=")
            word, action = word.strip(), " ".join(action.split())
            if not (word and action):
                raise UsageError(f'write a rule like "next=pc 5", "louder=gain.db by 3" or "stop=bypass", not {rule!r}')
            word = word if word in words else look_up("word", word, words)
            midi = MIDI_TEXT.fullmatch(action)
            self.actions.setdefault(word, []).append(self._message(midi) if midi else self._change(action))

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
            return lambda: self._set(path, not self._live.get(path))
        value: Any = parse_setting(parameter, setting)
        encoded = parameter.encode(path, value)
        return functools.partial(self._set, path, bool(encoded) if isinstance(parameter, Switch) else value)

    def _step(self, path: str, by: float) -> None:
        now, scale = self._live.get(path), self._live.parameters[path].scale_at(self._live.rate_hz)
        self._set(path, min(max((scale.default if isinstance(now, str) else now) + by, scale.low), scale.high))

    def _set(self, path: str, value: float) -> None:
        try:
            self._live.change({path: value})
        except SordinoError as error:  # Such as a setting that cannot be remembered. The audio goes on.
            log.warning("%s", error)

    def _post(self, status: int, data1: int, data2: int = 0, delay_ns: int = 0) -> None:
        self._posted_ns = max(self._posted_ns, time.perf_counter_ns() + delay_ns)  # The inbox wants them in order.
        load_inbox().functions["post"](self._live.inbox.address, self._posted_ns, status, data1, data2)
        if status & 0xF0 == NOTE_ON:
            self._post(NOTE_OFF | status & 0x0F, data1, 0, NOTE_NS)


class Microphone:
    """Read it several times a second: the audio thread does not wait, and its tap holds only one."""

    def __init__(self, live: Live, rate_hz: int) -> None:
        self._live, self._rate_hz = live, rate_hz
        self.lost_s, self._frame = 0.0, 0
        self._follow()

    def read(self) -> Floats:
        """Return what has come in since the last call."""
        if self._live.input_tap is not self._tap:  # The device's rate has changed.
            self._follow()
        end_frame = self._tap.end_frame()
        start_frame = max(self._frame, end_frame - self._tap.rings.shape[1])
        audio, gone_frames = self._tap.read(start_frame, end_frame)
        self.lost_s += (start_frame - self._frame + gone_frames) / self._tap.rate_hz
        self._frame = end_frame
        return self._mixdown.process(audio[gone_frames:])

    def tell_of_losses(self) -> None:
        if self.lost_s:
            log.warning(f"the computer was too busy to listen to {self.lost_s:.1f} s of the input")

    def _follow(self) -> None:
        self._tap = self._live.input_tap
        self._frame = self._tap.end_frame()
        self._mixdown: Mixdown = Mixdown(self._tap.rate_hz, self._tap.channels, self._rate_hz)


class Listener:
    """Listens to the input of a running `Live` for the length of a `with` block.

    `on` holds rules such as `"louder=gain.db by 3"`, which a word obeys when it is said alone. `heard` is called, on
    the listener's thread, with the words of each utterance. Making one compiles, so do that before `live` starts.
    """

    def __init__(
        self,
        live: Live,
        *,
        words: WordModel,
        on: Iterable[str] = (),
        heard: Callable[[list[HeardWord]], object] | None = None,
        voice: Profile | None = None,
        adapt: str | None = None,
        confidence: float = CONFIDENCE,
    ) -> None:
        self._live, self._heard = live, heard
        self._decoder, self._commands = Decoder(words, voice, adapt, confidence), Commands(on, words.words, live)
        self._decoder.decode(Utterance(0.0, np.hanning(words.rate_hz // 10).astype(np.float32)))
        load_plugin(Mono)
        self.latest: list[HeardWord] = []  # Of the last utterance that had any.
        self.obeyed = 0  # How many commands.

    def __enter__(self) -> Self:
        self._microphone = Microphone(self._live, self._decoder.model.rate_hz)
        self._stopping, self._threads = threading.Event(), ThreadPoolExecutor(1)
        self._listening = self._threads.submit(self._listen)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._live.gate.nudge()
        self._threads.shutdown()
        self._microphone.tell_of_losses()
        self.check()

    def check(self) -> None:
        """Raise what has ended the listening, if anything has."""
        if self._listening.done():
            self._listening.result()

    def _listen(self) -> None:
        endpointer = Endpointer(self._decoder.model.rate_hz)
        while not self._stopping.wait(STEP_S):
            for utterance in endpointer.feed(self._microphone.read()):
                self._take(utterance, may_command=True)
            self._live.gate.wait(self._stopping.is_set)
        for utterance in [*endpointer.feed(self._microphone.read()), *endpointer.finish()]:
            self._take(utterance, may_command=False)

    def _take(self, utterance: Utterance, *, may_command: bool) -> None:
        if not (self._heard or self._decoder.may_be_command(utterance)):
            return  # Decoding music or talk would only keep the next command waiting.
        words = self._decoder.decode(utterance)
        command = self._decoder.command_in(utterance, words) if may_command and self._commands.actions else None
        if command and command.word in self._commands.actions:
            for action in self._commands.actions[command.word]:
                action()
            self.obeyed += 1
        if sure := self._decoder.sure(words):
            self.latest = sure
            if self._heard:
                self._heard(sure)
