"""The PortAudio back end, through sounddevice."""

import atexit
import threading
from types import ModuleType
from typing import Any

from sordino.kernels.jit import Pointer, Struct, i32, u32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import monotonic_ns
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.compiled.native import load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.controller import PATIENCE_S
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.device import Listing, Request, Unavailable
from sordino.rt.io.midi.inbox import Inbox

XRUN_FLAGS = 0b1111  # Input and output, underflow and overflow.
CONTINUE = 0


class Context(Struct):
    engine: Pointer[Engine]
    inbox: Pointer[Inbox]
    thread: AudioThread


def on_audio(source: int, sink: int, frames: u32, time_info: int, flags: u32, context: Context) -> i32:
    """C's `unsigned long` arrives in a register, of which the low half serves on every system. [audio-thread]"""
    engine = context.engine
    context.thread.introduce()
    context.inbox.begin_block(engine, frames, monotonic_ns())
    context.inbox.end_block(engine, frames, 0)
    engine.counters.xruns += flags & XRUN_FLAGS != 0
    engine.run_interleaved(source, sink, frames)
    return CONTINUE


class PortAudioDevice:
    """A stream whose callback is compiled code. It has an output only if the sound is to be played."""

    def __init__(self, request: Request) -> None:
        if not request.connect:
            raise UsageError("only JACK can leave its ports unpatched; PortAudio always connects its devices")
        if request.needs_jack:
            raise UsageError("only the JACK back end has JACK's MIDI port and transport; use it")
        self._request, self._sounddevice = request, _import_sounddevice()
        names = {"input": request.input} | ({"output": request.output} if request.plays else {})
        named = {role: self._find(name, role) for role, name in names.items() if name is not None}
        self._devices = [named.get(role) or self._default(role, beside=list(named.values())) for role in names]
        self.rate_hz: int = request.rate_hz or round(self._devices[0]["default_samplerate"])
        self.outputs = request.played_outputs(self._devices[-1]["max_output_channels"])
        self._stream: Any = None
        self.context = Context()
        self.audio_thread = self.context.thread
        self.audio_thread.prepare()

    @property
    def description(self) -> str:
        blocks = f", {self._request.block_frames}-frame blocks" if self._request.block_frames else ""
        return f"PortAudio{blocks}: {' -> '.join(device['name'] for device in self._devices)}"

    @property
    def reported_latency_s(self) -> float:
        return float(sum(self._stream.latency) if self._request.plays else self._stream.latency)

    def claim_midi(self, name: str) -> None:
        """PortAudio has no MIDI."""

    def start(self, engine: Engine, inbox: Inbox) -> None:
        self.context.engine, self.context.inbox = engine, inbox
        sounddevice, plays = self._sounddevice, self._request.plays
        indices, channels = [device["index"] for device in self._devices], [len(engine.sources), len(engine.sinks)]
        try:
            # The public classes wrap a Python callable. This base, documented for library authors, takes a pointer.
            self._stream = sounddevice._StreamBase(
                "duplex" if plays else "input",
                samplerate=self.rate_hz,
                blocksize=self._request.block_frames or 0,
                device=indices if plays else indices[0],
                channels=channels if plays else channels[0],
                dtype="float32",
                latency="low",
                callback=load_functions(on_audio, allowed=[CALL_BY_ADDRESS, *CLOCK_CALLS]).addresses["on_audio"],
                userdata=sounddevice._ffi.cast("void *", self.context.address),
            )
            self._stream.start()
        except sounddevice.PortAudioError as error:
            cause = error.args[0].rpartition(": ")[2]
            raise SordinoError(f"{self.description}: {cause}; see `sordino devices` for what it offers") from error

    def announce_latency(self, frames: int) -> None:
        """PortAudio has nobody to tell."""

    def close(self) -> None:
        if self._stream is None:
            return
        closing = threading.Thread(target=lambda context: self._stream.close(), args=[self.context], daemon=True)
        closing.start()
        closing.join(PATIENCE_S)
        if closing.is_alive():
            self.abandon()

    def abandon(self) -> None:
        """PortAudio may wait minutes for a device that has gone, or abort when it is shut down: it is left alone."""
        atexit.unregister(self._sounddevice._exit_handler)

    def _default(self, role: str, beside: list[Any]) -> Any:
        """Both ends of a stream must belong to one driver, so a named device decides whose default serves."""
        sounddevice = self._sounddevice
        index = sounddevice.query_hostapis(beside[0]["hostapi"])[f"default_{role}_device"] if beside else None
        try:
            return sounddevice.query_devices(index, role)
        except (ValueError, sounddevice.PortAudioError) as error:
            raise Unavailable(f"PortAudio finds no {role} device (plug one in)") from error

    def _find(self, name: str, role: str) -> Any:
        try:
            return self._sounddevice.query_devices(name, role)
        except (ValueError, self._sounddevice.PortAudioError) as error:
            problem = "several" if str(error).startswith("Multiple") else "no"
            raise SordinoError(f"{problem} {role} devices match {name!r}; name one from `sordino devices`") from error


def list_devices() -> list[Listing]:
    sounddevice = _import_sounddevice()
    if not sounddevice.query_devices():
        raise Unavailable("PortAudio finds no device (plug one in)")
    defaults = dict(zip(("default input", "default output"), sounddevice.default.device, strict=True))
    return [
        Listing(
            f"{device['name']}, {sounddevice.query_hostapis(device['hostapi'])['name']}",
            device["max_input_channels"],
            device["max_output_channels"],
            round(device["default_samplerate"]),
            ", ".join(role for role, index in defaults.items() if index == device["index"]),
        )
        for device in sounddevice.query_devices()
    ]


def _import_sounddevice() -> ModuleType:
    """Importing it loads and starts PortAudio, which work on files must never need."""
    try:
        import sounddevice
    except OSError as error:
        raise Unavailable("PortAudio is not installed (on Debian or Ubuntu: apt install libportaudio2)") from error
    except Exception as error:  # Its PortAudioError, which has no name here unless the import succeeds.
        cause = str(error.args[0] if error.args else error).rpartition(": ")[2]
        raise Unavailable(f"PortAudio cannot start: {cause} (check that the sound server is running)") from error
    module: ModuleType = sounddevice
    return module
