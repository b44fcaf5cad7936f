"""The one callback. Devices, files and the Python interface all run their audio through `run_engine`."""

import functools

from sordino.kernels.jit import Arena, Doubles, Floats, Ints, Matrix, Pointer, Struct, f32, kernel
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import (
    address_of,
    call,
    doubles_at,
    floats_at,
    flush_subnormals,
    ints_at,
    load_acquire,
    matrix_at,
    monotonic_ns,
    restore_float_mode,
    store_release,
)
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.contract.events import Event, EventLog, EventReader
from sordino.rt.contract.midi import CONTROL, CONTROL_VALUES
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.engine.schedule import Schedule

GRID_FRAMES = 16  # Knobs turn on this grid of the engine's clock, so that a flood cannot cut blocks into crumbs.

STARTED_NS, DURATION_NS, START_FRAME, FRAMES, FIRST_SLOT_NS = range(5)  # The columns of a row.

ENGINE_CALLS = CALL_BY_ADDRESS, *CLOCK_CALLS
COMMANDS = 1024
TIMED_CALLBACKS = 8192
LARGEST_SAMPLE = f32(1e12)  # 240 dB over full scale is no audio, and the power of more would overflow a float32.


class Knob(Struct):
    """A MIDI mapping on the audio thread: a control change looks a value up, and writes it into a plugin."""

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


class Trace(Struct):
    """A ring with a row for each callback. It is off, and reads no clock, while `columns` is 0. [audio-thread]"""

    written: int
    columns: int  # Posted by Python, once it has set `words`.
    words: Ints
    row_start: int
    lap_started_ns: int

    def begin_row(self) -> None:
        self.row_start = self.written * self.columns % len(self.words)
        for column in range(self.columns):
            self.words[self.row_start + column] = 0

    def start_lap(self) -> None:
        self.lap_started_ns = monotonic_ns()

    def end_lap(self, slot: int) -> None:
        """Charge `slot` with the time since the last lap. A schedule may have more slots than there are columns."""
        now_ns = monotonic_ns()
        if FIRST_SLOT_NS + slot < self.columns:
            self.words[self.row_start + FIRST_SLOT_NS + slot] += now_ns - self.lap_started_ns
        self.lap_started_ns = now_ns

    def end_row(self, started_ns: int, duration_ns: int, start_frame: int, frames: int) -> None:
        row = self.words[self.row_start :]
        row[STARTED_NS], row[DURATION_NS], row[START_FRAME], row[FRAMES] = started_ns, duration_ns, start_frame, frames
        store_release(address_of(self, "written"), self.written + 1)


class Commands(Struct):
    """A ring of words that Python wants written between two callbacks: parameter values, and the schedule."""

    posted: int  # Written by Python.
    done: int  # Written by the audio thread.
    addresses: Ints
    words: Ints

    def carry_out(self) -> None:
        posted = load_acquire(address_of(self, "posted"))
        for count in range(self.done, posted):
            ints_at(self.addresses[count % COMMANDS], 1)[0] = self.words[count % COMMANDS]
        store_release(address_of(self, "done"), posted)


class Counters(Struct):
    """Trouble and time, counted where they happen and reported elsewhere."""

    frames: int  # The engine's clock.
    callbacks: int
    late_callbacks: int  # Those that took longer than their audio lasts.
    xruns: int  # Written by the back end.
    bad_input_samples: int
    bad_output_samples: int
    busy_ns: int
    longest_ns: int
    recent_ns: Floats  # A ring of the latest callbacks' durations.

    def count_callback(self, frames: int, duration_ns: int, rate_hz: float) -> None:
        self.recent_ns[self.callbacks % TIMED_CALLBACKS] = duration_ns
        self.callbacks += 1
        self.late_callbacks += duration_ns * rate_hz > frames * 1e9
        self.busy_ns += duration_ns
        self.longest_ns = max(self.longest_ns, duration_ns)


class Engine(Struct):
    schedule: Pointer[Schedule]
    wired_schedule: Pointer[Schedule]
    callback: int  # The address of `run_engine`, for back ends.
    rate_hz: float
    sources: Ints  # Where the caller has each channel's first sample, and how many samples lie between frames.
    source_stride: int
    sinks: Ints
    sink_stride: int
    inputs: Matrix
    sides: Ints  # Like `sources`, for the side input. Set by whoever has one; an address of 0 is silence.
    side_stride: int  # 0 until then.
    side_inputs: Matrix
    events: EventLog
    knobs: KnobReader
    commands: Commands
    counters: Counters
    trace: Trace

    def layout(self, arena: Arena, sources: int, sinks: int) -> None:
        """For so many channels in and out. [main-thread]"""
        self.inputs = arena.matrix(sources, BLOCK_FRAMES)
        self.side_inputs, self.sides = arena.matrix(sources, BLOCK_FRAMES), arena.ints(sources)
        self.sources, self.sinks = arena.ints(sources), arena.ints(sinks)
        self.commands.addresses, self.commands.words = arena.ints(COMMANDS), arena.ints(COMMANDS)
        self.counters.recent_ns = arena.floats(TIMED_CALLBACKS)
        self.events.layout(arena)

    def run_interleaved(self, source: int, sink: int, frames: int) -> None:
        """Run the callback on interleaved audio. With a `sink` of 0 the output goes nowhere. [audio-thread]"""
        self.source_stride, self.sink_stride = len(self.sources), len(self.sinks) if sink else 0
        for channel in range(len(self.sources)):
            self.sources[channel] = source + SAMPLE_BYTES * channel
        for channel in range(len(self.sinks)):
            self.sinks[channel] = sink + SAMPLE_BYTES * channel
        call(self.callback, address_of(self), frames)

    def wire_events(self) -> None:
        slots = self.schedule.slots
        for index in range(len(slots)):
            slot = slots[index]
            slot.node.block._events_in.connect(slot.events, slot.event_delay_frames, self.counters.frames)
        self.wired_schedule = self.schedule

    def begin_slice(self, frames: int) -> int:
        """Move on to the schedule whose turn it is, and return how many of `frames` it runs for in one go."""
        while self.schedule.successor and not self.schedule.frames_left:
            store_release(address_of(self, "schedule"), self.schedule.successor)
        if address_of(self.schedule) != address_of(self.wired_schedule):
            self.wire_events()
        if self.schedule.frames_left:
            frames = min(frames, self.schedule.frames_left)
            self.schedule.frames_left -= frames
        return frames

    def run_slice(self, first: int, frames: int) -> None:
        counters, slots, outputs = self.counters, self.schedule.slots, self.schedule.outputs
        for channel in range(len(self.sources)):
            source = self.sources[channel] + SAMPLE_BYTES * self.source_stride * first
            target = address_of(self.inputs[channel])
            counters.bad_input_samples += copy_finite(source, self.source_stride, target, 1, frames)
        for channel in range(len(self.sides) if self.side_stride else 0):
            if self.sides[channel]:
                source = self.sides[channel] + SAMPLE_BYTES * self.side_stride * first
                target = address_of(self.side_inputs[channel])
                counters.bad_input_samples += copy_finite(source, self.side_stride, target, 1, frames)
            else:
                self.side_inputs[channel][:frames] = 0
        is_traced = self.trace.columns != 0
        if is_traced:
            self.trace.start_lap()
        for index in range(len(slots)):
            slot = slots[index]
            slot.node.run(slot.inputs, slot.outputs, counters.frames, frames)
            for output in slot.outputs:  # One NaN would stay in the next plugin's recursions for good.
                if not is_finite(floats_at(output, frames)):
                    counters.bad_output_samples += copy_finite(output, 1, output, 1, frames)
            if slot.blend.is_needed():
                slot.blend.apply(slot.inputs, slot.outputs, frames)
            if is_traced:
                self.trace.end_lap(index)
        for channel in range(len(self.sinks) if self.sink_stride else 0):
            sink = self.sinks[channel] + SAMPLE_BYTES * self.sink_stride * first
            copy_finite(outputs[channel], 1, sink, self.sink_stride, frames)
        counters.frames += frames


@kernel
def is_finite(samples: Floats) -> bool:
    all_good = True
    for frame in range(len(samples)):
        all_good &= abs(samples[frame]) < LARGEST_SAMPLE
    return all_good


@kernel
def copy_finite(source: int, source_stride: int, target: int, target_stride: int, frames: int) -> int:
    """Copy one channel with zeros in place of NaN and infinity, and return how many there were."""
    sources, targets = matrix_at(source, frames, source_stride), matrix_at(target, frames, target_stride)
    bad_count = 0
    for frame in range(frames):
        sample = sources[frame, 0]
        is_good = abs(sample) < LARGEST_SAMPLE
        targets[frame, 0] = sample if is_good else f32(0)
        bad_count += not is_good
    return bad_count


def run_engine(engine: Engine, frames: int) -> None:
    """Process any number of frames from `sources` to `sinks`. [audio-thread]"""
    started_ns, float_mode = monotonic_ns(), flush_subnormals()
    engine.commands.carry_out()
    if address_of(engine.schedule) != address_of(engine.wired_schedule):
        engine.wire_events()
    if engine.trace.columns:
        engine.trace.begin_row()
    first = 0
    while first < frames:
        count = engine.begin_slice(engine.knobs.turn(engine.counters.frames, min(frames - first, BLOCK_FRAMES)))
        engine.run_slice(first, count)
        first += count
    restore_float_mode(float_mode)
    if frames:
        duration_ns = monotonic_ns() - started_ns
        engine.counters.count_callback(frames, duration_ns, engine.rate_hz)
        if engine.trace.columns:
            engine.trace.end_row(started_ns, duration_ns, engine.counters.frames - frames, frames)


def acquire(address: int) -> int:
    return load_acquire(address)


def release(address: int, value: int) -> None:
    store_release(address, value)


def acquired(struct: Struct, field: str) -> int:
    """Read from Python a word that another thread publishes."""
    return int(load_engine().functions["acquire"](address_of(struct, field)))


def publish(struct: Struct, field: str, value: int) -> None:
    """Write from Python a word that another thread acquires."""
    load_engine().functions["release"](address_of(struct, field), value)


@functools.cache
def load_engine() -> Library:
    """Return the callback, with the atomics that Python needs for its end of the rings."""
    return load_functions(acquire, release, run_engine, allowed=ENGINE_CALLS)
