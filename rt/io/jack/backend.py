"""The JACK back end, which PipeWire serves too."""

import contextlib
from collections import Counter

from sordino.rt.base.errors import SordinoError
from sordino.rt.contract.events import EventLog
from sordino.rt.engine.callback import Engine
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.device import JACK_MIDI, Listing, Request, one_port
from sordino.rt.io.jack.callbacks import Context
from sordino.rt.io.jack.client import MIDI_OUT_NAME, MIDI_PORT_NAME, JackClient, Link, Patchbay, client_of, lock
from sordino.rt.io.jack.libjack import IS_INPUT, IS_OUTPUT, IS_PHYSICAL, MIDI_TYPE
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.music.part_names import safe_part_names

CLIENT_NAME = "sordino"
MONITOR = ":monitor"  # PipeWire's ports with what a device plays. They are among its sources, but are no microphones.


class JackDevice:
    """The ports `midi_in`, `midi_out`, `in_1`..., `side_1`... and `out_1`..., on one server after another.

    A device is a client, or one port.
    """

    server_name = "JACK"

    def __init__(self, request: Request) -> None:
        self._request, self._client = request, JackClient(CLIENT_NAME)
        self.outputs = request.outputs
        self._input_names, self._output_names = _numbered("in", request.channels), _output_port_names(request)
        self._side_names = _numbered("side", request.channels * request.has_side)
        self._patchbay = Patchbay()
        self._midi_source: str | None = None
        self._midi_destination: str | None = None
        self._sources: list[str] = []
        self._destinations: list[str] = []
        self._is_away = False

    @property
    def name(self) -> str:
        return self._client.name

    @property
    def rate_hz(self) -> int:
        return self._client.rate_hz

    @property
    def context(self) -> Context:
        return self._client.context

    @property
    def audio_thread(self) -> AudioThread:
        return self.context.thread

    @property
    def description(self) -> str:
        source = ", ".join(self._sources) or f"{self.name}:in_1 (unpatched)"
        destination = ", ".join(self._destinations) or f"{self.name}:out_1 (unpatched)"
        with lock:
            state = f"{self._client.block_frames}-frame blocks" if self._is_served else "no server"
        side = f"; patch what the loudspeakers play to {self.name}:side_1" * self._request.has_side
        return f"JACK, {state}: {source} -> {destination}{side}"

    @property
    def reported_latency_s(self) -> float:
        with lock:
            return self._client.outside_latency_frames() / self.rate_hz if self._is_served else 0.0

    def hardware_latency_s(self) -> float | None:
        with lock:
            frames = self._client.hardware_latency_frames() if self._is_served else None
        return None if frames is None else frames / self.rate_hz

    def patch_loop(self) -> None:
        with lock:
            self._patchbay.make(self._client, [Link("out_1", f"{self.name}:in_1")])

    @property
    def _is_served(self) -> bool:
        return not (self._is_away or self.context.is_shut_down)

    def claim_midi(self, name: str) -> str | None:
        if name == JACK_MIDI:
            return f"{self.name}:{MIDI_PORT_NAME} (unpatched)"
        self._midi_source = one_port(name, self._client.port_names(IS_OUTPUT, MIDI_TYPE))
        return self._midi_source

    def claim_midi_out(self, name: str) -> str | None:
        if name == JACK_MIDI:
            return f"{self.name}:{MIDI_OUT_NAME} (unpatched)"
        self._midi_destination = one_port(name, self._client.port_names(IS_INPUT, MIDI_TYPE))
        return self._midi_destination

    def send_from(self, log: EventLog) -> None:
        reader = self.context.midi_out.reader
        reader.log, reader.position = log, log.written

    def start(self, engine: Engine, inbox: Inbox) -> None:
        if (rate_hz := self._request.rate_hz) not in (None, self.rate_hz):
            raise SordinoError(
                f"the JACK server runs at {self.rate_hz} Hz; restart it at {rate_hz} Hz, or name no rate"
            )
        links = self._audio_links() if self._request.connect else []
        if self._midi_source:
            links.append(Link(MIDI_PORT_NAME, self._midi_source))
        if self._midi_destination:
            links.append(Link(MIDI_OUT_NAME, self._midi_destination))
        self._activate(engine, inbox)
        self._patchbay.make(self._client, links)

    def announce_latency(self, frames: int) -> None:
        with lock:
            if self._is_served:
                self._client.announce_latency(frames)

    def tend(self) -> str | None:
        with lock:
            if self.context.is_shut_down:
                return "the JACK server has stopped"
            if self.context.rate_hz != self.rate_hz:
                return "the JACK server has changed its rate"
            self._patchbay.tend(self._client)
            return None

    def leave(self) -> None:
        with lock:
            if self._client.is_open:
                self._patchbay.note(self._client)  # They can still be read after the server has died.
            self._client.close()
            self._is_away = True

    def reopen(self) -> None:
        self._client = JackClient(self.name)

    def resume(self, engine: Engine, inbox: Inbox) -> None:
        self.context.midi.disconnections = 1  # Keys that were down are never released.
        self.context.transport.expected_frame = -1  # Wherever the transport is now, that is news.
        with lock:
            self._activate(engine, inbox)
            self._patchbay.restore(self._client)
            self._is_away = False

    def close(self) -> None:
        self._client.close()

    def _activate(self, engine: Engine, inbox: Inbox) -> None:
        if self._request.block_frames:
            self._client.borrow_block_size(self._request.block_frames)
        self._client.activate(engine, inbox, self._input_names, self._side_names, self._output_names)

    def _audio_links(self) -> list[Link]:
        request = self._request
        self._sources = self._find_ports(request.input, IS_OUTPUT)[: request.channels]
        if len(self._sources) < request.channels:
            raise SordinoError(f"the input has only {len(self._sources)} channel(s); ask for no more than that")
        links = list(map(Link, self._input_names, self._sources))
        if request.plays:
            destinations = self._find_ports(request.output, IS_INPUT)
            played = self._output_names[: request.channels * request.played_outputs(len(destinations))]
            self._destinations = destinations[: max(len(played), 2)]
            links += map(Link, played * 2, self._destinations)  # Mono goes to both loudspeakers.
        return links

    def _find_ports(self, name: str | None, direction: int) -> list[str]:
        """Return the hardware's ports, or those of the one client that `name` is, or is a part of."""
        role = "input" if direction == IS_OUTPUT else "output"
        ports = self._client.port_names(direction | (IS_PHYSICAL if name is None else 0))
        if direction == IS_OUTPUT and MONITOR not in (name or "").lower():
            ports = _without_monitors(ports)
        if name is not None:
            exact = [port for port in ports if name in (port, client_of(port))]
            ports = exact or [port for port in ports if name.lower() in port.lower()]
            if len(clients := sorted(set(map(client_of, ports)))) > 1:
                raise SordinoError(f"the JACK {role} {name!r} could be {' or '.join(clients)}; name one")
        if not ports:
            wanted = "hardware" if name is None else repr(name)
            raise SordinoError(f"JACK has no {wanted} {role}; name one from `sordino devices`")
        return ports


def list_devices() -> list[Listing]:
    with _visitor() as client:
        sources = Counter(map(client_of, _without_monitors(client.port_names(IS_OUTPUT))))
        sinks, hardware = (Counter(map(client_of, client.port_names(flags))) for flags in (IS_INPUT, IS_PHYSICAL))
    return [
        Listing(name, sources[name], sinks[name], client.rate_hz, "hardware" if hardware[name] else "")
        for name in sources | sinks
    ]


def list_midi_ports(direction: int = IS_OUTPUT) -> list[str]:
    with _visitor() as client:
        return client.port_names(direction, MIDI_TYPE)


def _without_monitors(ports: list[str]) -> list[str]:
    return [port for port in ports if f"{MONITOR}_" not in port]


def _visitor() -> contextlib.closing[JackClient]:
    return contextlib.closing(JackClient(f"{CLIENT_NAME}-devices"))


def _output_port_names(request: Request) -> list[str]:
    if request.output_names is None:
        return _numbered("out", request.outputs * request.channels)
    prefixes = ("out", *safe_part_names(request.output_names[1:], reserved=("in", "out")))
    return [name for prefix in prefixes for name in _numbered(prefix, request.channels)]


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number}" for number in range(1, count + 1)]
