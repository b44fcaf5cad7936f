"""A live run's MIDI, on its way to a python-rtmidi port and to a file. JACK's own port needs none of this."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from sordino.rt.base.poller import Errand
from sordino.rt.contract.events import EVENTS_LOST
from sordino.rt.io.midi.journal import Journal
from sordino.rt.io.midi.outbox import Message, OutboxReader
from sordino.rt.io.midi.ports import POLL_S, RtMidiOutput
from sordino.rt.io.midi.writer import check_midi_name, score_bytes, score_output
from sordino.rt.io.take_file import is_stream, open_take
from sordino.rt.live.rig import Rig
from sordino.rt.tasks.music.note_book import NoteBook

FILE_POLL_S = 0.05


class MidiCourier(contextlib.ExitStack):
    """Its thread needs the GIL, so a program that holds it delays the port. The file's times stay exact."""

    def __init__(self, rig: Rig, port: RtMidiOutput | None, path: Path | None) -> None:
        super().__init__()
        self._rig, self._port = rig, port
        self._book, self._reader = NoteBook(), OutboxReader(rig.controller)
        self._save = self._take = self._journal = None
        if path and is_stream(path):
            self._save = self.enter_context(score_output(path))
        elif path:
            check_midi_name(path)
            self._take = self.enter_context(open_take(path))
            self._journal = Journal(self._take)
        self._errand = Errand(self._run)
        self.enter_context(self._errand)

    def finish(self) -> list[str]:
        """End the sounding notes, write the file, and return remarks for the user."""
        with self:
            self._errand.stop()
            self._carry()
            self._deliver(self._book.endings(self._reader.now_s))
            if self._save:
                self._save(self._book.score())
            elif self._take:  # In place of the journal: a track for each channel, and exact times.
                self._take.rewrite(score_bytes(self._book.score()))
        return ["the graph sent MIDI faster than it could be passed on, and some is lost"] * self._book.has_lost_notes

    def _run(self) -> None:
        while self._errand.pause(POLL_S if self._port else FILE_POLL_S):
            self._carry()

    def _carry(self) -> None:
        controller = self._rig.controller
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
