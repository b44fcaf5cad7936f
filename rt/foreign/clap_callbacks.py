"""The compiled half of the CLAP host: `process`, and all that a plugin may call from any thread."""

from sordino.kernels.jit import Ints, Matrix, Pointer, Struct, f32, i32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS
from sordino.kernels.jit.primitives import address_of, call
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.foreign.base import Rack
from sordino.rt.foreign.clap_events import (
    InputEvents,
    OutputEvents,
    count_events,
    get_event,
    list_changes,
    push_event,
)
from sordino.rt.plugin import Block, Plugin

PROCESS_ERROR = 0


class Host(Struct):
    """`clap_host`, and behind it what its functions need."""

    major_and_minor: int
    revision: int
    data: int
    name: int
    vendor: int
    url: int
    version: int
    get_extension: int
    request_restart: int
    request_process: int
    request_callback: int

    extension_names: Ints
    extensions: Ints
    strcmp: int
    get_thread: int
    main_thread: int
    audio_thread: int  # Written by the thread that takes the role.
    wants_restart: bool  # These two are raised by any thread. The main one lowers them.
    wants_callback: bool


class Process(Struct):
    """`clap_process`."""

    steady_time: int
    frames: int
    transport: int
    inputs: int
    outputs: int
    port_counts: int  # Of inputs in the low half, and of outputs in the high.
    in_events: int
    out_events: int


class Unit(Struct):
    """One instance, as the audio thread sees it."""

    host: Host
    arguments: Process
    outputs: Matrix
    plugin: int
    start_processing: int
    process: int
    is_processing: bool

    def run(self, frames: int) -> None:
        self.host.audio_thread, self.arguments.frames = call(self.host.get_thread), frames
        if not self.is_processing:
            self.is_processing = call(self.start_processing, self.plugin) & 0xFF != 0
        if not self.is_processing or i32(call(self.process, self.plugin, address_of(self.arguments))) == PROCESS_ERROR:
            for row in range(len(self.outputs)):
                for frame in range(frames):
                    self.outputs[row, frame] = f32(0)
        self.arguments.steady_time += frames


class ClapRack(Rack):
    units: list[Unit]
    in_events: InputEvents
    out_events: OutputEvents
    sends_midi: bool


class Running(Plugin):
    """A `Foreign` as this format's compiled code sees it."""

    rack: Pointer[ClapRack]


def process(plugin: Running, block: Block) -> None:
    rack = plugin.rack
    rack.in_events.start_with_changes(rack.controls.parameters)
    rack.in_events.add_events_of(block)
    rack.out_events.block, rack.out_events.last_frame = block, 0
    rack.begin(block)
    for index in range(len(rack.units)):
        rack.out_events.is_heard = rack.sends_midi and index == 0
        rack.units[index].run(block.frames)
        rack.conduct.wants_restart |= rack.units[index].host.wants_restart
    rack.end(block, plugin.channels)


def get_extension(host: Host, name: int) -> int:
    for index in range(len(host.extensions)):
        if i32(call(host.strcmp, name, host.extension_names[index])) == 0:
            return int(host.extensions[index])
    return 0


def request_restart(host: Host) -> None:
    host.wants_restart = True


def request_callback(host: Host) -> None:
    host.wants_callback = True


def is_main_thread(host: Host) -> int:
    return int(call(host.get_thread) == host.main_thread)


def is_audio_thread(host: Host) -> int:
    return int(call(host.get_thread) == host.audio_thread)


def ignore(host: Host) -> None:
    """Answer a request that needs nothing: we process all the time, and read the state when we need it."""


def load_callbacks() -> Library:
    host_functions = get_extension, request_restart, request_callback, is_main_thread, is_audio_thread, ignore
    event_functions = count_events, get_event, push_event, list_changes
    return load_functions(process, *host_functions, *event_functions, allowed=[CALL_BY_ADDRESS])
