"""The back end that listens to a real microphone and is a virtual one."""

import numpy as np

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.engine.callback import Engine
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.device import Request
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.io.pulse.cable import OUR_SOURCES, Cable
from sordino.rt.io.pulse.capture import Capture, Pump
from sordino.rt.io.pulse.pactl import default_source, server_name, sources

RATE_HZ = 48_000
BLOCK_S = 0.01
MONITOR = ".monitor"


class VirtualMic:
    """The Sordino source stays while the real microphone is away, since many programs list devices only once."""

    outputs = 1

    def __init__(self, request: Request) -> None:
        if request.plays or request.needs_jack:
            raise UsageError("the virtual microphone takes the place of an output device and of JACK; ask for only one")
        if request.channels not in (1, 2):
            raise UsageError(f"the virtual microphone has 1 or 2 channels, not {request.channels}")
        if request.rate_hz is not None:
            Chain().open(request.rate_hz)  # Refuses a bad rate before anything is sized by it.
        self.rate_hz = RATE_HZ if request.rate_hz is None else request.rate_hz
        self._block_frames = request.block_frames or round(BLOCK_S * self.rate_hz)
        self._wanted = request.input
        self._choose_microphone()
        self.context = Pump(fragment=np.zeros(2), processed=np.zeros(BLOCK_FRAMES * request.channels))
        self.audio_thread = self.context.thread
        self.audio_thread.prepare()
        self._capture = Capture(self.context, self.rate_hz, request.channels)
        self._cable = Cable(self.rate_hz, request.channels, self._block_frames)
        self.context.pipe = self._cable.pipe

    @property
    def description(self) -> str:
        return f"{self.server_name}, {self._block_frames}-frame blocks: {self._title} -> the microphone Sordino"

    @property
    def reported_latency_s(self) -> float:
        """What we ask for: a block from the microphone, and one in the pipe."""
        return 2 * self._block_frames / self.rate_hz

    def claim_midi(self, name: str) -> None:
        """The protocol has no MIDI."""

    def start(self, engine: Engine, inbox: Inbox) -> None:
        self._cable.make()
        self.resume(engine, inbox)

    def announce_latency(self, frames: int) -> None:
        """A client has no way to."""

    def tend(self) -> str | None:
        if not self._capture.is_running:
            return f"{self._title} or {self.server_name} has gone"
        return None if self._cable.tend() else "the microphone Sordino was removed"

    def leave(self) -> None:
        self._capture.close()

    def reopen(self) -> None:
        self._cable.make()
        self._choose_microphone()

    def resume(self, engine: Engine, inbox: Inbox) -> None:
        self.context.engine, self.context.inbox = engine, inbox
        self._capture.open(self._source)

    def close(self) -> None:
        self._capture.close()
        self._cable.close()

    def _choose_microphone(self) -> None:
        self.server_name, titles = server_name(), sources()
        self._source = choose_source(self._wanted, default_source(), titles)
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
