"""LV2: finding plugins, and the life and the state of their instances."""

import base64
import ctypes
import functools
import itertools
import os
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_float, c_int32, c_int64, c_uint32, c_void_p
from pathlib import Path
from typing import Any, Self

import numpy as np

from sordino.kernels.jit import Ints
from sordino.kernels.jit.audit import CALL_BY_ADDRESS
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.engine.hosted.open_plugins import LIBRARIES
from sordino.rt.engine.hosted.status import Status
from sordino.rt.engine.node import new_buffers
from sordino.rt.foreign.base import STATE, Foreign, Rack, lifecycle_lock, search_folders, shared_library
from sordino.rt.foreign.controls import as_typed
from sordino.rt.foreign.description import Description, Entry
from sordino.rt.foreign.lv2.features import SEQUENCE_BYTES, Features, give_room, host_calls, urid
from sordino.rt.foreign.lv2.lilv import EXT, World, lilv, taken, text_of, world_of
from sordino.rt.foreign.lv2.process import Lv2Rack, Lv2Unit, apply_work, process, run_alone, work
from sordino.rt.foreign.lv2.turtle import describe_plugin, list_bundle

VERSION = "lv2.1."  # A state is one word of text: this, and then its Turtle, compressed, in Base64.
TURTLE = ".ttl"
MAX_STATE_BYTES = 64 << 20
PLAIN_AND_PORTABLE = 3
NUMBER_TYPES: dict[str, Any] = {"Float": c_float, "Double": c_double, "Int": c_int32, "Bool": c_int32, "Long": c_int64}
SetPortValue = CFUNCTYPE(None, c_char_p, c_void_p, c_void_p, c_uint32, c_uint32)

FOLDERS = "~/.lv2", "/usr/local/lib/lv2", "/usr/lib/lv2", "/usr/lib64/lv2"


class Stateful:
    """An instance whose state is to be saved or restored. [main-thread]"""

    def __init__(self, description: Description, descriptor: int, handle: int, features: Features) -> None:
        self._bundle, self._uri, self._features = description.source, description.key, features
        self._instance = features.pack("PPP", descriptor, handle, 0)  # A `LilvInstance`, whose layout is public.

    def save(self) -> str:
        features, no_folders = self._features, [None] * 4
        with world_of(self._bundle) as world:
            if not (plugin := world.plugin(self._uri)):
                raise SordinoError(f"cannot save the state of lv2:{self._uri}: it is no longer in {self._bundle}")
            arguments = self._instance, features.map, *no_folders, None, None, PLAIN_AND_PORTABLE
            state = lilv("state_new_from_instance", plugin, *arguments, features.array_for_lilv)
            turtle = taken(
                lilv("state_to_string", world.address, features.map, features.unmap, state, b"urn:state", None)
            )
            lilv("state_free", state)
        return VERSION + base64.urlsafe_b64encode(zlib.compress(turtle)).decode()

    def restore(self, text: str) -> None:
        """Take what `save` returned, or the name of a file in which another host saved a state."""
        with world_of(self._bundle) as world:
            self._apply(_read(world, self._uri, text, self._features))

    def restore_default(self) -> None:
        with world_of(self._bundle) as world:
            lilv("plugin_get_num_ports", world.plugin(self._uri))  # Makes lilv read past the manifest.
            if state := lilv("state_new_from_world", world.address, self._features.map, world.uri(self._uri)):
                self._apply(state)

    def _apply(self, state: int) -> None:
        lilv("state_restore", state, self._instance, None, None, 0, self._features.array_for_lilv)
        lilv("state_free", state)


def port_values(description: Description, text: str) -> dict[str, float]:
    """Return the values that a state holds for control ports, by their symbols."""
    numbers = {urid(f"{EXT}atom#{kind}"): layout for kind, layout in NUMBER_TYPES.items()}
    values: dict[str, float] = {}

    def take(symbol: bytes, _: int, address: int, size: int, kind: int) -> None:
        if kind in numbers:
            values[symbol.decode()] = as_typed(numbers[kind].from_address(address).value)

    with world_of(description.source) as world:
        state = _read(world, description.key, text, Features())
        lilv("state_emit_port_values", state, SetPortValue(take), None)
        lilv("state_free", state)
    return values


def _read(world: World, uri: str, text: str, features: Features) -> int:
    if not text.endswith(TURTLE):
        state = lilv("state_new_from_string", world.address, features.map, _turtle_in(uri, text))
    elif (path := Path(text).expanduser()).is_file():
        state = lilv("state_new_from_file", world.address, features.map, None, bytes(path.resolve()))
    else:
        raise UsageError(f"{text}: there is no such file to take the state of lv2:{uri} from")
    if not state or text_of(lilv("state_get_plugin_uri", state)) != uri:
        lilv("state_free", state)
        raise UsageError(f"this state was not saved from lv2:{uri}")
    return int(state)


def _turtle_in(uri: str, text: str) -> bytes:
    problem = f"the state of lv2:{uri} is damaged, too large, or from another version of sordino"
    inflater = zlib.decompressobj()
    try:
        turtle = inflater.decompress(base64.urlsafe_b64decode(text.removeprefix(VERSION)), MAX_STATE_BYTES)
    except (ValueError, zlib.error) as error:
        raise UsageError(problem) from error
    if not (text.startswith(VERSION) and inflater.eof):
        raise UsageError(problem)
    return turtle


class Descriptor(ctypes.Structure):
    _fields_ = (
        ("uri", c_char_p),
        ("instantiate", CFUNCTYPE(c_void_p, c_void_p, c_double, c_void_p, c_void_p)),
        ("connect_port", CFUNCTYPE(None, c_void_p, c_uint32, c_void_p)),
        ("activate", CFUNCTYPE(None, c_void_p)),
        ("run", c_void_p),
        ("deactivate", CFUNCTYPE(None, c_void_p)),
        ("cleanup", CFUNCTYPE(None, c_void_p)),
        ("extension_data", CFUNCTYPE(c_void_p, c_char_p)),
    )


class LibraryDescriptor(ctypes.Structure):
    _fields_ = (
        ("handle", c_void_p),
        ("size", c_uint32),
        ("cleanup", CFUNCTYPE(None, c_void_p)),
        ("get_plugin", CFUNCTYPE(POINTER(Descriptor), c_void_p, c_uint32)),
    )


class Lv2(Foreign):
    @classmethod
    def code(cls) -> Library:
        library = load_functions(process, work, apply_work, run_alone, allowed=[CALL_BY_ADDRESS])
        return library if cls.description.has_worker else library.without("work", "apply_work")

    @classmethod
    def sources(cls) -> list[Path]:
        folders = search_folders("LV2_PATH", FOLDERS)
        return [manifest.parent for folder in folders for manifest in sorted(folder.glob("*/manifest.ttl"))]

    @classmethod
    def list_source(cls, source: str) -> list[Entry]:
        return list_bundle(source)

    @classmethod
    def describe(cls, source: str, key: str) -> Description:
        description = describe_plugin(source, key)
        _descriptor(description)
        return description

    @classmethod
    def values_in(cls, saved: str) -> dict[str, float]:
        with lifecycle_lock:
            values = port_values(cls.description, saved)
        return {name: values[port.control.symbol] for name, port in cls.ports.items() if port.control.symbol in values}

    @property
    def files(self) -> list[Path]:
        text = getattr(self, STATE, "")
        return [Path(text).expanduser()] if text.endswith(TURTLE) else []

    def open(self, state: Self, status: Status, cleanup: ExitStack) -> Rack:
        if (latency_port := self.description.details["latency"]) is None:
            return self._new_rack(state, cleanup, is_trial=False)
        with ExitStack() as trial:
            rack = self._new_rack(state, trial, is_trial=True)
            run_block = functools.partial(self.code().functions["run_alone"], rack.address, BLOCK_FRAMES)
            self.try_out(state, status, rack, run_block, rack.meters[latency_port:])
        rack = self._new_rack(state, cleanup, is_trial=False)
        status.report = rack.meters[latency_port:]
        return rack

    def save_state(self, rack: Any) -> str:
        return str(rack.keep_alive[Stateful].save())

    def _new_rack(self, state: Self, cleanup: ExitStack, *, is_trial: bool) -> Lv2Rack:
        details, descriptor = self.description.details, _descriptor(self.description)
        rack = Lv2Rack(
            run=descriptor.run,
            respond=host_calls().addresses["enqueue"],
            meters=np.zeros(details["port_count"]),
            voltages=new_buffers(len(details["voltages"])),
            midi_type=urid(EXT + "midi#MidiEvent"),
            sequence_type=urid(EXT + "atom#Sequence"),
        )
        self.connect(rack, state)
        worker = descriptor.extension_data and descriptor.extension_data(f"{EXT}worker#interface".encode())
        if worker:
            rack.work, rack.work_response, rack.end_run = (ctypes.c_int64 * 3).from_address(worker)[:]
        rack.units = [Lv2Unit() for _ in range(1 if is_trial else rack.routing.instances)]
        shared = {port: rack.meters[port:] for port in details["meters"]}
        for (port, default), samples in zip(details["voltages"], rack.voltages, strict=True):
            shared[port], samples[:] = samples, default
        for instance, atoms in enumerate(self._connect_atoms(rack)):
            addresses = {port: memory.ctypes.data for port, memory in (shared | atoms).items()}
            self._start(rack, instance, addresses | self.port_addresses(rack, instance), state.rate_hz, cleanup)
        self.code().functions["run_alone"](rack.address, 0)  # So that a file which the state names is there at once.
        return rack

    def _connect_atoms(self, rack: Lv2Rack) -> list[dict[int, Any]]:
        """Return each instance's atom buffers, by port number."""
        details = self.description.details
        inputs = {port: _new_sequence(size) for port, size in details["atom_inputs"]}
        outputs = [{port: _new_sequence(size) for port, size in details["atom_outputs"]} for _ in rack.units]
        empty, chunk = 8 | rack.sequence_type << 32, urid(EXT + "atom#Chunk") << 32
        headers = {words.ctypes.data: empty for words in inputs.values()}
        headers |= {words.ctypes.data: words.nbytes - 8 | chunk for own in outputs for words in own.values()}
        rack.atoms, rack.atom_headers = np.array(list(headers)), np.array(list(headers.values()))
        none = np.zeros(0, np.int64)
        rack.midi_in, rack.midi_out = inputs.get(details["midi_in"], none), outputs[0].get(details["midi_out"], none)
        rack.keep_alive[np.ndarray] = [words for buffers in (inputs, *outputs) for words in buffers.values()]
        return [inputs | own for own in outputs]

    def _start(self, rack: Lv2Rack, index: int, addresses: dict[int, int], rate_hz: float, cleanup: ExitStack) -> None:
        description, descriptor, unit = self.description, _descriptor(self.description), rack.units[index]
        give_room(unit.requests)
        give_room(unit.responses)
        features = rack.keep_alive[unit.address] = Features(rate_hz, unit.requests)
        bundle = features.keep(os.fsencode(description.source + os.sep))
        unit.handle = descriptor.instantiate(ctypes.addressof(descriptor), rate_hz, bundle, features.array) or 0
        if not unit.handle:
            raise SordinoError(f"{self.reference} would not start at {rate_hz:g} Hz")
        cleanup.callback(descriptor.cleanup, unit.handle)
        for port in range(description.details["port_count"]):
            descriptor.connect_port(unit.handle, port, addresses.get(port))
        stateful = Stateful(description, ctypes.addressof(descriptor), unit.handle, features)
        rack.keep_alive.setdefault(Stateful, stateful)  # The first instance speaks for all.
        if description.details["has_default_state"]:
            stateful.restore_default()
        if text := getattr(self, STATE, ""):
            stateful.restore(text)
        if descriptor.activate:
            descriptor.activate(unit.handle)
        if descriptor.deactivate:
            cleanup.callback(descriptor.deactivate, unit.handle)


def _new_sequence(minimum_bytes: int) -> Ints:
    """Some plugins ask for tens of megabytes, to draw in a window. Only the pages that can be needed are touched."""
    words = np.zeros(max(minimum_bytes, SEQUENCE_BYTES) // 8 + 2, np.int64)
    words[: SEQUENCE_BYTES // 8] = 0
    return words


@functools.cache
def _plugin_getter(binary: str, bundle: str) -> Callable[[int], Any]:
    """Return the function from an index to a plugin's descriptor, by either of LV2's entry points."""
    library = shared_library(binary)
    if hasattr(library, "lv2_lib_descriptor"):
        features = Features()
        enter = CFUNCTYPE(POINTER(LibraryDescriptor), c_void_p, c_void_p)(("lv2_lib_descriptor", library))
        if not (pointer := enter(features.keep(os.fsencode(bundle + os.sep)), features.array)):
            raise SordinoError("has a binary that failed to initialise")
        opened = pointer.contents
        LIBRARIES.callback(lambda _: opened.cleanup and opened.cleanup(opened.handle), features)
        return functools.partial(opened.get_plugin, opened.handle)
    if not hasattr(library, "lv2_descriptor"):
        raise SordinoError("has a binary without the function lv2_descriptor")
    return CFUNCTYPE(POINTER(Descriptor), c_uint32)(("lv2_descriptor", library))


def _descriptor(description: Description) -> Descriptor:
    get_plugin = _plugin_getter(description.details["binary"], description.source)
    for pointer in itertools.takewhile(bool, map(get_plugin, itertools.count())):
        descriptor: Descriptor = pointer.contents
        if descriptor.uri == description.key.encode():
            return descriptor
    raise SordinoError(f"is not in its binary, {description.details['binary']}")
