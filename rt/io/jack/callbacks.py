"""The functions that a JACK server calls. All are compiled: none of its threads ever waits for the GIL."""

from sordino.kernels.jit import Ints, Pointer, Struct, i32, u32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import address_of, call, floats_at, monotonic_ns
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.jack.events import LOW_HALF, Clock, MidiOutPort, MidiPort, Transport

CAPTURE_LATENCY, PLAYBACK_LATENCY = 0, 1


class Context(Struct):
    engine: Pointer[Engine]
    handle: int
    thread: AudioThread
    midi: MidiPort
    midi_out: MidiOutPort
    clock: Clock
    transport: Transport
    input_ports: Ints
    output_ports: Ints
    port_get_buffer: int  # These four are the addresses of libjack's functions.
    port_by_id: int
    port_get_latency_range: int
    port_set_latency_range: int
    latency_frames: int
    latency_range: Ints  # One word that serves as a jack_latency_range_t: the minimum, then the maximum, in 32 bits.
    rate_hz: int  # Written by the server's notification thread, like `is_shut_down`.
    is_shut_down: bool


def on_process(frames: u32, context: Context) -> i32:
    """Buffers may move, so they are fetched in every cycle. [audio-thread]"""
    engine = context.engine
    context.thread.introduce()
    midi_buffer = call(context.port_get_buffer, context.midi_out.handle, frames)
    call(context.midi_out.clear_buffer, midi_buffer)
    if context.rate_hz != engine.rate_hz:  # Until the graph has been prepared again, it would be out of tune.
        for port in context.output_ports:
            floats_at(call(context.port_get_buffer, port, frames), frames)[:] = 0
        return 0
    context.midi.inbox.begin_block(engine, frames, monotonic_ns())
    context.clock.read(engine, context.handle, frames)
    context.transport.read(engine, context.handle, frames)
    context.midi.read(engine, call(context.port_get_buffer, context.midi.handle, frames), frames)
    for channel in range(len(context.input_ports)):
        engine.sources[channel] = call(context.port_get_buffer, context.input_ports[channel], frames)
    for channel in range(len(context.output_ports)):
        engine.sinks[channel] = call(context.port_get_buffer, context.output_ports[channel], frames)
    engine.source_stride = engine.sink_stride = 1
    call(engine.callback, address_of(engine), frames)
    context.midi_out.write(midi_buffer, engine.counters.frames - frames, frames)
    return 0


def on_latency(mode: i32, context: Context) -> None:
    """Pass the latency on, with ours added: downstream for capture, upstream for playback."""
    is_capture, scratch = mode == CAPTURE_LATENCY, context.latency_range
    shortest, longest = LOW_HALF, 0
    for port in context.input_ports if is_capture else context.output_ports:
        call(context.port_get_latency_range, port, mode, address_of(scratch))
        shortest, longest = min(shortest, scratch[0] & LOW_HALF), max(longest, scratch[0] >> 32)
    scratch[0] = (shortest + context.latency_frames) | (longest + context.latency_frames) << 32
    for port in context.output_ports if is_capture else context.input_ports:
        call(context.port_set_latency_range, port, mode, address_of(scratch))


def on_connect(first_id: u32, second_id: u32, is_connected: i32, context: Context) -> None:
    for port_id in (first_id, second_id):
        if not is_connected and call(context.port_by_id, context.handle, port_id) == context.midi.handle:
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
