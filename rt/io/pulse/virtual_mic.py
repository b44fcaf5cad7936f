"""The back end that listens to a real microphone and is a virtual one."""

import contextlib
import math
import threading
import time

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import log
from sordino.rt.base.runtime_folder import runtime_folder
from sordino.rt.engine.callback import Engine
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.device import Request
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.io.pulse.connection import Connection, Listener
from sordino.rt.io.pulse.keeper import Keeper
from sordino.rt.io.pulse.pipewire_streams import PipeWireStreams
from sordino.rt.io.pulse.pulse_stream import PulseStream
from sordino.rt.io.pulse.reference import new_reference
from sordino.rt.io.pulse.sources import (
    MONITOR,
    OUR_SOURCES,
    SILENCE_S,
    SOURCE,
    SilenceWriter,
    listeners_of,
    make_sources,
    remember_mute,
    remove_sources,
    starving,
)

RATE_HZ = 48_000
BLOCK_S = 0.01
PIPEWIRE_BLOCK_S = 512 / 48_000  # It rounds down to a power of two.
PATCHED_LOOK_S = 2.0  # No news tells when a program that is patched to PipeWire's ports leaves.


class VirtualMic:
    """The Sordino source stays while the real microphone is away, since many programs list devices only once.

    Once started, one thread tends it: `catch_up`, then `leave` or `resume` as needed, then `await_news`.
    """

    outputs = 1

    def __init__(self, request: Request) -> None:
        if request.plays or request.needs_jack:
            raise UsageError("the virtual microphone takes the place of an output device and of JACK; ask for only one")
        if request.channels not in (1, 2):
            raise UsageError(f"the virtual microphone has 1 or 2 channels, not {request.channels}")
        if request.rate_hz is not None:
            Chain().open(request.rate_hz)  # Refuses a bad rate before anything is sized by it.
        self.rate_hz = RATE_HZ if request.rate_hz is None else request.rate_hz
        self._request, self._folder = request, runtime_folder()
        self._listeners: list[Listener] = []
        self._source: str | None = None
        self._route: tuple[int, ...] | None = None  # The numbers of the sources that the sound goes between.
        self._silence = SilenceWriter(self._folder)
        self._reconnecting, self._muting = threading.Lock(), threading.Lock()
        self._surveyed_s, self._has_news = 0.0, True
        self.microphone: str | None = None
        self.is_muted = False
        with contextlib.ExitStack() as stack:
            self._server = Connection()
            stack.callback(lambda: self._server.close())
            self._server.subscribe()
            self._survey = self._server.survey()
            self._choose_microphone()
            is_pipewire = self._survey.is_pipewire
            self.server_name = "PipeWire" if is_pipewire else "PulseAudio"
            usual_frames = math.ceil((PIPEWIRE_BLOCK_S if is_pipewire else BLOCK_S) * self.rate_hz)
            self._block_frames = request.block_frames or usual_frames
            reference = new_reference(self.rate_hz, request.channels, is_used=request.has_side)
            sizes = self.rate_hz, request.channels, self._block_frames, reference
            self._audio = PipeWireStreams(*sizes) if is_pipewire else PulseStream(self._folder / SOURCE, *sizes)
            self.context, self.audio_thread = self._audio.context, self._audio.context.thread
            self._keeper = Keeper(self._folder)
            stack.pop_all()

    @property
    def description(self) -> str:
        return f"{self.server_name}, {self._block_frames}-frame blocks: {self.microphone} -> the microphone Sordino"

    @property
    def reported_latency_s(self) -> float:
        """What we ask for: a block from the microphone, which is passed on as it comes."""
        return self._block_frames / self.rate_hz

    @property
    def listeners(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.program for each in self._listeners if not each.is_paused))

    @property
    def is_wanted(self) -> bool:
        return bool(self.listeners) or not self._request.may_sleep

    @property
    def is_asleep(self) -> bool:
        return self._route is None and not self.is_wanted

    @property
    def should_retry(self) -> bool:
        """Whether something is amiss whose end no news will announce."""
        return self._has_news or (self.is_wanted and self._source is not None)

    @property
    def is_on_course(self) -> bool:
        """Whether the sound still flows, and from the microphone that it should."""
        return self._route == self._wanted_route() and self._audio.is_flowing

    def set_muted(self, is_muted: bool) -> None:
        with self._muting, Connection() as server:
            server.set_muted(SOURCE, is_muted)
            self.is_muted = is_muted

    def claim_midi(self, name: str) -> None:
        """The protocol has no MIDI."""

    def announce_latency(self, frames: int) -> None:
        """A client has no way to."""

    def start(self, engine: Engine, inbox: Inbox) -> None:
        """It opens the microphone even if nobody listens, so that a failure shows now and not in a call."""
        self.catch_up()
        self.resume(engine, inbox)

    def catch_up(self) -> None:
        """Take in the news, and make what is missing. Raise while the server or the real microphone is away."""
        if self._has_news:
            self._take_in_news()
        self._choose_microphone()

    def _take_in_news(self) -> None:
        if not self._server.is_open:
            self._listeners, self.microphone, self._source = [], None, None
            self._survey = self._survey._replace(sources={}, listeners={})
            self._reconnect()
        with self._muting:  # Or an answer from before a change could overwrite it.
            self._survey = self._server.survey()
            self._survey = make_sources(self._server, self._survey, self._folder, self.rate_hz, self._request.channels)
            self.is_muted = self._survey.sources[SOURCE].is_muted
        remember_mute(self._folder, self.is_muted)
        self._listeners, self._surveyed_s = listeners_of(SOURCE, self._survey), time.monotonic()
        self._has_news = False

    def await_news(self, timeout_s: float | None) -> bool:
        """Return whether there is any. Meanwhile, listeners who would get nothing get silence."""
        if self._has_news and not self._server.is_open:
            time.sleep(timeout_s or 0)
            return False
        hungry = [name for name in starving(self._survey) if name != SOURCE or self._route is None]
        deadline_s = time.monotonic() + (timeout_s or 0)
        while not (has_news := self._server.await_news(SILENCE_S if hungry else timeout_s)) and hungry:
            self._silence.write(hungry, self._survey)
            if timeout_s is not None and time.monotonic() > deadline_s:
                break
        is_patched = self._listeners != self._survey.listeners.get(SOURCE, [])
        self._has_news |= has_news or (is_patched and time.monotonic() > self._surveyed_s + PATCHED_LOOK_S)
        return has_news

    def interrupt(self) -> None:
        """End `await_news`. [thread-safe]"""
        with self._reconnecting:
            self._server.interrupt()

    def leave(self) -> None:
        self._audio.close()
        self._route = None

    def resume(self, engine: Engine, inbox: Inbox) -> None:
        assert self._source
        self.context.engine, self.context.inbox = engine, inbox
        self._route = self._wanted_route()
        self._audio.open(self._source, self._monitor)

    def close(self) -> None:
        self._audio.close()
        has_work = True
        with self._server, contextlib.suppress(SordinoError):  # The keeper tries again.
            listeners = remove_sources(self._server, self._folder)
            has_work = bool(listeners)
            _warn_of_silence(listeners)
        self._keeper.release(has_work=has_work)

    @property
    def _monitor(self) -> str | None:
        """The source with what the loudspeakers play, if the graph wants it and it is not the microphone itself."""
        name = self._survey.default_sink + MONITOR
        return name if self._request.has_side and name in self._survey.sources and name != self._source else None

    def _wanted_route(self) -> tuple[int, ...]:
        return tuple(self._survey.sources[name].number for name in (self._source, SOURCE, self._monitor) if name)

    def _reconnect(self) -> None:
        try:
            server = Connection()
        except SordinoError as error:
            raise SordinoError(f"{self.server_name} has gone") from error
        with self._reconnecting:
            self._server.close()
            self._server = server
        server.subscribe()

    def _choose_microphone(self) -> None:
        titles = {name: source.title for name, source in self._survey.sources.items() if not source.is_ours}
        defaults = [self._survey.default_source, *filter(None, [self._source])]
        try:
            self._source = choose_source(self._request.input, defaults, titles)
        except SordinoError:
            self._source = self.microphone = None
            raise
        self.microphone = titles[self._source]


def microphones() -> dict[str, str]:
    """Return the description of each real microphone, by its name."""
    with Connection() as server:
        return _real({name: source.title for name, source in server.survey().sources.items() if not source.is_ours})


def warn_of_listeners_left() -> None:
    """For whoever has stopped a run in the background, whose own warning goes to its log."""
    with contextlib.suppress(SordinoError), Connection() as server:  # With no server, nobody listens.
        _warn_of_silence(listeners_of(SOURCE, server.survey()))


def _warn_of_silence(listeners: list[Listener]) -> None:
    if programs := ", ".join(dict.fromkeys(each.program for each in listeners)):
        log.warning("%s now hears silence; start sordino again, or choose another microphone there", programs)


def _real(titles: dict[str, str]) -> dict[str, str]:
    return {name: title for name, title in titles.items() if name not in OUR_SOURCES and not name.endswith(MONITOR)}


def choose_source(wanted: str | None, defaults: list[str], titles: dict[str, str]) -> str:
    """Never choose our own output. A monitor would send a call its own sound, so only its whole name chooses one."""
    if wanted is not None and wanted.lower() in OUR_SOURCES:
        raise UsageError("Sordino cannot listen to itself; name the real microphone")
    if wanted in titles:
        return wanted
    real = _real(titles)
    if not real:
        raise SordinoError("the sound server has no microphone; plug one in")
    if wanted is None:
        return next(name for name in [*defaults, *real] if name in real)
    found = [name for name in real if wanted.lower() in f"{name}\n{titles[name]}".lower()]
    if len(found) != 1:
        choices = ", ".join(f"{titles[name]} ({name})" for name in found or real)
        raise SordinoError(f"{'several' if found else 'no'} microphones match {wanted!r}; choose from: {choices}")
    return found[0]
