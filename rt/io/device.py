"""What the live back ends have in common."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

from sordino.kernels.jit import Struct
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import MAX_DEVICE_BLOCK_FRAMES
from sordino.rt.contract.events import EventLog
from sordino.rt.engine.callback import Engine
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.midi.inbox import Inbox

T = TypeVar("T")
JACK_MIDI = "jack"  # As the name of a MIDI input or output: our own JACK port, unpatched.


class Unavailable(SordinoError):
    """A back end is missing from this machine, so another may be tried."""


@dataclass(frozen=True)
class Request:
    """What the user asked of a device. None leaves the choice to it."""

    input: str | None
    output: str | None
    monitor: bool
    connect: bool
    channels: int
    rate_hz: int | None
    block_frames: int | None
    outputs: int = 1  # The graph's, each of `channels` channels.
    output_names: tuple[str, ...] | None = None
    midi_in: str | None = None
    follows_transport: bool = False
    virtual_mic: bool = False
    midi_out: str | None = None
    may_sleep: bool = False  # Whether the run has no use but its listeners.
    has_side: bool = False  # Whether the graph hears what the loudspeakers play.

    @property
    def needs_jack(self) -> bool:
        return not self.connect or JACK_MIDI in (self.midi_in, self.midi_out) or self.follows_transport

    @property
    def plays(self) -> bool:
        """A microphone reaches the loudspeakers only when asked, since that howls."""
        return self.monitor or self.output is not None

    def played_outputs(self, device_channels: int) -> int:
        """Only the first output is for listening, unless a device with room for all of them was named."""
        return self.outputs if self.output is not None and device_channels >= self.outputs * self.channels else 1


class Listing(NamedTuple):
    """A device, by a name that `input` and `output` accept."""

    name: str
    inputs: int
    outputs: int
    rate_hz: int
    remark: str


class Device(Protocol):
    """An open back end, whose thread calls an engine. [main-thread]"""

    outputs: int  # How many of the graph's outputs it takes.

    @property
    def rate_hz(self) -> int: ...

    @property
    def context(self) -> Struct:
        """What its callback is handed."""

    @property
    def audio_thread(self) -> AudioThread: ...

    @property
    def description(self) -> str:
        """The back end, and where the sound comes from and goes."""

    @property
    def reported_latency_s(self) -> float:
        """What the driver says its buffers add. It is not a measurement."""

    def claim_midi(self, name: str) -> str | None:
        """Before `start`: arrange to listen to this MIDI port and return its full name, if the back end has it."""

    def start(self, engine: Engine, inbox: Inbox) -> None: ...

    def announce_latency(self, frames: int) -> None:
        """Tell other programs the graph's delay, if the back end can."""

    def close(self) -> None:
        """Stop the callbacks. The engine stays alive until the last has returned."""


class Resumable(Protocol):
    def leave(self) -> None:
        """Stop the callbacks, and remember the connections."""

    def resume(self, engine: Engine, inbox: Inbox) -> None:
        """Start the callbacks again, with the ports and connections as they were."""


@runtime_checkable
class Server(Resumable, Protocol):
    """A device that can go and come back: `leave`, then `reopen` until that succeeds, then `resume`."""

    server_name: str  # Such as JACK.

    @property
    def rate_hz(self) -> int: ...

    def tend(self) -> str | None:
        """Keep up the connections. Call it often; it returns the reason if the time has come to `leave`."""

    def reopen(self) -> None:
        """Learn the rate of the new server, or raise `SordinoError` while there is none."""


@runtime_checkable
class SharedMicrophone(Protocol):
    """A device that other programs listen to. Its dropouts are the engine's xruns. [thread-safe]"""

    @property
    def listeners(self) -> tuple[str, ...]:
        """The names of the programs that listen now."""

    @property
    def is_asleep(self) -> bool:
        """Whether it has let go of the real microphone, because nobody listens."""

    @property
    def microphone(self) -> str | None:
        """The description of the real microphone, or None while there is none."""

    @property
    def is_muted(self) -> bool:
        """The sound server's own mute of the source, which the desktop shows and which outlives this process."""

    def set_muted(self, is_muted: bool) -> None:
        """Raises `SordinoError` while the server is away."""


@runtime_checkable
class Unpluggable(Protocol):
    """A device that never comes back, and whose loss shows only in callbacks that stop coming."""

    def abandon(self) -> None:
        """Take it as gone. `close` still follows."""


@runtime_checkable
class MidiSender(Protocol):
    """A device whose own callback sends MIDI."""

    def claim_midi_out(self, name: str) -> str | None:
        """Before `start`: arrange to send to this MIDI port and return its full name, if the back end has it."""

    def send_from(self, log: EventLog) -> None:
        """Before `start` or `resume`: send what is written to `log` from now on."""


def first_available(backends: Iterable[str], open_backend: Callable[[str], T]) -> T:
    """Open the first that is not `Unavailable`, or raise with the reasons of all."""
    reasons = []
    for name in backends:
        try:
            return open_backend(name)
        except Unavailable as reason:
            reasons.append(str(reason))
    raise SordinoError(f"no live audio: {', and '.join(reasons)}")


def one_port(name: str, ports: Sequence[str]) -> str | None:
    """Return the MIDI port that `name` is, or is a part of."""
    found = [name] if name in ports else [port for port in ports if name.lower() in port.lower()]
    if len(found) > 1:
        raise SordinoError(f"the MIDI port {name!r} could be {' or '.join(found)}; name one")
    return found[0] if found else None


def check_block(frames: int) -> None:
    if not 1 <= frames <= MAX_DEVICE_BLOCK_FRAMES:
        raise UsageError(f"a block has 1 to {MAX_DEVICE_BLOCK_FRAMES} frames, not {frames}")
