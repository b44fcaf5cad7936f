"""CLAP plugins: finding, describing and opening them."""

import base64
import ctypes
import functools
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from sordino.rt.compiled.native import Library
from sordino.rt.engine.node import new_buffers
from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.foreign import clap_abi as abi
from sordino.rt.foreign.base import STATE, Foreign, Rack
from sordino.rt.foreign.clap_callbacks import ClapRack, load_callbacks
from sordino.rt.foreign.clap_events import BLOCK_EVENTS, EVENT_WORDS
from sordino.rt.foreign.clap_files import clap_sources
from sordino.rt.foreign.clap_instance import ClapInstance, factory_of
from sordino.rt.foreign.conduct import Conduct
from sordino.rt.foreign.description import Control, Description, Entry, decoded
from sordino.rt.foreign.main_thread import main_thread

MOST_LABELS = 128
SPARE_EVENTS = 16  # One of our events may become a message for each MIDI channel.
INSTANCES, SPARE_BUFFERS = -1, -2  # Keys of a rack's `keep_alive`.


class Clap(Foreign):
    """Audio channels are numbered through all ports, inputs first. The second input port is the side chain."""

    may_ask_for_restart = True

    @classmethod
    def code(cls) -> Library:
        return load_callbacks()

    @classmethod
    def sources(cls) -> list[Path]:
        return clap_sources()

    @classmethod
    def list_source(cls, source: str) -> list[Entry]:
        factory = factory_of(source)
        address = ctypes.addressof(factory)
        found = filter(None, (factory.descriptor(address, index) for index in range(factory.count(address))))
        return [Entry(source, decoded(each.contents.id), decoded(each.contents.name)) for each in found]

    @classmethod
    def describe(cls, source: str, key: str) -> Description:
        with ExitStack() as cleanup:
            instance = ClapInstance(source, key, cleanup)
            inputs, outputs = instance.channel_counts(is_input=True), instance.channel_counts(is_input=False)
            notes = instance.note_port(is_input=True) or abi.NotePortInfo()
            prefers_midi = notes.dialects & notes.preferred_dialect & abi.MIDI_DIALECT
            return Description(
                source,
                key,
                next(entry.title for entry in cls.list_source(source) if entry.key == key),
                inputs=list(range(sum(inputs[:1]))),
                side_chains=list(range(sum(inputs[:1]), sum(inputs[:2]))),
                outputs=list(range(sum(inputs), sum(inputs + outputs[:1]))),
                controls=[_control(instance, info) for info in instance.parameter_infos()],
                sends_midi=instance.note_port(is_input=False) is not None,
                has_state=instance.state is not None,
                details={
                    "ports": [inputs, outputs],
                    "takes_notes": bool(notes.dialects & abi.CLAP_DIALECT and not prefers_midi),
                    "takes_midi": bool(notes.dialects & abi.MIDI_DIALECT),
                },
            )

    def load(self, state: Self) -> None:
        main_thread().submit(functools.partial(super().load, state)).result()

    def settings_in(self, state: Self) -> dict[str, Any]:
        return main_thread().submit(functools.partial(super().settings_in, state)).result()

    def open(self, state: Self, conduct: Conduct, cleanup: ExitStack) -> Rack:
        rack, saved = self._new_rack(state), self._saved_state()
        with ExitStack() as undoing:
            try:
                instances = [self._start(rack, state, index, saved, undoing) for index in range(rack.routing.instances)]
            except SordinoError as error:
                raise SordinoError(f"{self.reference} {str(error).removeprefix(self.reference).strip()}") from error
            rack.keep_alive[INSTANCES], rack.units = instances, [instance.unit for instance in instances]
            # Without waiting: a finaliser may run on any thread, this one too. The buffers outlive the instances.
            cleanup.callback(main_thread().submit, functools.partial(_close, undoing.pop_all(), rack.keep_alive))
        return rack

    def save_state(self, rack: Any) -> str:
        return base64.b64encode(rack.keep_alive[INSTANCES][0].save()).decode()

    def _saved_state(self) -> bytes:
        try:
            return base64.b64decode(self.settings.get(STATE, ""), validate=True)
        except ValueError:
            raise UsageError(f"{self.name}.{STATE} must be the text that was saved from this plugin") from None

    def _new_rack(self, state: Self) -> ClapRack:
        description, code = self.description, load_callbacks()
        rack = ClapRack(sends_midi=description.sends_midi)
        self.connect(rack, state)
        events, count = rack.in_events, len(description.controls)
        events.size, events.get = code.addresses["count_events"], code.addresses["get_event"]
        events.words = np.full((count + BLOCK_EVENTS + SPARE_EVENTS) * EVENT_WORDS, 0)
        events.parameter_ids = np.array([control.index for control in description.controls])
        events.sent_values = np.full(count, math.nan)
        events.takes_notes, events.takes_midi = description.details["takes_notes"], description.details["takes_midi"]
        rack.out_events.try_push = code.addresses["push_event"]
        rack.keep_alive[SPARE_BUFFERS] = new_buffers(sum(map(sum, description.details["ports"])))
        code.functions["list_changes"](events.address, rack.controls.parameters)
        return rack

    def _start(self, rack: ClapRack, state: Self, index: int, saved: bytes, cleanup: ExitStack) -> ClapInstance:
        """The parameters go in after the state, which they overrule, and before activation, which fixes the latency."""
        instance = ClapInstance(self.description.source, self.description.key, cleanup)
        if saved:
            instance.restore(saved)
        if instance.parameters:
            instance.parameters.flush(instance.address, rack.in_events.address, rack.out_events.address)
        self._connect_audio(rack, instance, index)
        self.report_latency(state, instance.activate(state.rate_hz, cleanup))
        main_thread().polls.add(instance.poll)
        cleanup.callback(main_thread().polls.remove, instance.poll)
        return instance

    def _connect_audio(self, rack: ClapRack, instance: ClapInstance, index: int) -> None:
        """Every declared port gets buffers. Further inputs hear silence, and further outputs go nowhere."""
        description, addresses = self.description, self.port_addresses(rack, index)
        used = {*description.inputs, *description.side_chains, *description.outputs}
        spares = enumerate(rack.keep_alive[SPARE_BUFFERS])
        channels = (addresses[channel] if channel in used else spare.ctypes.data for channel, spare in spares)

        def audio_buffers(counts: list[int]) -> int:
            ports = [(instance.table([next(channels) for _ in range(count)]), 0, count, 0) for count in counts]
            return instance.table([word for port in ports for word in port])

        (inputs, outputs), arguments, rows = description.details["ports"], instance.unit.arguments, description.outputs
        arguments.inputs, arguments.outputs = audio_buffers(inputs), audio_buffers(outputs)
        arguments.port_counts = len(inputs) | len(outputs) << 32
        arguments.in_events, arguments.out_events = rack.in_events.address, rack.out_events.address
        instance.unit.outputs = rack.routing.outputs[index * len(rows) : (index + 1) * len(rows)]


def _close(undoing: ExitStack, memory_of_ports: object) -> None:
    undoing.close()


def _control(instance: ClapInstance, info: abi.ParameterInfo) -> Control:
    name, is_stepped = decoded(info.name), bool(info.flags & abi.IS_STEPPED)
    is_named = info.flags & abi.IS_ENUM and info.high - info.low < MOST_LABELS
    values = range(round(info.low), round(info.high) + 1) if is_named else ()
    labels = {label: float(value) for value in values if (label := instance.label_of(info.id, value))}
    return Control(
        info.id,
        name,
        f"{decoded(info.module)} {name}".strip(),
        info.low,
        info.high,
        info.default,
        is_toggle=is_stepped and (info.low, info.high) == (0, 1) and not labels,
        is_integer=is_stepped,
        is_enumeration=bool(labels) and len(labels) == len(values),
        labels=labels,
    )
