"""Questions, orders and news through PulseAudio's protocol, which PipeWire speaks too."""

import contextlib
import ctypes
import os
import time
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

from sordino.rt.base.errors import SordinoError
from sordino.rt.io.pulse.libraries import libpulse

PATIENCE_S = 5
NO_AUTOSPAWN, CONTEXT_READY, OPERATION_DONE = 1, 4, 1
SOURCES, SOURCE_OUTPUTS, SERVER = 0x2, 0x8, 0x80  # What a client may subscribe to.
NO_INDEX = 0xFFFF_FFFF
FOR_EVER_US = -1
MARK_KEY, MARK_VALUE = "sordino.owns", "virtual-mic"  # A property of the sources that we make, and of no others.

SampleSpec, PerChannel = c_uint32 * 3, c_uint32 * 33  # The format, rate and channels; a channel map, or volumes.


class _ServerInfo(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("user", "host", "version", "name")),
        ("sample_spec", SampleSpec),
        ("default_sink", c_char_p),
        ("default_source", c_char_p),
    )


class _SourceInfo(ctypes.Structure):
    _fields_ = (
        *(("name", c_char_p), ("index", c_uint32), ("description", c_char_p)),
        *(("format", c_int), ("rate", c_uint32), ("channels", c_uint8), ("channel_map", PerChannel)),
        *(("module", c_uint32), ("volume", PerChannel), ("mute", c_int)),
        *(("sink", c_uint32), ("sink_name", c_char_p), ("latency", c_uint64), ("driver", c_char_p)),
        *(("flags", c_int), ("properties", c_void_p)),
    )


class _SourceOutputInfo(ctypes.Structure):
    _fields_ = (
        *(("index", c_uint32), ("name", c_char_p), ("module", c_uint32), ("client", c_uint32), ("source", c_uint32)),
        *(("sample_spec", SampleSpec), ("channel_map", PerChannel), ("latencies", c_uint64 * 2)),
        *(("resampler", c_char_p), ("driver", c_char_p), ("properties", c_void_p), ("corked", c_int)),
    )


class Source(NamedTuple):
    number: int
    title: str
    rate_hz: int
    channels: int
    module: int
    is_muted: bool
    is_ours: bool


class Listener(NamedTuple):
    program: str
    is_paused: bool


class Survey(NamedTuple):
    """What the server had at one moment."""

    is_pipewire: bool
    default_source: str
    sources: dict[str, Source]
    listeners: dict[str, list[Listener]]  # For each source.
    default_sink: str


class Connection(contextlib.ExitStack):
    """Only one thread at a time may use it, except to `interrupt`."""

    def __init__(self) -> None:
        super().__init__()
        pa = self._pa = libpulse()
        self._has_news = False
        with contextlib.ExitStack() as stack:
            self.mainloop = pa.pa_mainloop_new()
            stack.callback(pa.pa_mainloop_free, self.mainloop)
            self.context = pa.pa_context_new(pa.pa_mainloop_get_api(self.mainloop), b"Sordino")
            stack.callback(pa.pa_context_unref, self.context)
            stack.callback(pa.pa_context_disconnect, self.context)
            pa.pa_context_connect(self.context, None, NO_AUTOSPAWN, None)
            if not self.reaches(CONTEXT_READY, lambda: pa.pa_context_get_state(self.context)):
                raise self.failure("the virtual microphone needs a running PipeWire or PulseAudio")
            self.push(stack.pop_all())

    @property
    def is_open(self) -> bool:
        return bool(self._pa.pa_context_get_state(self.context) == CONTEXT_READY)

    def subscribe(self) -> None:
        """From now on, a change of sources, listeners or defaults is news."""
        self._on_news = CFUNCTYPE(None)(lambda: setattr(self, "_has_news", True))
        self._pa.pa_context_set_subscribe_callback(self.context, self._on_news, None)
        self._ask("subscribe", [SOURCES | SOURCE_OUTPUTS | SERVER])

    def await_news(self, timeout_s: float | None) -> bool:
        """Return whether anything has changed since the last survey. The end of the connection is news too."""
        deadline_s = None if timeout_s is None else time.monotonic() + timeout_s
        while not self._has_news and self.is_open:
            if deadline_s is not None and time.monotonic() >= deadline_s:
                return False
            self._iterate(deadline_s)
        return True

    def interrupt(self) -> None:
        """Make news. [thread-safe, while the connection has not been closed]"""
        self._has_news = True
        self._pa.pa_mainloop_wakeup(self.mainloop)

    def survey(self) -> Survey:
        self._has_news = False
        facts: list[str] = []
        sources: dict[str, Source] = {}
        streams: list[tuple[int, Listener]] = []

        def add_source(info: _SourceInfo) -> None:
            is_ours = self._property(info, MARK_KEY) == MARK_VALUE
            sources[os.fsdecode(info.name)] = Source(
                info.index, _text(info.description), info.rate, info.channels, info.module, bool(info.mute), is_ours
            )

        def add_stream(info: _SourceOutputInfo) -> None:
            program = self._property(info, "application.name") or _text(info.name)
            streams.append((info.source, Listener(program, bool(info.corked))))

        self._list(
            "get_server_info",
            _ServerInfo,
            lambda it: facts.extend(map(_text, (it.name, it.default_source, it.default_sink))),
        )
        self._list("get_source_info_list", _SourceInfo, add_source)
        self._list("get_source_output_info_list", _SourceOutputInfo, add_stream)
        if not facts:
            raise self.failure("the sound server does not answer")
        listeners = {name: [each for at, each in streams if at == source.number] for name, source in sources.items()}
        return Survey("PipeWire" in facts[0], facts[1], sources, listeners, facts[2])

    def load_module(self, name: str, arguments: str) -> None:
        if self._ask("load_module", [name.encode(), os.fsencode(arguments)]) == NO_INDEX:
            raise self.failure(f"the sound server cannot load {name}")

    def unload_module(self, index: int) -> None:
        self._ask("unload_module", [index])

    def set_muted(self, source: str, is_muted: bool) -> None:
        if not self._ask("set_source_mute_by_name", [source.encode(), is_muted]):
            raise self.failure(f"cannot set the mute of {source}")

    def reaches(self, ready: int, state: Callable[[], int]) -> bool:
        """Wait for a state. In libpulse, those that lead to ready come before it, and the failures after."""
        deadline_s = time.monotonic() + PATIENCE_S
        while state() < ready and time.monotonic() < deadline_s:
            self._iterate(deadline_s)
        return state() == ready

    def failure(self, what: str) -> SordinoError:
        code = self._pa.pa_context_errno(self.context)
        return SordinoError(f"{what}: {self._pa.pa_strerror(code).decode() if code else 'no answer'}")

    def _iterate(self, deadline_s: float | None) -> None:
        timeout_us = FOR_EVER_US if deadline_s is None else round(1e6 * min(max(deadline_s - time.monotonic(), 0), 1e3))
        self._pa.pa_mainloop_prepare(self.mainloop, timeout_us)
        self._pa.pa_mainloop_poll(self.mainloop)
        self._pa.pa_mainloop_dispatch(self.mainloop)

    def _ask(self, request: str, arguments: list[Any]) -> int:
        answers: list[int] = []
        self._operate(request, *arguments, CFUNCTYPE(None, c_void_p, c_uint32)(lambda _, it: answers.append(it)))
        return answers[0]

    def _list(self, request: str, layout: Any, take: Callable[[Any], object]) -> None:
        self._operate(request, CFUNCTYPE(None, c_void_p, POINTER(layout))(lambda _, it: it and take(it.contents)))

    def _operate(self, request: str, *arguments: Any) -> None:
        pa = self._pa
        if operation := getattr(pa, f"pa_context_{request}")(self.context, *arguments, None):
            try:
                if self.reaches(OPERATION_DONE, lambda: pa.pa_operation_get_state(operation)):
                    return
            finally:
                pa.pa_operation_cancel(operation)  # Or a late answer would call a function that is gone.
                pa.pa_operation_unref(operation)
        raise SordinoError("the sound server does not answer" if self.is_open else "the sound server has gone")

    def _property(self, info: _SourceInfo | _SourceOutputInfo, key: str) -> str:
        return _text(self._pa.pa_proplist_gets(info.properties, key.encode()))


def _text(raw: bytes | None) -> str:
    """Other programs choose these names, and a terminal shows them."""
    return "".join(each if each.isprintable() else " " for each in (raw or b"").decode(errors="replace"))
