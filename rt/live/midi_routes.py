"""Where a live run's MIDI comes from and goes: the device's own ports, or else python-rtmidi's."""

import contextlib
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

from sordino.rt.base.atomic import is_stream
from sordino.rt.base.poller import Poller
from sordino.rt.base.remarks import remark
from sordino.rt.contract.events import EVENTS_LOST
from sordino.rt.io.device import Device, MidiSender
from sordino.rt.io.midi.outbox import Message, NoteBook, OutboxReader
from sordino.rt.io.midi.ports import POLL_S, PREFIX, VIRTUAL, RtMidiInput, RtMidiOutput, RtMidiPort
from sordino.rt.io.midi.writer import check_midi_name, score_bytes, score_output
from sordino.rt.io.take_file import TakeFile, open_take
from sordino.rt.live.device_runner import DeviceRunner

FILE_POLL_S = 0.05
DIVISION, TICK_HZ = 500, 1000  # At the default tempo, 120 beats a minute.
HEADER = b"MThd" + struct.pack(">IHHH", 6, 0, 1, DIVISION) + b"MTrk"
END_OF_TRACK = b"\0\xff\x2f\0"


class MidiRoutes(contextlib.ExitStack):
    """Open them before the device starts."""

    def __init__(self, device: Device, runner: DeviceRunner) -> None:
        super().__init__()
        self._device, self._runner = device, runner
        self._courier: MidiCourier | None = None
        self.ports: list[RtMidiPort] = []

    def listen(self, name: str | None) -> str | None:
        """Return the port's full name."""
        if name is None:
            return None
        if _may_be_the_devices(name) and (found := self._device.claim_midi(name)):
            return found
        return self._keep(RtMidiInput(name, self._runner.inbox))

    def send(self, name: str | None, path: Path | None) -> str | None:
        """Send to a port, a file or both, and return the port's full name."""
        found = port = None
        if name is not None:
            if _may_be_the_devices(name) and isinstance(self._device, MidiSender):
                found = self._device.claim_midi_out(name)
            found = found or self._keep(port := RtMidiOutput(name))
        if port or path:
            self._courier = self.enter_context(MidiCourier(self._runner, port, path))
        return found

    def finish(self) -> None:
        """End the sounding notes, and write the file."""
        self._runner.end_notes()
        if self._courier:
            self._courier.finish()

    def _keep(self, port: RtMidiPort) -> str:
        self.callback(port.close)
        self.ports.append(port)
        return port.name


def _may_be_the_devices(name: str) -> bool:
    return name != VIRTUAL and not name.startswith(PREFIX)


class MidiCourier(contextlib.ExitStack):
    """Carries MIDI to a python-rtmidi port and to a file. JACK's own port needs none of this.

    Its thread needs the GIL, so a program that holds it delays the port. The file's times stay exact.
    """

    def __init__(self, runner: DeviceRunner, port: RtMidiOutput | None, path: Path | None) -> None:
        super().__init__()
        self._runner, self._port = runner, port
        self._book, self._reader = NoteBook(), OutboxReader(runner.controller)
        self._save = self._take = self._journal = None
        if path and is_stream(path):
            self._save = self.enter_context(score_output(path))
        elif path:
            check_midi_name(path)
            self._take = self.enter_context(open_take(path))
            self._journal = Journal(self._take)
        self._poller = Poller(self._run)
        self.enter_context(self._poller)

    def finish(self) -> None:
        """End the sounding notes, and write the file."""
        with self:
            self._poller.stop()
            self._carry()
            self._deliver(self._book.endings(self._reader.now_s))
            if self._save:
                self._save(self._book.score())
            elif self._take:  # In place of the journal: a track for each channel, and exact times.
                self._take.rewrite(score_bytes(self._book.score()))
        if self._book.has_lost_notes:
            remark("the graph sent MIDI faster than it could be passed on, and some is lost")

    def _run(self) -> None:
        while self._poller.pause(POLL_S if self._port else FILE_POLL_S):
            self._carry()

    def _carry(self) -> None:
        controller = self._runner.controller
        self._deliver(self._reader.read())
        if controller is not self._reader.controller:  # The rate has changed, and the plugins have started afresh.
            self._deliver(self._book.endings(self._reader.now_s))
            self._reader = OutboxReader(controller, self._reader.now_s)

    def _deliver(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if self._port:
                for _, *data in self._book.endings(message.time_s) if message.status == EVENTS_LOST else [message]:
                    self._port.send(*data)
            self._book.take(message)
        take, now_s = self._take, self._reader.now_s
        if self._journal and take and not take.failure and (messages or (now_s and not take.whole_bytes)):
            self._journal.add(messages, self._book.endings(now_s + FILE_POLL_S))


class Journal:
    """A MIDI file that is whole after each note, in case the process is killed. Only the new notes are written."""

    def __init__(self, take: TakeFile) -> None:
        self._take, self._events_bytes, self._tick = take, 0, 0

    def add(self, messages: Iterable[Message], endings: Iterable[Message]) -> None:
        """Append those of `messages` that are recorded, and then `endings`, which the next call writes over."""
        events, self._tick = _encoded(messages, self._tick)
        tail = events + _encoded(endings, self._tick)[0] + END_OF_TRACK
        with self._take.step():
            self._take.put(len(HEADER) + 4 + self._events_bytes, tail)
            self._take.put(0, HEADER + struct.pack(">I", self._events_bytes + len(tail)))
        self._events_bytes += len(events)


def _encoded(messages: Iterable[Message], tick: int) -> tuple[bytes, int]:
    from mido.midifiles.meta import encode_variable_int

    events = bytearray()
    for message in sorted(messages, key=lambda message: message.time_s):
        if message.is_recorded:
            delta = max(round(message.time_s * TICK_HZ) - tick, 0)
            events.extend([*encode_variable_int(delta), message.status, message.data1 & 0x7F, message.data2 & 0x7F])
            tick += delta
    return bytes(events), tick
