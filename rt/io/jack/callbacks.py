"""The functions that a JACK server calls. All are compiled: none of its threads ever waits for the GIL.

A field that is named after one of libjack's functions, or `memmove`, holds its address.
"""

from sordino.kernels.jit import Ints, Pointer, Struct, i32, u32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import address_of, call, floats_at, monotonic_ns
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.contract.events import EVENTS_LOST, FRAMES_MISSED, TRANSPORT_ROLLS, TRANSPORT_STOPS, Event, EventReader
from sordino.rt.contract.midi import NOTE_OFF
from sordino.rt.engine.callback import Engine
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.midi.inbox import Inbox, is_played, midi_bytes

LOW_HALF = 0xFFFF_FFFF
ROLLING = 1
POSITION_WORDS, FRAME_WORD = 17, 2  # jack_position_t. Its frame is the high half of that word.
CAPTURE_LATENCY, PLAYBACK_LATENCY = 0, 1


class JackMidiEvent(Struct):
    """jack_midi_event_t"""

    frame: int  # In the low half.
    size: int
    data: int


class MidiPort(Struct):
    handle: int
    jack_midi_get_event_count: int
    jack_midi_event_get: int
    jack_midi_get_lost_event_count: int
    memmove: int
    inbox: Pointer[Inbox]
    event: JackMidiEvent
    message: int
    disconnections: int  # Written by the server's notification thread.
    seen_disconnections: int

    def read(self, engine: Engine, buffer: int, frames: int) -> None:
        """Append the cycle's messages, merged in time order with the inbox's. [audio-thread]"""
        event, inbox, start_frame = self.event, self.inbox, engine.counters.frames
        if self.disconnections != self.seen_disconnections:  # A sender that has gone will release no key.
            self.seen_disconnections = self.disconnections
            engine.events.append(start_frame, EVENTS_LOST, 0, 0, 0)
        for index in range(call(self.jack_midi_get_event_count, buffer) & LOW_HALF):
            if call(self.jack_midi_event_get, address_of(event), buffer, index) & LOW_HALF or not 1 <= event.size <= 3:
                continue
            self.message = 0
            call(self.memmove, address_of(self, "message"), event.data, event.size)
            frame, word = min(event.frame & LOW_HALF, frames - 1), self.message
            if is_played(word & 0xFF):
                inbox.deliver(engine, frame)
                inbox.admit(engine, frame, word & 0xFF, word >> 8 & 0xFF, word >> 16)
        inbox.end_block(engine, frames, call(self.jack_midi_get_lost_event_count, buffer) & LOW_HALF)


class MidiOutPort(Struct):
    handle: int
    jack_midi_clear_buffer: int
    jack_midi_event_write: int
    reader: EventReader  # Of the graph's outbox, if it has one.
    event: Event
    message: int

    def write(self, buffer: int, start_frame: int, frames: int) -> None:
        """Send this cycle's messages, each at its frame. What finds no room waits for the next. [audio-thread]"""
        event, reader = self.event, self.reader
        while address_of(reader.log) and reader.read(event, start_frame, frames):
            if event.status >= NOTE_OFF:
                self.message = event.status | event.data1 << 8 | (event.data2 & 0xFF) << 16
                size = midi_bytes(event.status)
                if call(self.jack_midi_event_write, buffer, event.frame, address_of(self, "message"), size) & LOW_HALF:
                    reader.position -= 1
                    break


class Clock(Struct):
    jack_last_frame_time: int
    expected_frame: int  # Or -1 on a new server.

    def read(self, engine: Engine, client: int, frames: int) -> None:
        """Append an event if the server's time has gone on without us. [audio-thread]"""
        frame = call(self.jack_last_frame_time, client) & LOW_HALF
        missed_frames = i32(frame - self.expected_frame)  # The count wraps around.
        if self.expected_frame >= 0 and missed_frames > 0:
            engine.events.append(engine.counters.frames, FRAMES_MISSED, 0, missed_frames, 0)
        self.expected_frame = frame + frames


class Transport(Struct):
    jack_transport_query: int
    position: Ints
    was_rolling: bool
    expected_frame: int
    told_schedule: int

    def read(self, engine: Engine, client: int, frames: int) -> None:
        """Append an event if the transport has started, stopped or jumped, or the graph is new. [audio-thread]"""
        is_rolling = call(self.jack_transport_query, client, address_of(self.position)) & LOW_HALF == ROLLING
        frame, schedule = self.position[FRAME_WORD] >> 32 & LOW_HALF, address_of(engine.schedule)
        is_news = is_rolling and schedule != self.told_schedule
        if is_news or is_rolling != self.was_rolling or frame != self.expected_frame:
            status = TRANSPORT_ROLLS if is_rolling else TRANSPORT_STOPS
            engine.events.append(engine.counters.frames, status, 0, frame, 0)
        self.was_rolling, self.expected_frame, self.told_schedule = is_rolling, frame + frames * is_rolling, schedule


class Context(Struct):
    engine: Pointer[Engine]
    handle: int
    thread: AudioThread
    midi: MidiPort
    midi_out: MidiOutPort
    clock: Clock
    transport: Transport
    input_ports: Ints
    side_ports: Ints
    output_ports: Ints
    jack_port_get_buffer: int
    jack_port_by_id: int
    jack_port_get_latency_range: int
    jack_port_set_latency_range: int
    latency_frames: int
    latency_range: Ints  # One word that serves as a jack_latency_range_t: the minimum, then the maximum, in 32 bits.
    rate_hz: int  # Written by the server's notification thread, like `is_shut_down`.
    is_shut_down: bool


def on_process(frames: u32, context: Context) -> i32:
    """Buffers may move, so they are fetched in every cycle. [audio-thread]"""
    engine = context.engine
    context.thread.introduce()
    midi_buffer = call(context.jack_port_get_buffer, context.midi_out.handle, frames)
    call(context.midi_out.jack_midi_clear_buffer, midi_buffer)
    if context.rate_hz != engine.rate_hz:  # Until the graph has been prepared again, it would be out of tune.
        for port in context.output_ports:
            floats_at(call(context.jack_port_get_buffer, port, frames), frames)[:] = 0
        return 0
    context.midi.inbox.begin_block(engine, frames, monotonic_ns())
    context.clock.read(engine, context.handle, frames)
    context.transport.read(engine, context.handle, frames)
    context.midi.read(engine, call(context.jack_port_get_buffer, context.midi.handle, frames), frames)
    for channel in range(len(context.input_ports)):
        engine.sources[channel] = call(context.jack_port_get_buffer, context.input_ports[channel], frames)
    for channel in range(len(context.output_ports)):
        engine.sinks[channel] = call(context.jack_port_get_buffer, context.output_ports[channel], frames)
    for channel in range(len(context.side_ports)):
        engine.sides[channel] = call(context.jack_port_get_buffer, context.side_ports[channel], frames)
        engine.side_stride = 1
    engine.source_stride = engine.sink_stride = 1
    call(engine.callback, address_of(engine), frames)
    context.midi_out.write(midi_buffer, engine.counters.frames - frames, frames)
    return 0


def on_latency(mode: i32, context: Context) -> None:
    """Pass the latency on, with ours added: downstream for capture, upstream for playback."""
    is_capture, scratch = mode == CAPTURE_LATENCY, context.latency_range
    shortest, longest = LOW_HALF, 0
    for port in context.input_ports if is_capture else context.output_ports:
        call(context.jack_port_get_latency_range, port, mode, address_of(scratch))
        shortest, longest = min(shortest, scratch[0] & LOW_HALF), max(longest, scratch[0] >> 32)
    scratch[0] = (shortest + context.latency_frames) | (longest + context.latency_frames) << 32
    for port in context.output_ports if is_capture else context.input_ports:
        call(context.jack_port_set_latency_range, port, mode, address_of(scratch))


def on_connect(first_id: u32, second_id: u32, is_connected: i32, context: Context) -> None:
    for port_id in (first_id, second_id):
        if not is_connected and call(context.jack_port_by_id, context.handle, port_id) == context.midi.handle:
            context.midi.disconnections += 1


def on_xrun(context: Context) -> i32:
    context.engine.counters.xruns += 1
    return 0


def on_rate(rate_hz: u32, context: Context) -> i32:
    context.rate_hz = rate_hz
    return 0


def on_shutdown(context: Context) -> None:
    context.is_shut_down = True


def on_message(text: int) -> None:
    """Swallow libjack's chatter: each failure also reaches us as a status, which we explain in one line."""


def load_callbacks() -> Library:
    callbacks = (on_latency, on_connect, on_xrun, on_rate, on_shutdown, on_message, on_process)
    return load_functions(*callbacks, allowed=[CALL_BY_ADDRESS, *CLOCK_CALLS])
