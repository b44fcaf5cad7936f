"""The compiled half of the CLAP host: `process`, and all that a plugin may call from any thread."""

from sordino.kernels.jit import Doubles, Floats, Ints, Matrix, Pointer, Struct, f32, i32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, SLEEP_CALLS
from sordino.kernels.jit.primitives import address_of, call, doubles_at, load_acquire, sleep_us, store_release
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.foreign.base import Rack
from sordino.rt.foreign.clap.events import InputEvents, OutputEvents, count_events, get_event, list_changes, push_event

PROCESS_ERROR = 0
WAIT_US = 100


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
    wants_restart: bool  # These three are raised by any thread. The main one lowers them.
    wants_callback: bool
    wants_rescan: bool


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


class ClapUnit(Struct):
    """One instance, as the audio thread sees it."""

    host: Host
    arguments: Process
    outputs: Matrix
    plugin: int
    start_processing: int
    process: int
    is_active: bool
    is_processing: bool

    def run(self, frames: int) -> bool:
        """Return whether it succeeded. If not, the outputs are silent."""
        self.host.audio_thread, self.arguments.frames = call(self.host.get_thread), frames
        if self.is_active and not self.is_processing:
            self.is_processing = call(self.start_processing, self.plugin) & 0xFF != 0
        status = call(self.process, self.plugin, address_of(self.arguments)) if self.is_processing else PROCESS_ERROR
        is_done = i32(status) != PROCESS_ERROR
        for row in range(0 if is_done else len(self.outputs)):
            for frame in range(frames):
                self.outputs[row, frame] = f32(0)
        self.arguments.steady_time += frames
        return is_done


class Requests(Struct):
    """What the audio thread and the main thread hand to each other. Each raises one flag and lowers the other."""

    is_waiting: int  # The main thread may restart the plugin.
    has_own_values: int
    own_values: Doubles  # Those that the plugin has given its parameters itself. The others are NaN.


class ClapRack(Rack):
    units: list[ClapUnit]
    in_events: InputEvents
    out_events: OutputEvents
    requests: Requests
    spare_buffers: Matrix  # For ports that the chain does not use.
    latency_frames: Floats  # One value, which is read at each activation.
    sends_midi: bool

    def wait_if_asked(self) -> None:
        """Have all requests served between two blocks, so that a file's result does not depend on timing."""
        is_asked = self.out_events.has_new_values
        for index in range(len(self.units)):
            host = self.units[index].host
            is_asked |= host.wants_restart or host.wants_callback or host.wants_rescan
        store_release(address_of(self.requests, "is_waiting"), int(is_asked))
        while load_acquire(address_of(self.requests, "is_waiting")):
            sleep_us(i32(WAIT_US))

    def take_own_values(self) -> None:
        if load_acquire(address_of(self.requests, "has_own_values")):
            own, sent = self.requests.own_values, self.in_events.sent_values
            wanted = doubles_at(self.controls.parameters, len(sent))
            for index in range(len(own)):
                if own[index] == own[index] and wanted[index] == sent[index]:
                    wanted[index] = sent[index] = own[index]
            store_release(address_of(self.requests, "has_own_values"), 0)


class ClapState(Plugin):
    """A `Foreign` as this format's compiled code sees it."""

    rack: Pointer[ClapRack]


def process(plugin: ClapState, block: Block) -> None:
    rack = plugin.rack
    rack.in_events.start_with_changes(rack.controls.parameters)
    rack.in_events.add_events_of(block)
    rack.out_events.block, rack.out_events.last_frame = block, 0
    rack.begin(block)
    for index in range(len(rack.units)):
        rack.out_events.is_heard = rack.sends_midi and index == 0
        if not rack.units[index].run(block.frames):
            rack.status.failed_frames += block.frames
        rack.status.wants_restart |= rack.units[index].host.wants_restart and not rack.status.may_wait
    rack.end(block, plugin.channels)
    if rack.status.may_wait:
        rack.wait_if_asked()
    rack.take_own_values()


def run_alone(unit: ClapUnit, frames: int) -> None:
    """Run on what the inputs hold. [main-thread, before the stream starts]"""
    unit.run(frames)


def get_extension(host: Host, name: int) -> int:
    for index in range(len(host.extensions)):
        if i32(call(host.strcmp, name, host.extension_names[index])) == 0:
            return int(host.extensions[index])
    return 0


def request_restart(host: Host) -> None:
    host.wants_restart = True


def request_callback(host: Host) -> None:
    host.wants_callback = True


def rescan(host: Host) -> None:
    host.wants_rescan = True


def is_main_thread(host: Host) -> int:
    return int(call(host.get_thread) == host.main_thread)


def is_audio_thread(host: Host) -> int:
    return int(call(host.get_thread) == host.audio_thread)


def ignore(host: Host) -> None:
    """Answer a request that needs nothing: we process all the time, and read the state when we need it."""


def load_callbacks() -> Library:
    host_functions = get_extension, request_restart, request_callback, rescan, is_main_thread, is_audio_thread, ignore
    event_functions = count_events, get_event, push_event, list_changes
    allowed = CALL_BY_ADDRESS, *SLEEP_CALLS
    return load_functions(process, run_alone, *host_functions, *event_functions, allowed=allowed)
