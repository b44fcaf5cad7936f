"""MIDI ports through python-rtmidi, and the list of all that sordino can use."""

import contextlib
import ctypes
import os
import platform
import sys
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.poller import Poller
from sordino.rt.contract.events import EVENTS_LOST
from sordino.rt.io.device import Unavailable, one_port
from sordino.rt.io.jack import backend as jack
from sordino.rt.io.jack.libjack import IS_INPUT, IS_OUTPUT
from sordino.rt.io.midi.inbox import Inbox, load_inbox, midi_bytes

PREFIX, VIRTUAL = "rtmidi:", "virtual"
CLIENT_NAME, SENDER_NAME, PORT_NAME = "sordino-rtmidi", "sordino-rtmidi-out", "sordino"
QUEUE_MESSAGES = 4096
POLL_S = 0.001
DRAIN_S = 0.1  # Under JACK, the last messages wait for a cycle.

_lock = threading.Lock()
_saved_streams: list[int | None] = []  # One for each `silenced` in progress; the first is the real stream.


class RtMidiPort:
    """A port that can be closed and opened again. Do that from one thread at a time."""

    sends: ClassVar[bool]

    def __init__(self, name: str) -> None:
        self._wanted, self.is_open = name, False
        self.open()

    def open(self) -> None:
        self._port = _new_port(sends=self.sends)
        import rtmidi

        self.is_on_jack: bool = self._port.get_current_api() == rtmidi.API_UNIX_JACK
        try:
            with _explained(f"the MIDI port {self._wanted!r} cannot be opened"):
                self.name = self._open(self._wanted.removeprefix(PREFIX))
        except BaseException:
            self._port.delete()
            raise
        self.is_open = True

    def close(self) -> None:
        if self.is_open:
            self._finish()
            with silenced():
                self._port.delete()  # Only this closes a virtual port.

    @abstractmethod
    def _finish(self) -> None:
        """Clear `is_open`, and return when nothing uses the port any more."""

    def _open(self, name: str) -> str:
        if name == VIRTUAL:
            self._port.open_virtual_port(PORT_NAME)
            return f"{SENDER_NAME if self.sends else CLIENT_NAME}:{PORT_NAME}"
        names = self._port.get_ports()
        found = one_port(name, names)
        if found is None:
            raise SordinoError(f"no MIDI port matches {name!r}; name one from `sordino devices`")
        self._port.open_port(names.index(found), PORT_NAME)
        return found


class RtMidiOutput(RtMidiPort):
    sends = True

    def __init__(self, name: str) -> None:
        self._sending = threading.Lock()
        super().__init__(name)

    def send(self, status: int, data1: int, data2: int) -> None:
        """While the port is closed, this does nothing. [thread-safe]"""
        with self._sending:
            if self.is_open:
                self._port.send_message([status, data1, data2][: midi_bytes(status)])

    def _finish(self) -> None:
        with self._sending:
            self.is_open = False
        time.sleep(DRAIN_S)


class RtMidiInput(RtMidiPort):
    """Moves a port's messages into an inbox while it is open.

    It polls: a callback would take the GIL on the driver's thread, which under JACK holds up the whole server.
    """

    sends = False

    def __init__(self, name: str, inbox: Inbox) -> None:
        self._inbox, self._post = inbox, load_inbox().functions["post"]
        super().__init__(name)

    def open(self) -> None:
        super().open()
        self._poller = Poller(self._poll)
        self._poller.start()

    def _finish(self) -> None:
        self.is_open = False
        self._poller.stop()

    def _poll(self) -> None:
        """Stamp each message by the driver's time since the one before, kept between the two polls around it."""
        stamp_ns = empty_ns = time.perf_counter_ns()
        while self._poller.pause(POLL_S):
            polled_ns, count = time.perf_counter_ns(), 0
            for message, delta_s in iter(self._port.get_message, None):
                stamp_ns = min(max(stamp_ns + round(delta_s * 1e9), stamp_ns, empty_ns), time.perf_counter_ns())
                self._post(self._inbox.address, stamp_ns, *[*message, 0, 0][:3])
                count += 1
            if count >= QUEUE_MESSAGES - 1:  # A full queue drops messages, and does not tell.
                self._post(self._inbox.address, stamp_ns, EVENTS_LOST, 0, 0)
            empty_ns = polled_ns


def list_midi_ports(*, to_send: bool = False) -> list[str]:
    """Return ports by names that `Live` accepts as `midi_in`, or else as `midi_out`."""
    names: list[str] = []
    with contextlib.suppress(Unavailable):
        names += jack.list_midi_ports(IS_INPUT if to_send else IS_OUTPUT)
    with contextlib.suppress(Unavailable):
        port = _new_port(sends=to_send)
        try:
            with _explained("the MIDI ports cannot be listed"):
                names += [PREFIX + name for name in port.get_ports() if name not in names]
        finally:
            port.delete()
    return names


def _new_port(*, sends: bool) -> Any:
    try:
        import rtmidi
    except ImportError as error:
        raise Unavailable(
            "this MIDI port needs python-rtmidi: pip install 'sordino[midi]', or use JACK MIDI"
        ) from error
    # The system's own interface comes before JACK's, which serves where ALSA has no sequencer.
    for api in sorted(rtmidi.get_compiled_api(), key=lambda api: api == rtmidi.API_UNIX_JACK):
        with contextlib.suppress(rtmidi.RtMidiError, Unavailable), silenced():
            if api == rtmidi.API_UNIX_JACK:
                jack.list_midi_ports()  # Raises without a server, of which rtmidi would only warn.
            return rtmidi.MidiOut(api, SENDER_NAME) if sends else rtmidi.MidiIn(api, CLIENT_NAME, QUEUE_MESSAGES)
    raise Unavailable("there are no MIDI ports without ALSA's sequencer (modprobe snd-seq) or a JACK server")


@contextlib.contextmanager
def _explained(failure: str) -> Iterator[None]:
    import rtmidi

    try:
        with silenced():
            yield
    except rtmidi.RtMidiError as error:
        raise Unavailable(f"{failure} ({error}); see `sordino devices`") from error


@contextmanager
def silenced() -> Iterator[None]:
    """Discard C's `stderr` for a while, where the C library allows it: glibc and macOS. [thread-safe]

    RtMidi has no quiet setting. Redirecting descriptor 2 would also swallow what other threads print meanwhile. Python
    does not write through C's `stderr` variable, so pointing that at the null device loses nothing of ours.
    """
    with _lock:
        stderr, null = _streams()
        _saved_streams.append(stderr.value)
        stderr.value = null
    try:
        yield
    finally:
        with _lock:
            stderr.value = _saved_streams.pop()


@cache
def _streams() -> tuple[ctypes.c_void_p, int | None]:
    """Return the `stderr` variable and a stream on the null device, or a dummy where it is a constant."""
    if sys.platform != "darwin" and platform.libc_ver()[0] != "glibc":
        return ctypes.c_void_p(), None
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    stderr = ctypes.c_void_p.in_dll(libc, "__stderrp" if sys.platform == "darwin" else "stderr")
    return stderr, libc.fopen(os.fsencode(os.devnull), b"w") or stderr.value
