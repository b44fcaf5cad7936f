"""The compiled code of an exported library: it wires an engine by a recipe, for the rate that its host names.

The recipe is constant data, whatever the rate. A signal is one port's buffers: 0 is the input, and each stage's follow.
"""

from sordino.kernels.jit import Arena, Doubles, Ints, Pointer, Struct, kernel
from sordino.kernels.jit.primitives import address_of, call, doubles_at, floats_at, ints_at
from sordino.kernels.jit.struct import CACHE_LINE_BYTES, WORD_BYTES
from sordino.rt.base.limits import MAX_RATE_HZ
from sordino.rt.contract.events import EventLog
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import Node, list_rows
from sordino.rt.engine.schedule import Schedule, Slot
from sordino.rt.graphs.wiring import Blend, Delay

LOWEST_RATE_HZ = 8_000
DEFAULT_TOLERANCE = 1e-6  # Of a control's range. Hosts work a default out in float32, and may miss it by a rounding.
NODE_STATE, SLOTS = Node.fields["state"].offset, Schedule.fields["slots"].offset
DELAY_FRAMES = Delay.fields["frames"].offset


class Patch(Struct):
    """What `Plugin.load` wrote to one field."""

    offset: int
    array_rank: int  # 0 for a number.
    elements: int
    data: int
    size_bytes: int


class StageRecipe(Struct):
    header: int  # The plugin object's bytes, which hold its settings.
    size_bytes: int
    patches: list[Patch]
    inputs: Ints
    first_output: int
    output_count: int
    has_blend: int
    peers: Ints  # Only a delay has any: it holds its input back until the slowest of these signals has caught up.
    layout: int  # These five are the addresses of functions, or 0.
    init: int
    process: int
    work: int
    apply_work: int


class ExportedControl(Struct):
    """A live parameter behind a control port."""

    stage: int
    offset: int  # From the start of the running `Stage`.
    exported: float
    low: float
    high: float
    is_switch: int


class Recipe(Struct):
    """The ports are the controls, the audio inputs, the audio outputs and the latency, in that order."""

    channels: int
    stages: list[StageRecipe]
    controls: list[ExportedControl]
    signal_count: int
    output: int
    only_rates_hz: Ints  # Empty if the plugins took every rate that was tried.
    run_engine: int
    calloc: int  # These four are the C library's.
    free: int
    memcpy: int
    memset: int


@kernel
def point(struct: Struct, offset: int, address: int) -> None:
    """Set a pointer field from a bare address, for which the dialect has no cast."""
    ints_at(address_of(struct) + offset, 1)[0] = address


class Stage(Struct):
    """One plugin's node, slot and wet/dry mix. The plugin's header follows it in memory."""

    node: Node
    slot: Slot
    blend: Blend

    def layout(self, arena: Arena, recipe: StageRecipe) -> None:
        node = self.node
        if recipe.layout:
            call(recipe.layout, address_of(node.state), address_of(arena))
        node.layout(arena, len(recipe.inputs), recipe.output_count)
        self.slot.inputs, self.slot.outputs = arena.ints(len(node.hop_inputs)), arena.ints(len(node.outputs))
        self.blend.lay_out_around(arena, node.state, recipe.has_blend != 0 and len(recipe.inputs) > 0)

    def load(self, recipe: StageRecipe, memcpy: int) -> bool:
        """Repeat what `Plugin.load` did. Return False if an array has another size at this rate."""
        for index in range(len(recipe.patches)):
            patch = recipe.patches[index]
            target = address_of(self.node.state) + patch.offset
            if patch.array_rank:
                field = ints_at(target, 1 + patch.array_rank)
                if field[1] * (field[2] if patch.array_rank == 2 else 1) != patch.elements:
                    return False
                target += field[0]
            call(memcpy, target, patch.data, patch.size_bytes)
        return True

    def init(self, recipe: StageRecipe, events: EventLog) -> None:
        node, slot = self.node, self.slot
        if recipe.init:
            call(recipe.init, address_of(node.state))
        node.init(recipe.process, recipe.work, recipe.apply_work)
        self.blend.init()
        slot.node, slot.blend, slot.events = node, self.blend, events
        list_rows(node.outputs, slot.outputs)


class ExportedInstance(Struct):
    """An instance. Headers, whose sizes are known, lie behind it; arrays, which the rate sizes, are a second block."""

    recipe: Pointer[Recipe]
    rate_hz: float
    ports: Ints
    values: Doubles  # Of the controls.
    lags: Ints  # Of each signal behind the input, in frames.
    stages: list[Stage]
    arrays: int
    arrays_bytes: int
    is_fresh: bool

    arena: Arena
    buffers: Ints  # For each channel of each signal.
    slot_table: Ints
    schedule: Schedule
    engine: Engine

    def layout(self, start: int) -> None:
        """Put every header as it was exported, and size the arrays from `start` on without touching them."""
        recipe, arena, engine, channels = self.recipe, self.arena, self.engine, self.recipe.channels
        call(recipe.memset, address_of(engine), 0, ENGINE_BYTES)
        arena.start = arena.end = start
        engine.layout(arena, channels, channels)
        self.buffers, self.slot_table = arena.ints(recipe.signal_count * channels), arena.ints(1 + len(self.stages))
        self.schedule.outputs = arena.ints(channels)
        for index in range(len(self.stages)):
            self.copy_header(self.stages[index], recipe.stages[index])
        self.write_controls()
        for index in range(len(self.stages)):
            self.lay_out_stage(self.stages[index], recipe.stages[index])

    def copy_header(self, stage: Stage, recipe: StageRecipe) -> None:
        call(self.recipe.memset, address_of(stage), 0, STAGE_BYTES)
        call(self.recipe.memcpy, address_of(stage) + STAGE_BYTES, recipe.header, recipe.size_bytes)
        point(stage.node, NODE_STATE, address_of(stage) + STAGE_BYTES)
        stage.node.state.rate_hz, stage.node.state.channels = self.rate_hz, self.recipe.channels
        stage.blend.mix = 1  # Any other is a control's.

    def lay_out_stage(self, stage: Stage, recipe: StageRecipe) -> None:
        state, arrival_frames = stage.node.state, self.longest_lag(recipe.inputs)
        if len(recipe.peers):
            set_parameter(state, DELAY_FRAMES, self.longest_lag(recipe.peers) - arrival_frames)
        stage.layout(self.arena, recipe)
        for output in range(recipe.output_count):
            self.lags[recipe.first_output + output] = arrival_frames + stage.node.latency_frames()

    def longest_lag(self, signals: Ints) -> int:
        longest = 0
        for signal in signals:
            longest = max(longest, self.lags[signal])
        return longest

    def reset(self) -> bool:
        """Start from silence, with the controls at `values`. It allocates nothing."""
        recipe, engine, channels = self.recipe, self.engine, self.recipe.channels
        self.layout(self.arrays + -self.arrays % CACHE_LINE_BYTES)
        call(recipe.memset, self.arrays, 0, self.arrays_bytes)
        list_rows(engine.inputs, self.buffers[:channels])
        for index in range(len(self.stages)):
            if not self.stages[index].load(recipe.stages[index], recipe.memcpy):
                return False
            self.wire(self.stages[index], recipe.stages[index])
        for channel in range(channels):
            self.schedule.outputs[channel] = self.buffers[recipe.output * channels + channel]
        point(self.schedule, SLOTS, address_of(self.slot_table))
        engine.schedule, engine.rate_hz, engine.source_stride, engine.sink_stride = self.schedule, self.rate_hz, 1, 1
        self.is_fresh = True
        return True

    def wire(self, stage: Stage, recipe: StageRecipe) -> None:
        channels, slot = self.recipe.channels, stage.slot
        for row in range(len(slot.inputs)):
            slot.inputs[row] = self.buffers[recipe.inputs[row // channels] * channels + row % channels]
        is_needed = len(recipe.peers) == 0 or stage.node.state.latency_frames > 0  # The slowest branch needs no delay.
        if is_needed:
            stage.init(recipe, self.engine.events)
            self.slot_table[0] += 1
            self.slot_table[self.slot_table[0]] = address_of(slot)
        for row in range(len(slot.outputs)):
            self.buffers[recipe.first_output * channels + row] = slot.outputs[row] if is_needed else slot.inputs[row]

    def read_controls(self) -> bool:
        """Return whether any has changed."""
        has_changed = False
        for index in range(len(self.values)):
            if self.ports[index]:
                value = control_value(self.recipe.controls[index], floats_at(self.ports[index], 1)[0])
                has_changed |= value != self.values[index]
                self.values[index] = value
        return has_changed

    def write_controls(self) -> None:
        for index in range(len(self.values)):
            control = self.recipe.controls[index]
            set_parameter(self.stages[control.stage], control.offset, self.values[index])


ENGINE_BYTES, STAGE_BYTES, RUNNING_BYTES = Engine.header_bytes, Stage.header_bytes, ExportedInstance.header_bytes
STAGES = ExportedInstance.fields["stages"].offset


@kernel
def set_parameter(struct: Struct, offset: int, value: float) -> None:
    doubles_at(address_of(struct) + offset, 1)[0] = value


@kernel
def control_value(control: ExportedControl, given: float) -> float:
    if not abs(given - control.exported) > DEFAULT_TOLERANCE * (control.high - control.low):  # NaN too.
        return control.exported
    if control.is_switch:
        return 1.0 if given > 0 else 0.0
    return min(max(given, control.low), control.high)


@kernel
def takes_rate(recipe: Recipe, rate_hz: int) -> bool:
    is_taken = len(recipe.only_rates_hz) == 0 and LOWEST_RATE_HZ <= rate_hz <= MAX_RATE_HZ
    for listed_hz in recipe.only_rates_hz:
        is_taken |= listed_hz == rate_hz
    return is_taken


@kernel
def port_count(recipe: Recipe) -> int:
    return len(recipe.controls) + 2 * recipe.channels + 1


@kernel
def headers_bytes(recipe: Recipe) -> int:
    """Return the room that `prepare` needs, in which each of four tables may start a cache line."""
    words = port_count(recipe) + len(recipe.controls) + recipe.signal_count + 1 + len(recipe.stages)
    size_bytes = RUNNING_BYTES + WORD_BYTES * words + 4 * CACHE_LINE_BYTES
    for index in range(len(recipe.stages)):
        size_bytes += CACHE_LINE_BYTES + STAGE_BYTES + recipe.stages[index].size_bytes
    return size_bytes


@kernel
def prepare(running: ExportedInstance, recipe: Recipe, rate_hz: int) -> bool:
    """Fill in `headers_bytes` of zeros, and allocate the arrays. Return whether that worked."""
    arena = running.arena
    running.recipe, running.rate_hz = recipe, rate_hz
    arena.start, arena.end = address_of(running), address_of(running) + RUNNING_BYTES
    running.ports, running.values = arena.ints(port_count(recipe)), arena.doubles(len(recipe.controls))
    running.lags, table = arena.ints(recipe.signal_count), arena.ints(1 + len(recipe.stages))
    table[0] = len(recipe.stages)
    for index in range(len(recipe.stages)):
        table[1 + index] = arena.reserve(STAGE_BYTES + recipe.stages[index].size_bytes)
    point(running, STAGES, address_of(table))
    for index in range(len(recipe.controls)):
        running.values[index] = recipe.controls[index].exported
    running.layout(0)
    running.arrays_bytes = arena.end + CACHE_LINE_BYTES
    running.arrays = call(recipe.calloc, running.arrays_bytes, 1)
    return running.arrays != 0 and running.reset()


class Descriptor(Struct):
    """`LADSPA_Descriptor` on a 64-bit machine, and behind it one function of our own."""

    unique_id: int
    label: int
    properties: int
    name: int
    maker: int
    copyright: int
    port_count: int
    port_kinds: int
    port_names: int
    port_hints: int
    recipe: Pointer[Recipe]
    instantiate: int
    connect_port: int
    activate: int
    run: int
    run_adding: int
    set_run_adding_gain: int
    deactivate: int
    cleanup: int

    adopt: int


def instantiate(descriptor: Descriptor, rate_hz: int) -> int:
    """[main-thread]"""
    recipe = descriptor.recipe
    handle = call(recipe.calloc, headers_bytes(recipe), 1) if takes_rate(recipe, rate_hz) else 0
    return call(descriptor.adopt, handle, address_of(descriptor), rate_hz) if handle else 0


def adopt(running: ExportedInstance, descriptor: Descriptor, rate_hz: int) -> int:
    """Make an instance of new memory, which passing through C gives its type. [main-thread]"""
    if prepare(running, descriptor.recipe, rate_hz):
        return address_of(running)
    call(descriptor.cleanup, address_of(running))
    return 0


def connect_port(running: ExportedInstance, port: int, address: int) -> None:
    """[audio-thread]"""
    if 0 <= port < len(running.ports):
        running.ports[port] = address


def activate(running: ExportedInstance) -> None:
    """[main-thread]"""
    if not running.is_fresh:
        running.reset()


def run(running: ExportedInstance, frames: int) -> None:
    """Ports may share memory: the engine copies a slice of every input before it writes. [audio-thread]"""
    engine, ports, channels = running.engine, running.ports[len(running.values) :], running.recipe.channels
    if running.read_controls():
        if running.is_fresh:  # Ports may be unset at activation, and a stream must start at its settings, not glide.
            running.reset()
        running.write_controls()
    running.is_fresh &= frames == 0
    for channel in range(channels):
        engine.sources[channel], engine.sinks[channel] = ports[channel], ports[channels + channel]
    call(running.recipe.run_engine, address_of(engine), frames)
    if ports[2 * channels]:
        floats_at(ports[2 * channels], 1)[0] = running.lags[running.recipe.output]


def cleanup(running: ExportedInstance) -> None:
    """[main-thread]"""
    free = running.recipe.free
    call(free, running.arrays)
    call(free, address_of(running))


ENTRY_POINTS = instantiate, adopt, connect_port, activate, run, cleanup
