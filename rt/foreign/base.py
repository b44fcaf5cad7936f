"""What the formats share. A format is a subclass of `Foreign`, and each of its plugins is a subclass of that."""

import ctypes
import functools
import os
import threading
import weakref
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from sordino.kernels.jit import Floats, Ints, Matrix, Pointer, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.contract.parameters import PythonOnly, look_up
from sordino.rt.contract.plugin import Block
from sordino.rt.engine.hosted.open_plugins import OpenPlugin
from sordino.rt.engine.hosted.status import Status
from sordino.rt.engine.node import Hosted, new_buffers
from sordino.rt.foreign.controls import AUTO, ControlPort, ControlValues, connect_controls, identifier
from sordino.rt.foreign.description import Description, Entry

SIDE_CHAIN = ":sidechain"  # Ends the reference of a plugin whose side chain is a second input.
STATE = "state"
MAX_LATENCY_S = 30
TRIAL_S, LEAST_TRIAL_BLOCKS = 0.5, 3  # The least is time for a plugin to ask its worker, take the answer, and report.
EARLY_SHARE = 0.01  # Of the output's power. A linear-phase filter rings by less ahead of its latency.

# Plugins fill global tables and plan FFTs as they are made, which few of them can do on two threads at once.
lifecycle_lock = threading.RLock()


class Routes(Struct):
    """Each target is the mean of its sources. A route is one source's part in that."""

    sources: Ints
    targets: Ints
    ranks: Ints  # Among the routes to the same target.
    counts: Ints


class Routing(Struct):
    """From a stream's channels to the audio ports of as many instances as they need, and back.

    Plugins get buffers of their own. So each port is connected once, no plugin works in place, and one that writes on
    its input spoils nothing.
    """

    inputs: Matrix  # For each instance in turn: its inputs, then its side chains.
    outputs: Matrix
    inward: Routes
    outward: Routes
    instances: int
    passed_channels: int  # A plugin with no audio output, such as a meter or a MIDI filter, lets the audio by.

    def gather(self, block: Block) -> None:
        """[audio-thread]"""
        routes = self.inward
        for route in range(len(routes.sources)):
            source, target = block.input(routes.sources[route]), self.inputs[routes.targets[route]]
            mix(source, target, block.frames, routes.ranks[route], routes.counts[route])

    def scatter(self, block: Block) -> None:
        """[audio-thread]"""
        routes = self.outward
        for route in range(len(routes.sources)):
            source, target = self.outputs[routes.sources[route]], block.output(routes.targets[route])
            mix(source, target, block.frames, routes.ranks[route], routes.counts[route])
        for channel in range(self.passed_channels):
            copy(block.input(channel), block.output(channel))


@kernel
def mix(source: Floats, target: Floats, frames: int, rank: int, count: int) -> None:
    if rank == 0:
        copy(source, target)
        return
    scale = f32(1 / count if rank == count - 1 else 1)
    for frame in range(frames):
        target[frame] = scale * (target[frame] + source[frame])


def connect_routing(routing: Routing, description: Description, channels: int, *, has_side_input: bool) -> None:
    """Give each group of channels an instance. Side chains hear the main input unless the plugin has a second."""
    mains, sides, outputs = len(description.inputs), len(description.side_chains), len(description.outputs)
    width = max(mains, outputs) or channels
    groups = [range(first, min(first + width, channels)) for first in range(0, channels, width)]
    inward: dict[int, range] = {}
    outward: dict[int, range] = {}
    for instance, group in enumerate(groups):
        first, shift = instance * (mains + sides), channels * has_side_input
        inward |= _fold(group, range(first, first + mains))
        inward |= _fold(range(group.start + shift, group.stop + shift), range(first + mains, first + mains + sides))
        outward |= _fold(range(instance * outputs, (instance + 1) * outputs), group)
    routing.instances, routing.passed_channels = len(groups), 0 if outputs else channels
    routing.inputs, routing.outputs = new_buffers(len(groups) * (mains + sides)), new_buffers(len(groups) * outputs)
    for routes, sources_of in ((routing.inward, inward), (routing.outward, outward)):
        rows = [(s, target, rank, len(each)) for target, each in sources_of.items() for rank, s in enumerate(each)]
        routes.sources, routes.targets, routes.ranks, routes.counts = np.reshape(rows, (-1, 4)).T


def _fold(sources: range, targets: range) -> dict[int, range]:
    """Deal the sources out to the targets in turn, repeating them if they are too few."""
    return {target: sources[place % len(sources) :: len(targets)] for place, target in enumerate(targets) if sources}


class FormatUnavailable(SordinoError):
    """No plugin of a format can be scanned on this machine, through no fault of theirs."""


class Rack(Struct):
    """The instances of one plugin on one stream. A format's subclass adds what its `process` needs."""

    routing: Routing
    controls: ControlValues
    status: Pointer[Status]

    def begin(self, block: Block) -> None:
        """[audio-thread]"""
        self.controls.refresh()
        self.routing.gather(block)
        self.status.is_running = True

    def end(self, block: Block, channels: int) -> None:
        """[audio-thread]"""
        self.status.is_running = False
        self.routing.scatter(block)
        self.status.keep_in_step(block, channels)


class Foreign(Hosted):
    """A format implements `code`, `sources`, `list_source`, `describe`, `open`, and `save_state` if it has state."""

    description: ClassVar[Description]
    ports: ClassVar[dict[str, ControlPort]] = {}  # In the order of `description.controls`.
    aliases: ClassVar[dict[str, str]] = {}

    rack: int  # The address of the `Rack`.

    def __init__(self, **settings: Any) -> None:
        given = {self.parameter_name(key): value for key, value in settings.items()}
        if given.get(STATE) and not given.keys() >= self.ports.keys():
            given = self.values_in(_accept_state(f"{self.name}.{STATE}", given[STATE])) | given
        super().__init__(**given)

    @classmethod
    def values_in(cls, saved: str) -> dict[str, float]:
        """Return the values that a `state` setting holds for the controls. They stand in for the defaults."""
        return {}

    @functools.cached_property
    def learned_latencies(self) -> dict[float, int]:
        """By rate: what it has reported with these settings, too late for the stream that it was in."""
        return {}

    @classmethod
    @abstractmethod
    def sources(cls) -> list[Path]:
        """Return the files or bundles that may hold plugins, without loading any."""

    @classmethod
    @abstractmethod
    def list_source(cls, source: str) -> list[Entry]:
        """[scanning process]"""

    @classmethod
    def identity(cls, entry: Entry) -> object:
        """Return what two copies of one plugin have in common."""
        return entry.key

    @classmethod
    @abstractmethod
    def describe(cls, source: str, key: str) -> Description:
        """Raise `SordinoError` with the cause if the plugin cannot be run. [scanning process]"""

    @abstractmethod
    def open(self, state: Self, status: Status, cleanup: ExitStack) -> Rack:
        """Make active instances, set `state.latency_frames` and `status.report`, and leave `cleanup` to undo them."""

    @abstractmethod
    def save_state(self, rack: Any) -> str:
        """Return what the `state` setting must be to bring back what is not in the controls. [main-thread]"""

    def connect(self, rack: Rack, state: Self) -> None:
        """Give `rack` its buffers and control values. `rack.routing.instances` then says how many to make."""
        connect_routing(rack.routing, self.description, state.channels, has_side_input=len(self.audio_inputs) > 1)
        connect_controls(rack.controls, list(self.ports.values()), state, state.rate_hz)

    def port_addresses(self, rack: Rack, instance: int) -> dict[int, int]:
        """Return the memory of one instance's audio ports and control inputs, by their numbers."""
        description, values = self.description, rack.controls.values.ctypes.data
        addresses = {control.index: values + 4 * place for place, control in enumerate(description.controls)}
        inputs = description.inputs + description.side_chains
        for ports, buffers in ((inputs, rack.routing.inputs), (description.outputs, rack.routing.outputs)):
            addresses |= {port: buffers[instance * len(ports) + row].ctypes.data for row, port in enumerate(ports)}
        return addresses

    def try_out(self, state: Self, status: Status, rack: Rack, run: Callable[[], object], report: Floats) -> None:
        """Find the latency, which a plugin states only as it runs, on an instance that is then thrown away."""
        noise, powers = np.random.default_rng(0).uniform(-0.1, 0.1, BLOCK_FRAMES), []
        for count in range(round(TRIAL_S * state.rate_hz / BLOCK_FRAMES) + LEAST_TRIAL_BLOCKS):
            if count >= LEAST_TRIAL_BLOCKS and report[0]:
                break
            rack.routing.inputs[:] = noise
            run()
            powers.append(np.square(rack.routing.outputs, dtype=float).sum(axis=0))
        self.report_latency(state, float(report[0]))
        # A report of 0 at the start is true only if the sound comes through at once.
        power = np.concatenate(powers)
        status.has_reported = bool(power[: max(state.latency_frames // 2, 1)].mean() > EARLY_SHARE * power.mean())
        rack.routing.inputs[:] = report[0] = 0

    def report_latency(self, state: Self, frames: float) -> None:
        if not -BLOCK_FRAMES <= frames <= MAX_LATENCY_S * state.rate_hz:
            raise SordinoError(f"{self.reference} reports a latency of {frames:g} frames, which cannot be made up for")
        state.latency_frames = max(round(frames), self.learned_latencies.get(state.rate_hz, 0))

    def check(self) -> None:
        for name, port in self.ports.items():
            if port.control.bounds_per_rate and (value := getattr(self, name)) != AUTO:
                low, high = port.bounds_at(self.rate_hz)
                if not low <= value <= high:
                    raise UsageError(f"{self.name}.{name} takes {low:g} to {high:g} at this rate; not {value:g}")

    def load(self, state: Self) -> None:
        status = Status(sends_midi=self.description.sends_midi, is_passed_by=not self.description.outputs)
        entry = OpenPlugin(self.reference, state.rate_hz, status)
        with lifecycle_lock, ExitStack() as cleanup:
            cleanup.enter_context(entry.listed())
            status.is_running = True
            rack = self.open(state, status, cleanup)
            status.is_running, rack.status = False, status
            status.declared_frames = status.reported_frames = state.latency_frames
            status.rings = new_buffers(state.channels, 1 << state.latency_frames.bit_length())
            if len(status.report):
                entry.watch(self.learned_latencies, rack.controls.values)
            # Only Python frees a state, once the callback has left it. At exit a device may still be running.
            weakref.finalize(rack, _close, cleanup.pop_all(), rack.keep_alive).atexit = False
        state.rack, state.keep_alive[Rack], state.keep_alive[OpenPlugin] = rack.address, rack, entry

    def settings_in(self, state: Self) -> dict[str, Any]:
        settings = super().settings_in(state)
        if self.description.has_state:
            with lifecycle_lock:
                settings[STATE] = self.save_state(state.keep_alive[Rack])
        return settings

    @classmethod
    def parameter_name(cls, key: str) -> str:
        if key in cls.parameters:
            return key
        return cls.aliases.get(identifier(key)) or look_up(f"{cls.name} parameter", key, cls.parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return _remake, (self.reference, self.settings)


def _close(cleanup: ExitStack, memory_of_ports: object) -> None:
    with lifecycle_lock:
        cleanup.close()


def _remake(reference: str, settings: dict[str, Any]) -> Foreign:
    from sordino.rt.foreign.catalog import find_foreign

    return find_foreign(reference)(**settings)


def plugin_class(format: type[Foreign], description: Description, reference: str, name: str) -> type[Foreign]:
    """Return the class of one plugin: its format's, with a parameter for each control."""
    ports: dict[str, ControlPort] = {}
    for control in description.controls:
        key = identifier(control.symbol) or "control"
        while key in ports or hasattr(format, key) or key in (STATE, "address", "keep_alive", *Foreign.__annotations__):
            key += "_"
        ports[key] = ControlPort(control)
    aliases: dict[str, str] = {}
    for names in zip(*((c.symbol, c.title, c.title.partition("(")[0]) for c in description.controls), strict=True):
        spellings = dict(zip(ports, map(identifier, names), strict=True))
        counts = Counter(spellings.values())
        aliases = {spelling: key for key, spelling in spellings.items() if counts[spelling] == 1} | aliases
    fields: dict[str, Any] = dict(ports)
    if description.has_state:
        fields[STATE] = PythonOnly("", _accept_state, "text", "what the plugin holds besides its controls", False)
    namespace = {
        "__annotations__": {key: field.annotation for key, field in fields.items()},
        "__doc__": description.title,
        "__module__": format.__module__,
        "name": name,
        "reference": reference,
        "description": description,
        "ports": ports,
        "aliases": aliases,
        "audio_inputs": ("in", "sidechain") if reference.endswith(SIDE_CHAIN) else ("in",),
        "sends_events": description.sends_midi,
    }
    return type(name, (format,), namespace | fields)


def _accept_state(label: str, value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{label} must be the text that was saved from this plugin")
    return value


def search_folders(variable: str, defaults: Iterable[str]) -> list[Path]:
    """Return the folders that an environment variable lists, or else the usual ones."""
    names = os.environ[variable].split(os.pathsep) if os.environ.get(variable) else defaults
    return list(dict.fromkeys(Path(name).expanduser().resolve() for name in names if name))


@functools.cache
def shared_library(path: str) -> ctypes.CDLL:
    """Load a plugin's binary for good: few survive being unloaded."""
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise SordinoError(f"cannot be loaded: {error}") from error
