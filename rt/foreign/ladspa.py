"""LADSPA, as `ladspa.h` 1.1 defines it."""

import ctypes
import functools
import itertools
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_float, c_int, c_ulong, c_void_p
from pathlib import Path
from typing import Self

import numpy as np

from sordino.kernels.jit import Floats, Ints, Pointer
from sordino.kernels.jit.audit import CALL_BY_ADDRESS
from sordino.kernels.jit.primitives import call
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.engine.hosted.status import Status
from sordino.rt.foreign.base import Foreign, Rack, search_folders, shared_library
from sordino.rt.foreign.controls import as_typed
from sordino.rt.foreign.description import UNBOUNDED, Control, Description, Entry, decoded

FOLDERS = "~/.ladspa", "/usr/local/lib/ladspa", "/usr/lib/ladspa", "/usr/lib64/ladspa"
INPUT, OUTPUT, CONTROL, AUDIO = 1, 2, 4, 8
HAS_LOW, HAS_HIGH, TOGGLED, PER_RATE, LOGARITHMIC, INTEGER, DEFAULT_MASK = 1, 2, 4, 8, 0x10, 0x20, 0x3C0
DEFAULT_SHARES = {0x40: 0.0, 0x80: 0.25, 0xC0: 0.5, 0x100: 0.75, 0x140: 1.0}  # Of the way from low to high.
DEFAULT_VALUES = {0x200: 0.0, 0x240: 1.0, 0x280: 100.0, 0x2C0: 440.0}


class Hint(ctypes.Structure):
    _fields_ = (("flags", c_int), ("low", c_float), ("high", c_float))


class Descriptor(ctypes.Structure):
    _fields_ = (
        ("unique_id", c_ulong),
        ("label", c_char_p),
        ("properties", c_int),
        ("name", c_char_p),
        ("maker", c_char_p),
        ("copyright", c_char_p),
        ("port_count", c_ulong),
        ("port_kinds", POINTER(c_int)),
        ("port_names", POINTER(c_char_p)),
        ("port_hints", POINTER(Hint)),
        ("implementation_data", c_void_p),
        ("instantiate", CFUNCTYPE(c_void_p, c_void_p, c_ulong)),
        ("connect_port", CFUNCTYPE(None, c_void_p, c_ulong, c_void_p)),
        ("activate", CFUNCTYPE(None, c_void_p)),
        ("run", CFUNCTYPE(None, c_void_p, c_ulong)),
        ("run_adding", c_void_p),
        ("set_run_adding_gain", c_void_p),
        ("deactivate", CFUNCTYPE(None, c_void_p)),
        ("cleanup", CFUNCTYPE(None, c_void_p)),
    )


class LadspaRack(Rack):
    run: int
    handles: Ints
    meters: Floats  # Where control outputs go, by port number.


class LadspaState(Plugin):
    """A `Foreign` as this format's compiled code sees it."""

    rack: Pointer[LadspaRack]


def process(plugin: LadspaState, block: Block) -> None:
    rack = plugin.rack
    rack.begin(block)
    for handle in rack.handles:
        call(rack.run, handle, block.frames)
    rack.end(block, plugin.channels)


class Ladspa(Foreign):
    @classmethod
    def code(cls) -> Library:
        return load_functions(process, allowed=[CALL_BY_ADDRESS])

    @classmethod
    def sources(cls) -> list[Path]:
        return [path for folder in search_folders("LADSPA_PATH", FOLDERS) for path in sorted(folder.glob("*.so"))]

    @classmethod
    def list_source(cls, source: str) -> list[Entry]:
        return [Entry(source, decoded(each.label), decoded(each.name)) for each in _descriptors(source)]

    @classmethod
    def identity(cls, entry: Entry) -> object:
        return Path(entry.source).stem, entry.key

    @classmethod
    def describe(cls, source: str, key: str) -> Description:
        found = _descriptor(source, key)
        names = [decoded(name) for name in found.port_names[: found.port_count]]

        def ports(kind: int) -> list[int]:
            return [port for port in range(found.port_count) if found.port_kinds[port] & kind == kind]

        # LADSPA knows neither side chains nor latency. Both go by custom, by the port's name.
        sides = [port for port in ports(AUDIO | INPUT) if re.search(r"side.?chain", names[port], re.IGNORECASE)]
        latency = next((port for port in ports(CONTROL | OUTPUT) if names[port].lower().strip("_") == "latency"), None)
        return Description(
            source,
            key,
            decoded(found.name),
            inputs=[port for port in ports(AUDIO | INPUT) if port not in sides],
            side_chains=sides,
            outputs=ports(AUDIO | OUTPUT),
            controls=[_control(port, names[port], found.port_hints[port]) for port in ports(CONTROL | INPUT)],
            details={"latency": latency},
        )

    def open(self, state: Self, status: Status, cleanup: ExitStack) -> Rack:
        descriptor = _descriptor(self.description.source, self.description.key)
        rack = LadspaRack(run=ctypes.cast(descriptor.run, c_void_p).value, meters=np.zeros(descriptor.port_count))
        self.connect(rack, state)

        def start(instance: int, cleanup: ExitStack) -> int:
            handle: int = descriptor.instantiate(ctypes.addressof(descriptor), round(state.rate_hz))
            if not handle:
                raise SordinoError(f"{self.reference} would not start at {state.rate_hz:g} Hz")
            cleanup.callback(descriptor.cleanup, handle)
            addresses = self.port_addresses(rack, instance)
            for port in range(descriptor.port_count):
                descriptor.connect_port(handle, port, addresses.get(port) or rack.meters[port:].ctypes.data)
            if descriptor.activate:
                descriptor.activate(handle)
            if descriptor.deactivate:
                cleanup.callback(descriptor.deactivate, handle)
            return handle

        if (latency_port := self.description.details["latency"]) is not None:
            report = status.report = rack.meters[latency_port:]
            with ExitStack() as trial:
                run_block = functools.partial(descriptor.run, start(0, trial), BLOCK_FRAMES)
                self.try_out(state, status, rack, run_block, report)
        rack.handles = np.array([start(instance, cleanup) for instance in range(rack.routing.instances)])
        return rack


def _descriptors(source: str) -> Iterator[Descriptor]:
    entry_point = getattr(shared_library(source), "ladspa_descriptor", None)
    if entry_point is None:
        raise SordinoError("is no LADSPA library")
    entry_point.argtypes, entry_point.restype = [c_ulong], POINTER(Descriptor)
    return (pointer.contents for pointer in itertools.takewhile(bool, map(entry_point, itertools.count())))


def _descriptor(source: str, label: str) -> Descriptor:
    for descriptor in _descriptors(source):
        if decoded(descriptor.label) == label:
            return descriptor
    raise SordinoError(f"{source} no longer holds {label}")


def _control(port: int, name: str, hint: Hint) -> Control:
    flags, code = hint.flags, hint.flags & DEFAULT_MASK
    low = hint.low if flags & HAS_LOW else -UNBOUNDED
    high = hint.high if flags & HAS_HIGH else UNBOUNDED
    if flags & TOGGLED:
        low, high = 0, 1
    if (share := DEFAULT_SHARES.get(code)) is None:
        default = DEFAULT_VALUES.get(code, min(max(0, low), high))
    elif flags & LOGARITHMIC and min(hint.low, hint.high) >= 0:
        default = math.pow(hint.low, 1 - share) * math.pow(hint.high, share)
    else:
        default = hint.low * (1 - share) + hint.high * share
    default_per_rate = bool(flags & PER_RATE and code not in DEFAULT_VALUES and default)
    unit = re.search(r"\((dB|Hz|ms|s)\)", name)
    return Control(
        port,
        name.partition("(")[0].strip() or name,
        name,
        as_typed(low),
        as_typed(high),
        round(default) if flags & INTEGER and not default_per_rate else as_typed(default),
        unit=unit[1] if unit else "Hz" if flags & PER_RATE else "",
        is_toggle=bool(flags & TOGGLED),
        is_integer=bool(flags & INTEGER),
        bounds_per_rate=bool(flags & PER_RATE),
        default_per_rate=default_per_rate,
    )
