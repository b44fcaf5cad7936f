"""The back end that listens to a real microphone and is a virtual one."""

import contextlib
import time

import numpy as np

from sordino.rt.engine.callback import Engine
from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.io.device import Request
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.io.pulse.cable import MONITOR, OUR_SOURCES, SINK, Cable
from sordino.rt.io.pulse.pactl import server_facts, sources
from sordino.rt.io.pulse.pump import Pump
from sordino.rt.io.pulse.streams import START_BLOCKS, Streams
from sordino.rt.limits import BLOCK_FRAMES

RATE_HZ = 48_000
BLOCK_S = 0.01
PATROL_S = 0.5  # Between looks for other programs on our sink.


class VirtualMic:
    """The Sordino source stays while the real microphone is away, since many programs list devices only once."""

    outputs = 1

    def __init__(self, request: Request) -> None:
        if request.plays or request.needs_jack:
            raise UsageError("the virtual microphone takes the place of an output device and of JACK; ask for only one")
        if request.channels not in (1, 2):
            raise UsageError(f"the virtual microphone has 1 or 2 channels, not {request.channels}")
        self.rate_hz = RATE_HZ if request.rate_hz is None else request.rate_hz
        self._block_frames = request.block_frames or round(BLOCK_S * self.rate_hz)
        self._wanted = request.input
        self._next_patrol_s = 0.0
        self._choose_microphone()
        self.context = Pump()
        self.context.fragment = np.zeros(2, np.int64)
        self.context.processed = np.zeros(BLOCK_FRAMES * request.channels, np.float32)
        self.audio_thread = self.context.thread
        self.audio_thread.prepare()
        self._streams = Streams(self.context, self.rate_hz, request.channels, self._block_frames)
        self._cable = Cable(self.rate_hz, request.channels)

    @property
    def description(self) -> str:
        return f"{self.server_name}, {self._block_frames}-frame blocks: {self._title} -> the microphone Sordino"

    @property
    def reported_latency_s(self) -> float:
        """What we ask for: a block on each side, and the queue between."""
        return (START_BLOCKS + 2) * self._block_frames / self.rate_hz

    def claim_midi(self, name: str) -> None:
        """The protocol has no MIDI."""

    def start(self, engine: Engine, inbox: Inbox) -> None:
        self._cable.make()
        self.resume(engine, inbox)

    def announce_latency(self, frames: int) -> None:
        """A client has no way to."""

    def tend(self) -> str | None:
        self._patrol()
        return None if self._streams.is_running else f"{self._title} or {self.server_name} has gone"

    def leave(self) -> None:
        self._streams.close()

    def reopen(self) -> None:
        if not self._cable.is_whole():
            self._cable.make()
        self._patrol()
        self._choose_microphone()

    def resume(self, engine: Engine, inbox: Inbox) -> None:
        self.context.engine, self.context.inbox = engine, inbox
        self._streams.open(self._source, SINK)

    def close(self) -> None:
        self._streams.close()
        self._cable.close()

    def _patrol(self) -> None:
        if time.monotonic() >= self._next_patrol_s:
            with contextlib.suppress(SordinoError):  # The streams tell of a server that has gone.
                self._cable.move_strangers(self._streams.playback_index)
            self._next_patrol_s = time.monotonic() + PATROL_S

    def _choose_microphone(self) -> None:
        facts, titles = server_facts(), sources()
        self.server_name = "PipeWire" if "PipeWire" in facts["Server Name"] else "PulseAudio"
        self._source = choose_source(self._wanted, facts["Default Source"], titles)
        self._title = titles[self._source]


def choose_source(wanted: str | None, default: str, titles: dict[str, str]) -> str:
    """Never choose our own output. A monitor would send a call its own sound, so only its whole name chooses one."""
    if wanted is not None and wanted.lower() in OUR_SOURCES:
        raise UsageError("Sordino cannot listen to itself; name the real microphone")
    if wanted in titles:
        return wanted
    real = [name for name in titles if name not in OUR_SOURCES and not name.endswith(MONITOR)]
    if not real:
        raise SordinoError("the sound server has no microphone; plug one in")
    if wanted is None:
        return default if default in real else real[0]
    found = [name for name in real if wanted.lower() in f"{name}\n{titles[name]}".lower()]
    if len(found) != 1:
        choices = ", ".join(f"{titles[name]} ({name})" for name in found or real)
        raise SordinoError(f"{'several' if found else 'no'} microphones match {wanted!r}; choose from: {choices}")
    return found[0]
