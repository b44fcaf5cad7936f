"""The C functions that a LADSPA host calls."""

from sordino.kernels.jit import Pointer, Struct
from sordino.kernels.jit.primitives import address_of, call, floats_at
from sordino.rt.tools.export.recipe import Recipe
from sordino.rt.tools.export.runtime import ExportedInstance, headers_bytes, prepare, takes_rate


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
