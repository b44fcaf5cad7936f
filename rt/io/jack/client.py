"""One client of one JACK server, which dies with it, and its connections, remembered for the next."""

import ctypes
import errno
import os
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import log
from sordino.rt.engine.callback import Engine
from sordino.rt.io.device import Unavailable
from sordino.rt.io.jack import libjack
from sordino.rt.io.jack.callbacks import CAPTURE_LATENCY, PLAYBACK_LATENCY, POSITION_WORDS, Context, load_callbacks
from sordino.rt.io.jack.libjack import AUDIO_TYPE, IS_INPUT, IS_OUTPUT, IS_PHYSICAL, MIDI_TYPE, address, ffi, pointer
from sordino.rt.io.midi.inbox import Inbox

MIDI_PORT_NAME, MIDI_OUT_NAME = "midi_in", "midi_out"
lock = threading.RLock()  # Hold it to use a client that another thread may close.
_open_clients: set["JackClient"] = set()
# A client or server that leaves first undoes its connections. Only what follows tells that from a user's unplugging.
GRACE_S = 1.0


class Link(NamedTuple):
    """A connection between a port of ours, by its short name, and another, by its full name."""

    port: str
    peer: str


class JackClient:
    def __init__(self, name: str) -> None:
        self._jack = libjack.library()
        with lock:
            # libjack frees the clients of a dead server when another is opened, behind their owners' backs.
            for dead in [client for client in _open_clients if client.context.is_shut_down]:
                dead.close()
            self._open_handle = self._jack.jack_client_open(name.encode(), libjack.NO_START_SERVER, ffi.new("int *"))
            if not self._open_handle:
                raise Unavailable("no JACK server is running (start jackd, or run sordino under pw-jack)")
            self.name = libjack.text(self._jack.jack_get_client_name(self._handle))  # A second one is renamed.
            self.rate_hz: int = self._jack.jack_get_sample_rate(self._handle)
            self.context: Context = Context(rate_hz=self.rate_hz, latency_range=[0])
            self.context.thread.prepare()
            self._ports: dict[str, Any] = {}
            self._output_names: Sequence[str] = ()
            self._blocks_to_restore: int | None = None
            _open_clients.add(self)

    @property
    def _handle(self) -> Any:
        if self._open_handle is None:  # libjack would abort the process.
            raise UsageError("the JACK client is closed; use the device inside the `with` block")
        return self._open_handle

    @property
    def is_open(self) -> bool:
        return self._open_handle is not None

    @property
    def block_frames(self) -> int:
        return int(self._jack.jack_get_buffer_size(self._handle))

    def borrow_block_size(self, frames: int) -> None:
        """Set the whole server's block size, until `close`."""
        if frames != (servers_frames := self.block_frames):
            if self._jack.jack_set_buffer_size(self._handle, frames):
                raise SordinoError(f"the JACK server refuses blocks of {frames} frames; try a power of two from 16 up")
            self._blocks_to_restore = servers_frames

    def activate(
        self, engine: Engine, inbox: Inbox, inputs: Sequence[str], sides: Sequence[str], outputs: Sequence[str]
    ) -> None:
        """Register audio ports of these names, and the MIDI ports, and have the server call `engine`."""
        jack, context = self._jack, self.context
        context.engine, context.midi.inbox, self._output_names = engine, inbox, (*outputs, MIDI_OUT_NAME)
        context.input_ports, context.output_ports = self._register(inputs, IS_INPUT), self._register(outputs, IS_OUTPUT)
        context.side_ports = self._register(sides, IS_INPUT)
        (context.midi.handle,) = self._register([MIDI_PORT_NAME], IS_INPUT, MIDI_TYPE)
        (context.midi_out.handle,) = self._register([MIDI_OUT_NAME], IS_OUTPUT, MIDI_TYPE)
        context.handle, context.clock.expected_frame = address(self._handle), -1
        context.transport.position = np.zeros(POSITION_WORDS, np.int64)
        context.midi.memmove = ctypes.cast(ctypes.memmove, ctypes.c_void_p).value or 0
        for part in (context, context.clock, context.transport, context.midi, context.midi_out):
            for name in (name for name in part.fields if name.startswith("jack_")):
                setattr(part, name, address(getattr(jack, name)))
        for register, callback in (
            (jack.jack_set_process_callback, "on_process"),
            (jack.jack_set_latency_callback, "on_latency"),
            (jack.jack_set_port_connect_callback, "on_connect"),
            (jack.jack_set_xrun_callback, "on_xrun"),
            (jack.jack_set_sample_rate_callback, "on_rate"),
            (jack.jack_on_shutdown, "on_shutdown"),
        ):
            register(self._handle, pointer(load_callbacks().addresses[callback]), pointer(context.address))
        if jack.jack_activate(self._handle):
            raise SordinoError("the JACK server would not start the client; restart the server")

    def announce_latency(self, frames: int) -> None:
        self.context.latency_frames = frames
        self._jack.jack_recompute_total_latencies(self._handle)

    def outside_latency_frames(self) -> int:
        """Return what the server reports before our first input and after our first output."""
        _ = self._handle  # The ports went with the client.
        return self._latency_frames(*map(pointer, (self.context.input_ports[0], self.context.output_ports[0])))

    def hardware_latency_frames(self) -> int | None:
        """Return what the driver reports for its first input and output together, if it has both."""
        names = [name for side in (IS_OUTPUT, IS_INPUT) for name in self.port_names(side | IS_PHYSICAL)[:1]]
        ports = [port for name in names if (port := self._jack.jack_port_by_name(self._handle, os.fsencode(name)))]
        return self._latency_frames(*ports) if len(ports) == 2 else None

    def _latency_frames(self, source: Any, destination: Any) -> int:
        before, after = ffi.new("uint32_t[2]"), ffi.new("uint32_t[2]")  # The shortest, and the longest.
        self._jack.jack_port_get_latency_range(source, CAPTURE_LATENCY, before)
        self._jack.jack_port_get_latency_range(destination, PLAYBACK_LATENCY, after)
        return int(before[1] + after[1])

    def port_names(self, flags: int, kind: bytes = AUDIO_TYPE) -> list[str]:
        """Return the full names of the ports of this kind that have all of `flags`."""
        return libjack.take_names(self._jack.jack_get_ports(self._handle, ffi.NULL, kind, flags))

    def has_port(self, full_name: str) -> bool:
        return bool(self._jack.jack_port_by_name(self._handle, os.fsencode(full_name)))

    def links(self) -> set[Link]:
        return {
            Link(name, peer)
            for name, port in self._ports.items()
            for peer in libjack.take_names(self._jack.jack_port_get_all_connections(self._handle, port))
        }

    def connect(self, link: Link) -> bool:
        ours, peer = self._jack.jack_port_name(self._ports[link.port]), os.fsencode(link.peer)
        source, destination = (ours, peer) if link.port in self._output_names else (peer, ours)
        return self._jack.jack_connect(self._handle, source, destination) in (0, errno.EEXIST)

    def close(self) -> None:
        with lock:
            if not self.is_open:
                return
            if self._blocks_to_restore and not self.context.is_shut_down:
                self._jack.jack_set_buffer_size(self._handle, self._blocks_to_restore)
            self._jack.jack_client_close(self._handle)
            self._open_handle, self.context.thread.native_id = None, 0
            _open_clients.remove(self)

    def _register(self, names: Sequence[str], direction: int, kind: bytes = AUDIO_TYPE) -> Any:
        ports = [self._jack.jack_port_register(self._handle, name.encode(), kind, direction, 0) for name in names]
        if not all(ports):
            raise SordinoError(f"the JACK server has no room for {len(names)} more ports; use fewer channels")
        self._ports.update(zip(names, ports, strict=True))
        return [address(port) for port in ports]


def client_of(port: str) -> str:
    return port.partition(":")[0]


class Patchbay:
    """A new server gets every connection back. A client that returns gets those that we made. Unplugged stays so."""

    def __init__(self) -> None:
        self._own: set[Link] = set()
        self._seen_s: dict[Link, float] = {}
        self._awaited: set[Link] = set()
        self._absent_devices: set[str] = set()

    def make(self, client: JackClient, links: Iterable[Link]) -> None:
        for link in links:
            if not client.connect(link):
                raise SordinoError(f"JACK cannot connect {link.peer} and {link.port}; check that both are running")
            self._own.add(link)
            self._seen_s[link] = time.monotonic()

    def note(self, client: JackClient) -> set[Link]:
        """Remember the present connections, and return them."""
        present = client.links()
        self._seen_s |= dict.fromkeys(present, time.monotonic())
        return present

    def restore(self, client: JackClient) -> None:
        """Give a new client the connections of the last: each at once, or when its other end appears."""
        self._seen_s = dict.fromkeys(self._seen_s, time.monotonic())
        self._awaited = set(self._seen_s)
        self.tend(client)

    def tend(self, client: JackClient) -> None:
        made = {link for link in self._awaited if client.has_port(link.peer) and client.connect(link)}
        self._awaited -= made
        self._seen_s |= dict.fromkeys(made, time.monotonic())
        missing = self._seen_s.keys() - self.note(client)
        self._awaited |= {link for link in missing & self._own if not client.has_port(link.peer)}
        overdue = {link for link in missing if time.monotonic() - self._seen_s[link] > GRACE_S}
        for link in overdue - self._awaited:
            del self._seen_s[link]
        self._tell_of_devices(overdue)

    def _tell_of_devices(self, overdue: set[Link]) -> None:
        awaited = self._awaited & self._own
        left = {client_of(link.peer) for link in awaited & overdue} - self._absent_devices
        returned = self._absent_devices - {client_of(link.peer) for link in awaited}
        for name in sorted(left):
            log.warning("the JACK client %r has left; it will be connected again if it returns", name)
        for name in sorted(returned):
            log.warning("the JACK client %r is back, and connected again", name)
        self._absent_devices = (self._absent_devices | left) - returned
