"""One CLAP plugin instance, and its requests. All of this runs on the thread that made it, which is its main thread."""

import contextlib
import ctypes
import functools
import io
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.base.system import c_library
from sordino.rt.engine.callback import acquired, publish
from sordino.rt.engine.hosted.open_plugins import LIBRARIES
from sordino.rt.engine.hosted.status import Status
from sordino.rt.foreign.base import shared_library
from sordino.rt.foreign.clap import abi
from sordino.rt.foreign.clap.callbacks import ClapRack, ClapUnit, load_callbacks
from sordino.rt.foreign.controls import shown_value
from sordino.rt.foreign.description import Control, decoded

S = TypeVar("S", bound=ctypes.Structure)
HOST_EXTENSIONS = {
    b"clap.thread-check": ("is_main_thread", "is_audio_thread"),
    b"clap.latency": ("request_restart",),  # It is due only during activation, but some tell of a change later.
    b"clap.params": ("rescan", "ignore", "ignore"),
    b"clap.state": ("ignore",),
}


@functools.cache
def factory_of(source: str) -> abi.Factory:
    try:
        entry = abi.EntryPoint.in_dll(shared_library(str(binary_of(Path(source)))), "clap_entry")
    except ValueError:
        raise SordinoError("is no CLAP library") from None
    if entry.version[0] < 1:
        raise SordinoError("was built for a draft of CLAP, before 1.0")
    if not entry.init(os.fsencode(source)):
        raise SordinoError("failed to initialise")
    if entry.deinit:
        LIBRARIES.callback(entry.deinit)
    if not (address := entry.get_factory(b"clap.plugin-factory")):
        raise SordinoError("holds no plugins")
    return abi.Factory.from_address(address)


def binary_of(source: Path) -> Path:
    """Return `source`, or the library inside it if it is a macOS bundle."""
    inside = sorted(source.glob("Contents/MacOS/[!.]*"), key=lambda path: (path.name != source.stem, path.name))
    return inside[0] if inside else source


class ClapInstance:
    def __init__(self, source: str, key: str, cleanup: ExitStack) -> None:
        self.key, self.unit = key, ClapUnit()
        self._kept: list[Any] = []  # What C holds by address.
        self._fill_host()
        factory = factory_of(source)
        self.address: int = factory.create(ctypes.addressof(factory), self.unit.host.address, key.encode())
        if not self.address:
            raise SordinoError("could not be created")
        self._plugin = plugin = abi.Plugin.from_address(self.address)
        cleanup.callback(self._destroy)
        if not plugin.init(self.address):
            raise SordinoError("failed to initialise")
        self.unit.plugin, self.unit.process = self.address, plugin.process
        self.unit.start_processing = plugin.start_processing
        self.parameters = self._extension(b"clap.params", abi.Parameters)
        self.state = self._extension(b"clap.state", abi.State)

    def _fill_host(self) -> None:
        host, addresses = self.unit.host, load_callbacks().addresses
        host.major_and_minor, host.revision = abi.VERSION[0] | abi.VERSION[1] << 32, abi.VERSION[2]
        host.name = host.vendor = self._text(b"sordino")
        host.url, host.version = self._text(b""), self._text(b"1")
        host.get_extension, host.request_process = addresses["get_extension"], addresses["ignore"]
        host.request_restart, host.request_callback = addresses["request_restart"], addresses["request_callback"]
        host.extension_names = np.array([self._text(name) for name in HOST_EXTENSIONS])
        host.extensions = np.array([self.table([addresses[f] for f in each]) for each in HOST_EXTENSIONS.values()])
        host.strcmp = ctypes.c_int64.from_buffer(c_library().strcmp).value
        # A bare wrapper of each system's own call, which needs no GIL.
        host.get_thread = ctypes.c_int64.from_buffer(ctypes.pythonapi.PyThread_get_thread_ident).value
        host.main_thread = threading.get_ident()

    def table(self, words: list[int]) -> int:
        """Return the address of a copy of `words` that lives as long as the plugin."""
        self._kept.append(array := np.array(words, np.int64))
        return int(array.ctypes.data)

    def _text(self, text: bytes) -> int:
        self._kept.append(buffer := ctypes.create_string_buffer(text))
        return ctypes.addressof(buffer)

    def _extension(self, name: bytes, layout: type[S]) -> S | None:
        address = self._plugin.get_extension(self.address, name)
        return layout.from_address(address) if address else None

    def audio_ports(self, *, is_input: bool) -> list[abi.AudioPortInfo]:
        return list(self._ports(b"clap.audio-ports", abi.AudioPortInfo, is_input))

    def note_port(self, *, is_input: bool) -> abi.NotePortInfo | None:
        return next(self._ports(b"clap.note-ports", abi.NotePortInfo, is_input), None)

    def _ports(self, name: bytes, layout: type[S], is_input: bool) -> Iterator[S]:
        if ports := self._extension(name, abi.Ports):
            for index in range(ports.count(self.address, is_input)):
                info = layout()
                if not ports.get(self.address, index, is_input, ctypes.addressof(info)):
                    raise SordinoError(f"does not describe its port {index}")
                yield info

    def parameter_infos(self) -> Iterator[abi.ParameterInfo]:
        if self.parameters:
            for index in range(self.parameters.count(self.address)):
                info = abi.ParameterInfo()
                if self.parameters.get_info(self.address, index, info) and not info.flags & abi.IS_READONLY:
                    yield info

    def text_of(self, parameter_id: int, value: float) -> str:
        text, convert = abi.Name(), self.parameters and self.parameters.value_to_text
        is_done = convert and convert(self.address, parameter_id, value, text, len(text))
        return decoded(text.value).strip() if is_done else ""

    def value_of_text(self, parameter_id: int, text: str) -> float | None:
        value, convert = ctypes.c_double(), self.parameters and self.parameters.text_to_value
        return value.value if convert and convert(self.address, parameter_id, text.encode(), value) else None

    def value_of(self, parameter_id: int) -> float | None:
        value, read = ctypes.c_double(), self.parameters and self.parameters.get_value
        is_read = read and read(self.address, parameter_id, value)
        return value.value if is_read and math.isfinite(value.value) else None

    def save(self) -> bytes:
        data = io.BytesIO()
        if not (
            self.state and self._transfer(self.state.save, lambda at, size: data.write(ctypes.string_at(at, size)))
        ):
            raise SordinoError(f"clap:{self.key} could not save its state")
        return data.getvalue()

    def restore(self, saved: bytes) -> None:
        data = io.BytesIO(saved)

        def read(address: int, size: int) -> int:
            part = data.read(min(size, len(saved)))
            ctypes.memmove(address, part, len(part))
            return len(part)

        if not (self.state and self._transfer(self.state.load, read)):
            raise SordinoError("does not accept this state")
        self.call_back()

    def _transfer(self, method: Any, move: Callable[[int, int], int]) -> bool:
        stream = abi.Stream(transfer=abi.Transfer(lambda _, address, size: move(address, size) if size else 0))
        return bool(method(self.address, stream))

    @property
    def latency(self) -> abi.Latency | None:
        return self._extension(b"clap.latency", abi.Latency)

    def activate(self, rate_hz: float) -> int:
        """Start the plugin, or start it again while no other thread runs it. Return the latency in frames."""
        self._deactivate()
        self.call_back()
        if not self._plugin.activate(self.address, rate_hz, 1, BLOCK_FRAMES):
            raise SordinoError(f"would not start at {rate_hz:g} Hz")
        self.unit.is_active, self.unit.host.wants_restart = True, False
        return int(self.latency.get(self.address)) if self.latency else 0

    def call_back(self) -> None:
        if self.unit.host.wants_callback:
            self.unit.host.wants_callback = False
            self._plugin.on_main_thread(self.address)

    def run_alone(self) -> None:
        """Process a block of what the inputs hold, before the stream starts."""
        with self._as_audio_thread():
            load_callbacks().functions["run_alone"](self.unit.address, BLOCK_FRAMES)

    @contextmanager
    def _as_audio_thread(self) -> Iterator[None]:
        """Any thread may take that role while no other has it."""
        host = self.unit.host
        host.main_thread, host.audio_thread = 0, threading.get_ident()
        yield
        host.main_thread, host.audio_thread = threading.get_ident(), 0

    def _deactivate(self) -> None:
        if self.unit.is_processing:
            with self._as_audio_thread():
                self._plugin.stop_processing(self.address)
        if self.unit.is_active:
            self._plugin.deactivate(self.address)
        self.unit.is_active = self.unit.is_processing = False

    def _destroy(self) -> None:
        self._deactivate()
        self._plugin.destroy(self.address)


class RequestServer:
    """A stream with no device waits while it is served. Live, `reloader.py` answers a wish for a restart."""

    def __init__(
        self, rack: ClapRack, status: Status, instances: list[ClapInstance], controls: list[Control], rate_hz: float
    ) -> None:
        self._status, self._instances, self._controls, self._rate_hz = status, instances, controls, rate_hz
        # Not the rack itself, whose end is what closes the plugin.
        self._requests, self._in_events, self._out_events = rack.requests, rack.in_events, rack.out_events
        self._latency_frames = rack.latency_frames

    def serve(self) -> bool:
        """Return whether the stream was waiting. [main-thread]"""
        is_waiting = bool(acquired(self._requests, "is_waiting"))
        if self._status.may_wait and not is_waiting:
            return False
        for instance in self._instances:
            instance.call_back()
            if is_waiting and instance.unit.host.wants_restart:
                instance.unit.host.wants_restart = False
                with contextlib.suppress(SordinoError):  # It then fails every block, which is told.
                    self._latency_frames[0] = instance.activate(self._rate_hz)
        self._read_values()
        if is_waiting:
            publish(self._requests, "is_waiting", 0)
        return is_waiting

    def _read_values(self) -> None:
        """Take up what the plugin has set itself, or saved settings would undo it."""
        hosts = [instance.unit.host for instance in self._instances]
        is_asked = self._out_events.has_new_values or any(host.wants_rescan for host in hosts)
        if is_asked and not acquired(self._requests, "has_own_values"):
            self._out_events.has_new_values = False
            for host in hosts:
                host.wants_rescan = False
            values = present_values(self._instances[0], self._controls)
            is_as_sent = np.isclose(values, self._in_events.sent_values, rtol=1e-4)  # But for rounding.
            self._requests.own_values[:] = np.where(is_as_sent, math.nan, values)
            publish(self._requests, "has_own_values", 1)


def present_values(instance: ClapInstance, controls: list[Control]) -> Doubles:
    """Return the values as they are shown, with NaN for one that the plugin does not tell."""
    raws = ((control, instance.value_of(control.index)) for control in controls)
    return np.array([math.nan if raw is None else shown_value(control, raw) for control, raw in raws])
