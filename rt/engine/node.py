"""A running plugin: its state, its compiled code, and the one place where blocks are cut to a plugin's hop."""

from abc import abstractmethod
from collections.abc import Iterator

from sordino.kernels.jit import Arena, Ints, Matrix, Pointer, Struct, kernel
from sordino.kernels.jit.audit import UnsafeCode
from sordino.kernels.jit.primitives import address_of, call, copy, floats_at
from sordino.kernels.jit.struct import Field, ListField, NestedField, PointerField
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import BLOCK_FRAMES, MAX_GRAPH_BYTES
from sordino.rt.compiled.native import HEAP, Library, layout_bytes, load_methods
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.contract.plugin_checks import check_layout, load_state

SAMPLE_BYTES = 4
COMPILED = "layout", "init", "process", "work", "apply_work"


class Node(Struct):
    """The host's side of one plugin. It outlives schedules, so that a change of graph keeps the plugin's state."""

    state: Pointer[Plugin]
    process: int
    block: Block
    hop_inputs: Matrix
    hop_outputs: Matrix
    hop_filled: int
    outputs: Matrix

    def layout(self, arena: Arena, input_ports: int, output_ports: int) -> None:
        """After the plugin's own. [main-thread]"""
        state, block = self.state, self.block
        inputs, outputs = input_ports * state.channels, output_ports * state.channels
        self.hop_inputs = arena.matrix(inputs, state.hop_frames)
        self.hop_outputs = arena.matrix(outputs, state.hop_frames)
        self.outputs = arena.matrix(outputs, BLOCK_FRAMES)
        block._inputs, block._outputs = arena.ints(inputs), arena.ints(outputs)
        block._events_out.layout(arena)

    def init(self, process: int, work: int, apply_work: int) -> None:
        """Take the addresses of the plugin's code, or 0 for what it lacks. [main-thread]"""
        state, block, job = self.state, self.block, self.block._job
        self.process, job.work, job.apply_work, job.state = process, work, apply_work, address_of(state)
        block._channels, block._hop_frames = state.channels, state.hop_frames
        list_rows(self.hop_inputs, block._inputs)
        list_rows(self.hop_outputs, block._outputs)

    def latency_frames(self) -> int:
        return self.state.latency_frames + self.state.hop_frames

    def run(self, inputs: Ints, outputs: Ints, start_frame: int, frames: int) -> None:
        """Process one block from and to the channel buffers at these addresses. [audio-thread]"""
        hop = self.block._hop_frames
        if hop == 0:
            self.block._inputs, self.block._outputs = inputs, outputs
            self.call_plugin(start_frame, frames)
            return
        done = 0
        while done < frames:
            count = min(hop - self.hop_filled, frames - done)
            for row in range(len(inputs)):
                copy(floats_at(inputs[row] + SAMPLE_BYTES * done, count), self.hop_inputs[row][self.hop_filled :])
            for row in range(len(outputs)):
                copy(self.hop_outputs[row][self.hop_filled :], floats_at(outputs[row] + SAMPLE_BYTES * done, count))
            done += count
            self.hop_filled += count
            if self.hop_filled == hop:
                self.hop_filled = 0
                self.call_plugin(start_frame + done - hop, hop)

    def call_plugin(self, start_frame: int, frames: int) -> None:
        block = self.block
        block.start_frame, block.frames = start_frame, frames
        if block._job.work:
            block._job.apply_if_due(start_frame)
        call(self.process, address_of(self.state), address_of(block))


class Hosted(Plugin):
    """The host's adapter for code that cannot be audited, such as an LV2 plugin's. Its `load` makes all its state."""

    @classmethod
    @abstractmethod
    def code(cls) -> Library:
        """Return a library with `process`, and for a plugin with jobs `work` and `apply_work`. They need no hop."""


@kernel
def list_rows(matrix: Matrix, addresses: Ints) -> None:
    first, row_bytes = address_of(matrix), SAMPLE_BYTES * matrix.shape[1]
    for row in range(len(addresses)):
        addresses[row] = first + row * row_bytes


def row_addresses(matrix: Matrix) -> Ints:
    list_rows(matrix, addresses := HEAP.ints(len(matrix)))
    return addresses


def new_buffers(rows: int, frames: int = BLOCK_FRAMES) -> Matrix:
    return HEAP.matrix(rows, frames)


def compiled_methods(cls: type[Plugin]) -> list[str]:
    """Return those that a plugin has of its own."""
    return [name for name in COMPILED if getattr(cls, name) is not getattr(Plugin, name)]


def load_plugin(cls: type[Plugin]) -> Library:
    """Compile and audit a plugin's methods, or raise `SordinoError` with the reason for refusing it."""
    if issubclass(cls, Hosted):
        return cls.code()
    overridden = compiled_methods(cls)
    if "process" not in overridden or ("work" in overridden) != ("apply_work" in overridden):
        raise SordinoError(f"plugin {cls.name} is refused: it needs process(), and with work() also apply_work()")
    if pointer := next(_pointers_in(cls), None):
        raise SordinoError(f"plugin {cls.name} is refused: {pointer} is a pointer, and state must be one flat block")
    try:
        return load_methods(cls.code_class or cls, overridden)
    except UnsafeCode as fault:
        raise SordinoError(f"plugin {cls.name} is refused for the audio thread: it {fault}") from fault


def _pointers_in(cls: type[Struct]) -> Iterator[str]:
    for name, field in cls.fields.items():
        if isinstance(field, PointerField | ListField):
            yield name
        elif isinstance(field, NestedField):
            yield from (f"{name}.{inner}" for inner in _pointers_in(field.annotation))


def header_for(plugin: Plugin, rate_hz: float, channels: int) -> Plugin:
    header = plugin.grown(plugin.header_bytes)
    header.rate_hz, header.channels = rate_hz, channels
    return header


class Instance:
    """A plugin made ready for one stream, with its own parameters or those of the state `set_like`. [main-thread]

    It is refused before anything is allocated if it does not fit beside the `taken_bytes` of its graph.
    """

    def __init__(
        self, plugin: Plugin, rate_hz: float, channels: int, *, set_like: Plugin | None = None, taken_bytes: int = 0
    ) -> None:
        self.plugin = plugin
        header = header_for(plugin, rate_hz, channels)
        if set_like is not None:
            for parameter in plugin.parameters.values():
                Field.__set__(parameter, header, Field.read(parameter, set_like, set_like.address + parameter.offset))
        header.check()
        library = load_plugin(type(plugin))
        state_bytes = layout_bytes(header, library.functions.get("layout"))
        check_layout(plugin, header)
        inputs, outputs = len(plugin.audio_inputs), len(plugin.audio_outputs)
        buffer_frames = (inputs + outputs) * header.hop_frames + outputs * BLOCK_FRAMES + header.latency_frames
        self.size_bytes: int = state_bytes + SAMPLE_BYTES * channels * buffer_frames
        if taken_bytes + self.size_bytes > MAX_GRAPH_BYTES:
            raise UsageError(
                f"with {plugin.name}, {channels} channel(s) at {rate_hz:g} Hz need more than {MAX_GRAPH_BYTES >> 30} "
                "GiB of memory; use fewer channels, parts or plugins, or a lower rate"
            )
        self.state = header.grown(state_bytes)
        if "work" in compiled_methods(type(plugin)) and not header.hop_frames:
            raise SordinoError(f"plugin {plugin.name} is refused: jobs need a hop, to take effect at a fixed frame")
        load_state(plugin, self.state)
        if "init" in library.functions:
            library.functions["init"](self.state.address)
        self.node = node = Node(state=self.state)
        node.layout(HEAP, inputs, outputs)
        node.init(*(library.addresses.get(name, 0) for name in ("process", "work", "apply_work")))
        self.outputs, self.latency_frames = node.outputs, node.latency_frames()
