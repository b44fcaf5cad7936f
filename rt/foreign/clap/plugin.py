"""CLAP plugins: finding, describing and opening them."""

import base64
import ctypes
import functools
import itertools
import math
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.compiled.native import Library
from sordino.rt.engine.hosted.open_plugins import main_thread
from sordino.rt.engine.hosted.status import Status
from sordino.rt.engine.node import new_buffers
from sordino.rt.foreign.base import LEAST_TRIAL_BLOCKS, STATE, Foreign, Rack, search_folders
from sordino.rt.foreign.clap import abi
from sordino.rt.foreign.clap.callbacks import ClapRack, load_callbacks
from sordino.rt.foreign.clap.events import BLOCK_EVENTS, CHANNELS, EVENT_WORDS, KEYS
from sordino.rt.foreign.clap.instance import ClapInstance, RequestServer, binary_of, factory_of, present_values
from sordino.rt.foreign.clap.parameters import controls_of
from sordino.rt.foreign.controls import shown_value
from sordino.rt.foreign.description import Description, Entry, decoded
from sordino.rt.foreign.scan import ask

FOLDERS = {
    "darwin": ("~/Library/Audio/Plug-Ins/CLAP", "/Library/Audio/Plug-Ins/CLAP"),
    "win32": ("%LOCALAPPDATA%/Programs/Common/CLAP", "%COMMONPROGRAMFILES%/CLAP"),
}.get(sys.platform, ("~/.clap", "/usr/local/lib/clap", "/usr/lib/clap", "/usr/lib64/clap"))


class Clap(Foreign):
    """Audio channels are numbered through all ports, inputs first. The first other input is the side chain."""

    @classmethod
    def code(cls) -> Library:
        return load_callbacks()

    @classmethod
    def sources(cls) -> list[Path]:
        # CLAP_PATH adds to the usual folders, where other formats' variables replace them.
        folders = search_folders("CLAP_PATH", ()) + [Path(os.path.expandvars(name)).expanduser() for name in FOLDERS]
        found = (path for folder in folders for path in sorted(folder.rglob("*.clap")))
        return list(dict.fromkeys(path.resolve() for path in found if binary_of(path).is_file()))

    @classmethod
    def list_source(cls, source: str) -> list[Entry]:
        factory = factory_of(source)
        address = ctypes.addressof(factory)
        found = filter(None, (factory.descriptor(address, index) for index in range(factory.count(address))))
        return [Entry(source, decoded(each.contents.id), decoded(each.contents.name)) for each in found]

    @classmethod
    def identity(cls, entry: Entry) -> object:
        return entry.key, entry.title  # Some makers have given several plugins one id.

    @classmethod
    def describe(cls, source: str, key: str) -> Description:
        with ExitStack() as cleanup:
            instance = ClapInstance(source, key, cleanup)
            inputs, outputs = instance.audio_ports(is_input=True), instance.audio_ports(is_input=False)
            ends = [0, *itertools.accumulate(port.channels for port in inputs + outputs)]
            channels = [list(range(start, end)) for start, end in itertools.pairwise(ends)]
            heard, played = channels[: len(inputs)], channels[len(inputs) :]
            main_input, main_output = _main_port(inputs), _main_port(outputs)
            if main_input is None and main_output is None:  # The plugin flags no port at all.
                main_input = 0
            notes = instance.note_port(is_input=True) or abi.NotePortInfo()
            prefers_midi = notes.dialects & notes.preferred_dialect & abi.MIDI_DIALECT
            return Description(
                source,
                key,
                next(entry.title for entry in cls.list_source(source) if entry.key == key),
                inputs=heard.pop(main_input) if heard and main_input is not None else [],
                side_chains=heard[0] if heard else [],
                outputs=played[main_output or 0] if played else [],
                controls=controls_of(instance),
                sends_midi=instance.note_port(is_input=False) is not None,
                has_state=instance.state is not None,
                details={
                    "ports": [[port.channels for port in ports] for ports in (inputs, outputs)],
                    "has_latency": instance.latency is not None,
                    "takes_notes": bool(notes.dialects & abi.CLAP_DIALECT and not prefers_midi),
                    "takes_midi": bool(notes.dialects & abi.MIDI_DIALECT),
                },
            )

    @classmethod
    def raw_values(cls, source: str, key: str, saved: str) -> list[tuple[int, float | None]]:
        """Return each parameter's id and its value in a saved state. [scanning process]"""
        with ExitStack() as cleanup:
            instance = ClapInstance(source, key, cleanup)
            instance.restore(base64.b64decode(saved))
            return [(info.id, instance.value_of(info.id)) for info in instance.parameter_infos()]

    @classmethod
    def values_in(cls, saved: str) -> dict[str, float]:
        cls._decoded(saved)
        raws = dict(ask("clap", "raw_values", cls.description.source, cls.description.key, saved))
        controls = {name: port.control for name, port in cls.ports.items() if raws.get(port.control.index) is not None}
        return {name: shown_value(control, raws[control.index]) for name, control in controls.items()}

    def load(self, state: Self) -> None:
        main_thread().submit(functools.partial(super().load, state)).result()

    def settings_in(self, state: Self) -> dict[str, Any]:
        return main_thread().submit(functools.partial(super().settings_in, state)).result()

    def open(self, state: Self, status: Status, cleanup: ExitStack) -> Rack:
        rack = self._new_rack(state)
        with ExitStack() as undoing:
            try:
                with ExitStack() as trial:  # A plugin that asks for no restart need not hear the silence.
                    has_latency = self.description.details["has_latency"]
                    must_settle = has_latency and self._settle(rack, state, self._start(rack, state, 0, trial))
                instances = [self._start(rack, state, index, undoing) for index in range(rack.routing.instances)]
                for instance in instances if must_settle else ():
                    self._settle(rack, state, instance)
            except SordinoError as error:
                raise type(error)(f"{self.reference} {str(error).removeprefix(self.reference).strip()}") from error
            self.report_latency(state, float(rack.latency_frames[0]))
            status.report, status.has_reported = rack.latency_frames, True
            rack.keep_alive[ClapInstance], rack.units = instances, [instance.unit for instance in instances]
            serve = RequestServer(rack, status, instances, self.description.controls, state.rate_hz).serve
            main_thread().polls.add(serve)
            undoing.callback(main_thread().polls.remove, serve)
            # Without waiting: a finaliser may run on any thread, this one too. The buffers outlive the instances.
            cleanup.callback(main_thread().submit, functools.partial(_close, undoing.pop_all(), rack.keep_alive))
        return rack

    def save_state(self, rack: Any) -> str:
        return base64.b64encode(rack.keep_alive[ClapInstance][0].save()).decode()

    @classmethod
    def _decoded(cls, saved: str) -> bytes:
        try:
            return base64.b64decode(saved, validate=True)
        except ValueError:
            raise UsageError(f"{cls.reference} takes as its {STATE} only the text that was saved from it") from None

    def _new_rack(self, state: Self) -> ClapRack:
        description, code = self.description, load_callbacks()
        rack = ClapRack(sends_midi=description.sends_midi, latency_frames=np.zeros(1))
        self.connect(rack, state)
        events, controls = rack.in_events, description.controls
        events.size, events.get = code.addresses["count_events"], code.addresses["get_event"]
        events.words = np.full((len(controls) + BLOCK_EVENTS) * EVENT_WORDS, 0)
        events.parameter_ids = rack.out_events.parameter_ids = np.array([control.index for control in controls])
        events.sent_values, rack.requests.own_values = np.full((2, len(controls)), math.nan)
        events.knots = np.ravel([knot for control in controls for knot in control.knots])
        events.knot_starts = np.cumsum([0, *(2 * len(control.knots) for control in controls)])
        events.is_geometric = np.array([control.is_geometric for control in controls])
        events.takes_notes, events.takes_midi = description.details["takes_notes"], description.details["takes_midi"]
        rack.out_events.try_push, rack.out_events.held_notes = code.addresses["push_event"], np.full(CHANNELS * KEYS, 0)
        rack.spare_buffers = new_buffers(sum(map(sum, description.details["ports"])))
        return rack

    def _start(self, rack: ClapRack, state: Self, index: int, cleanup: ExitStack) -> ClapInstance:
        """The parameters that differ from the state go in after it, and before activation, which fixes the latency."""
        instance, events = ClapInstance(self.description.source, self.description.key, cleanup), rack.in_events
        if saved := self._decoded(getattr(self, STATE, "")):
            instance.restore(saved)
        events.sent_values[:] = present_values(instance, self.description.controls)
        instance.unit.host.wants_rescan = False
        load_callbacks().functions["list_changes"](events.address, rack.controls.parameters)
        if instance.parameters:
            instance.parameters.flush(instance.address, events.address, rack.out_events.address)
        self._connect_audio(rack, instance, index)
        events.count, rack.latency_frames[0] = 0, instance.activate(state.rate_hz)
        return instance

    def _settle(self, rack: ClapRack, state: Self, instance: ClapInstance) -> bool:
        """Play it silence, and return whether it asked for a restart: some find their latency only as they process."""
        was_restarted = False
        for _ in range(LEAST_TRIAL_BLOCKS):
            instance.run_alone()
            instance.call_back()
            if instance.unit.host.wants_restart:
                rack.latency_frames[0], was_restarted = instance.activate(state.rate_hz), True
        return was_restarted

    def _connect_audio(self, rack: ClapRack, instance: ClapInstance, index: int) -> None:
        """Every declared port gets buffers. Further inputs hear silence, and further outputs go nowhere."""
        description, addresses = self.description, self.port_addresses(rack, index)
        used = {*description.inputs, *description.side_chains, *description.outputs}
        spares = enumerate(rack.spare_buffers)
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


def _main_port(ports: list[abi.AudioPortInfo]) -> int | None:
    return next((index for index, port in enumerate(ports) if port.flags & abi.IS_MAIN), None)
