"""MIDI messages: their bytes, and an event input read as plain MIDI, whether a port, a plugin or a score feeds it."""

from sordino.kernels.jit import Struct, kernel
from sordino.rt.contract.events import DRUM_HIT, EVENTS_LOST, NOTE_BEND, NOTE_END, NOTE_START, Event, EventReader

NOTE_OFF, NOTE_ON, CONTROL, PROGRAM, CHANNEL_PRESSURE, PITCH_WHEEL = 0x80, 0x90, 0xB0, 0xC0, 0xD0, 0xE0
SYSTEM, SYSTEM_RESET = 0xF0, 0xFF
DATA_HIGH, DATA_LOW, SUSTAIN, SOSTENUTO, NRPN_LOW, NRPN_HIGH, RPN_LOW, RPN_HIGH = 6, 38, 64, 66, 98, 99, 100, 101
BANK, DATA_INCREMENT, ALL_SOUND_OFF, RESET_CONTROLLERS, ALL_NOTES_OFF = 0, 96, 120, 121, 123
CONTROL_VALUES = 128
CENTRE = 0x2000  # Of a 14-bit value, such as the wheel's.
PORT_CHANNELS, DRUM_CHANNEL = 16, 9

BEND_RANGE_CENTS = 200  # General MIDI's.
BEND_STEPS = 100 * CENTRE // BEND_RANGE_CENTS  # Of the wheel, to a semitone.
AFTER_LOSS = -1  # The part of the messages that stand for `EVENTS_LOST`.


class MidiTranslator(Struct):
    """One event may become several messages, so it keeps those that are still due. [audio-thread]"""

    due: Event  # Unless its status is 0.
    bent_channels: int  # A bit for each.
    channels_to_silence: int

    def read(self, reader: EventReader, event: Event, start_frame: int, frames: int) -> bool:
        """Like `EventReader.read`."""
        due = self.due
        if due.status:
            _fill(event, due.frame, due.status, due.data1, due.data2)
            due.status = 0
            return True
        while not self.channels_to_silence:
            if not reader.read(event, start_frame, frames):
                return False
            if self.translate(event):
                return True
        _fill(event, due.frame, CONTROL | PORT_CHANNELS - self.channels_to_silence, ALL_NOTES_OFF, 0)
        event.part = AFTER_LOSS
        self.channels_to_silence -= 1
        return True

    def translate(self, event: Event) -> bool:
        """Turn `event` into its first message, or return False. Each part has a channel, until those run out."""
        frame, status, channel = event.frame, event.status, event.part % (PORT_CHANNELS - 1)
        channel += channel >= DRUM_CHANNEL
        if status & 0xF0 == NOTE_ON and not event.data2:
            event.status = NOTE_OFF | status & 0x0F
        elif status == NOTE_START and self.bent_channels >> channel & 1:  # A note starts unbent.
            _fill(self.due, frame, NOTE_ON | channel, event.data1, event.data2)
            self.bend(event, channel, 0)
        elif status in (NOTE_START, NOTE_END):
            _fill(event, frame, (NOTE_ON if status == NOTE_START else NOTE_OFF) | channel, event.data1, event.data2)
        elif status == NOTE_BEND:
            self.bend(event, channel, event.data2)
        elif status == DRUM_HIT:
            _fill(self.due, frame, NOTE_OFF | DRUM_CHANNEL, event.data1, 0)
            _fill(event, frame, NOTE_ON | DRUM_CHANNEL, event.data1, event.data2)
        elif status == EVENTS_LOST:
            self.due.frame, self.channels_to_silence = frame, PORT_CHANNELS
        return event.status >= NOTE_OFF

    def bend(self, event: Event, channel: int, cents: int) -> None:
        wheel = min(max(CENTRE + cents * CENTRE // BEND_RANGE_CENTS, 0), 2 * CENTRE - 1)
        self.bent_channels = self.bent_channels & ~(1 << channel) | int(cents != 0) << channel
        _fill(event, event.frame, PITCH_WHEEL | channel, wheel & 0x7F, wheel >> 7)


@kernel
def _fill(event: Event, frame: int, status: int, data1: int, data2: int) -> None:
    event.frame, event.status, event.data1, event.data2, event.part = frame, status, data1, data2, 0
