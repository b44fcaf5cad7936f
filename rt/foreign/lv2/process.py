"""The audio thread's side of LV2: atom sequences, the run, and the worker's two ends.

Atoms are read and written as little-endian words. A header is a size and a type; an event is a frame, then an atom.
"""

from sordino.kernels.jit import Floats, Ints, Matrix, Pointer, Struct
from sordino.kernels.jit.primitives import address_of, call, ints_at
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.foreign.base import Rack
from sordino.rt.foreign.lv2.features import Queue
from sordino.rt.io.midi.inbox import midi_bytes

LOW_HALF = 0xFFFF_FFFF
FIRST_EVENT, MIDI_EVENT_WORDS = 2, 3


class Lv2Unit(Struct):
    """One instance."""

    handle: int
    requests: Queue
    responses: Queue


class Lv2Rack(Rack):
    units: list[Lv2Unit]
    run: int  # These four are the plugin's functions. All but the first may be 0.
    work: int
    work_response: int
    end_run: int
    respond: int
    meters: Floats  # Where control outputs go, by port number.
    voltages: Matrix
    atoms: Ints  # The address of each atom port's buffer, and the header that it gets before every run.
    atom_headers: Ints
    midi_in: Ints  # Empty if the plugin has no such port. All instances read one input; the first one's output counts.
    midi_out: Ints
    midi_type: int
    sequence_type: int

    def clear_atoms(self) -> None:
        for index in range(len(self.atoms)):
            ints_at(self.atoms[index], 1)[0] = self.atom_headers[index]

    def take_midi(self, block: Block) -> None:
        words, event = self.midi_in, block.event
        while block.next_event():
            end = 1 + (words[0] & LOW_HALF) // 8
            if end + MIDI_EVENT_WORDS <= len(words):
                words[end], words[end + 1] = event.frame, midi_bytes(event.status) | self.midi_type << 32
                words[end + 2] = event.status | event.data1 << 8 | (event.data2 & 0xFF) << 16
                words[0] += 8 * MIDI_EVENT_WORDS

    def send_midi(self, block: Block) -> None:
        words = self.midi_out
        if words[0] >> 32 != self.sequence_type:
            return
        end, place, frame = min(1 + ((words[0] & LOW_HALF) + 7) // 8, len(words)), FIRST_EVENT, 0
        while place + MIDI_EVENT_WORDS <= end:
            size = words[place + 1] & LOW_HALF
            if words[place + 1] >> 32 == self.midi_type and 1 <= size <= 3:
                frame = min(max(words[place], frame), block.frames - 1)
                message = words[place + 2] & (1 << 8 * size) - 1
                block.send_event(frame, message & 0xFF, message >> 8 & 0xFF, message >> 16, 0)
            place += 2 + (size + 7) // 8

    def run_units(self, frames: int) -> None:
        for index in range(len(self.units)):
            call(self.run, self.units[index].handle, frames)

    def has_requests(self) -> bool:
        is_asked = False
        for index in range(len(self.units)):
            is_asked |= self.units[index].requests.is_waiting()
        return is_asked

    def do_work(self) -> None:
        """[worker thread, or the audio thread if there is no worker]"""
        for index in range(len(self.units)):
            unit = self.units[index]
            requests = unit.requests
            while requests.is_waiting():
                call(self.work, unit.handle, self.respond, address_of(unit.responses), requests.size(), requests.data())
                requests.drop()

    def deliver_responses(self) -> None:
        for index in range(len(self.units)):
            unit = self.units[index]
            while unit.responses.is_waiting():
                if self.work_response:
                    call(self.work_response, unit.handle, unit.responses.size(), unit.responses.data())
                unit.responses.drop()
            if self.end_run:
                call(self.end_run, unit.handle)


class Lv2State(Plugin):
    """A `Foreign` as this format's compiled code sees it."""

    rack: Pointer[Lv2Rack]


def process(plugin: Lv2State, block: Block) -> None:
    rack = plugin.rack
    rack.begin(block)
    rack.clear_atoms()
    if len(rack.midi_in):
        rack.take_midi(block)
    rack.run_units(block.frames)
    if rack.work:
        if not block._job.has_worker:
            rack.do_work()
        elif rack.has_requests():
            block._job.request_at_leisure()
        rack.deliver_responses()
    if len(rack.midi_out):
        rack.send_midi(block)
    rack.end(block, plugin.channels)


def work(plugin: Lv2State) -> None:
    plugin.rack.do_work()


def apply_work(plugin: Lv2State) -> None:
    """Nothing is left to do: responses are delivered after every run."""


def run_alone(rack: Lv2Rack, frames: int) -> None:
    """Run on what the inputs hold, unless `frames` is 0, and finish the work that is asked for. [main-thread]"""
    if frames:
        rack.clear_atoms()
        rack.run_units(frames)
    if rack.work and (frames or rack.has_requests()):
        rack.do_work()
        rack.deliver_responses()
