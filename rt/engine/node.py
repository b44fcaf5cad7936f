"""A running plugin: its state, its compiled code, and the one place where blocks are cut to a plugin's hop."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from sordino.kernels.jit import Ints, Matrix, Pointer, Struct
from sordino.kernels.jit.audit import UnsafeCode
from sordino.kernels.jit.primitives import address_of, call, copy, floats_at
from sordino.kernels.jit.struct import Field, ListField, NestedField, PointerField, allocate
from sordino.rt.compiled.native import Library, layout_bytes, load_methods
from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.events import LOG_EVENTS, EventLog
from sordino.rt.limits import BLOCK_FRAMES, MAX_GRAPH_BYTES
from sordino.rt.plugin import Block, Plugin

SAMPLE_BYTES = 4


class Node(Struct):
    """The host's side of one plugin. It outlives schedules, so that a change of graph keeps the plugin's state."""

    state: Pointer[Plugin]
    process: int
    block: Block
    hop_inputs: Matrix
    hop_outputs: Matrix
    hop_filled: int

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

    has_worker: ClassVar[bool] = False  # If so, `code` has `work` and `apply_work`, and needs no hop for them.

    @classmethod
    @abstractmethod
    def code(cls) -> Library:
        """Return a library with `process`. All plugins of one format share it."""


def new_buffers(rows: int, frames: int = BLOCK_FRAMES) -> Matrix:
    return allocate(SAMPLE_BYTES * rows * frames).view(np.float32).reshape(rows, frames)


def row_addresses(matrix: Matrix) -> Ints:
    return np.arange(len(matrix), dtype=np.int64) * matrix.strides[0] + matrix.ctypes.data


def give_room(log: EventLog) -> None:
    log.frames, log.messages = np.full((2, LOG_EVENTS), 0, np.int64)


def load_plugin(cls: type[Plugin]) -> Library:
    """Compile and audit a plugin's methods, or raise `SordinoError` with the reason for refusing it."""
    if issubclass(cls, Hosted):
        return cls.code()
    overridden = {name for name in ("layout", "init", "process", "work", "apply_work")
                  if getattr(cls, name) is not getattr(Plugin, name)}  # fmt: skip
    if "process" not in overridden or ("work" in overridden) != ("apply_work" in overridden):
        raise SordinoError(f"plugin {cls.name} is refused: it needs process(), and with work() also apply_work()")
    if pointer := next(_pointers_in(cls), None):
        raise SordinoError(f"plugin {cls.name} is refused: {pointer} is a pointer, and state must be one flat block")
    try:
        return load_methods(cls, sorted(overridden))
    except UnsafeCode as fault:
        raise SordinoError(f"plugin {cls.name} is refused for the audio thread: it {fault}") from fault


def _pointers_in(cls: type[Struct]) -> Iterator[str]:
    for name, field in cls.fields.items():
        if isinstance(field, PointerField | ListField):
            yield name
        elif isinstance(field, NestedField):
            yield from (f"{name}.{inner}" for inner in _pointers_in(field.annotation))


class Instance:
    """A plugin made ready for one stream, with its own parameters or those of the state `set_like`. [main-thread]

    It is refused before anything is allocated if it does not fit beside the `taken_bytes` of its graph.
    """

    def __init__(
        self, plugin: Plugin, rate_hz: float, channels: int, *, set_like: Plugin | None = None, taken_bytes: int = 0
    ) -> None:
        self.plugin = plugin
        header = plugin.grown(plugin.header_bytes)
        header.rate_hz, header.channels = rate_hz, channels
        if set_like is not None:
            for parameter in plugin.parameters.values():
                Field.__set__(parameter, header, Field.read(parameter, set_like, set_like.address + parameter.offset))
        header.check()
        library = load_plugin(type(plugin))
        state_bytes = layout_bytes(header, library.functions.get("layout"))
        inputs, outputs = len(plugin.audio_inputs), len(plugin.audio_outputs)
        buffer_frames = (inputs + outputs) * header.hop_frames + outputs * BLOCK_FRAMES + header.latency_frames
        self.size_bytes: int = state_bytes + SAMPLE_BYTES * channels * buffer_frames
        if taken_bytes + self.size_bytes > MAX_GRAPH_BYTES:
            raise UsageError(
                f"with {plugin.name}, {channels} channel(s) at {rate_hz:g} Hz need more than {MAX_GRAPH_BYTES >> 30} "
                "GiB of memory; use fewer channels, parts or plugins, or a lower rate"
            )
        self.state = header.grown(state_bytes)
        if "work" in library.functions and not (header.hop_frames or isinstance(plugin, Hosted)):
            raise SordinoError(f"plugin {plugin.name} is refused: jobs need a hop, to take effect at a fixed frame")
        plugin.load(self.state)
        if "init" in library.functions:
            library.functions["init"](self.state.address)
        self.latency_frames = self.state.latency_frames + self.state.hop_frames
        self.node = self._new_node(library)
        self.outputs = new_buffers(len(plugin.audio_outputs) * channels)

    def _new_node(self, library: Library) -> Node:
        state = self.state
        node = Node(
            state=state,
            process=library.addresses["process"],
            hop_inputs=new_buffers(len(state.audio_inputs) * state.channels, state.hop_frames),
            hop_outputs=new_buffers(len(self.plugin.audio_outputs) * state.channels, state.hop_frames),
        )
        block, job = node.block, node.block._job
        block._channels, block._hop_frames = state.channels, state.hop_frames
        block._inputs, block._outputs = row_addresses(node.hop_inputs), row_addresses(node.hop_outputs)
        give_room(block._events_out)
        job.state = state.address
        if not isinstance(state, Hosted) or state.has_worker:
            job.work, job.apply_work = (library.addresses.get(name, 0) for name in ("work", "apply_work"))
        return node
