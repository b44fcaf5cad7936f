"""The audio thread's side of MIDI mappings: a control change looks a value up, and writes it into a plugin."""

from sordino.kernels.jit import Doubles, Pointer, Struct
from sordino.kernels.jit.primitives import address_of, doubles_at
from sordino.rt.contract.events import Event, EventReader
from sordino.rt.contract.midi import CONTROL, CONTROL_VALUES

GRID_FRAMES = 16  # Knobs turn on this grid of the engine's clock, so that a flood cannot cut blocks into crumbs.


class Knob(Struct):
    controller: int
    channel: int  # From 1, or 0 for any.
    target: int  # A parameter's address.
    values: Doubles  # One for each position.


class KnobSet(Struct):
    """It never changes: other mappings get another set."""

    knobs: list[Knob]


class KnobReader(Struct):
    """Follows the engine's MIDI input, and tells where a block must be cut for the next knob. [audio-thread]"""

    knob_set: Pointer[KnobSet]
    events: EventReader
    event: Event
    is_holding: bool  # Whether `event` has been read and is still to be obeyed, at `due_frame`.
    due_frame: int

    def turn(self, now_frame: int, frames: int) -> int:
        """Obey all that is due, and return how many of the next `frames` may pass before more is."""
        if address_of(self.knob_set) == 0:  # An exported library has none.
            return frames
        while self.is_holding or self.hold_next(now_frame, frames):
            if self.due_frame > now_frame:
                return min(self.due_frame - now_frame, frames)
            self.is_holding = False
            knobs = self.knob_set.knobs
            for index in range(len(knobs)):
                knob = knobs[index]
                if self.moves(knob):
                    doubles_at(knob.target, 1)[0] = knob.values[self.event.data2 & CONTROL_VALUES - 1]
        return frames

    def hold_next(self, now_frame: int, frames: int) -> bool:
        knobs = self.knob_set.knobs
        while self.events.read(self.event, now_frame, frames):
            for index in range(len(knobs)):
                if self.moves(knobs[index]):
                    self.due_frame = (now_frame + self.event.frame + GRID_FRAMES - 1) & -GRID_FRAMES
                    self.is_holding = True
                    return True
        return False

    def moves(self, knob: Knob) -> bool:
        status = self.event.status
        is_heard = knob.channel == 0 or knob.channel == (status & 0x0F) + 1
        return status & 0xF0 == CONTROL and self.event.data1 == knob.controller and is_heard
