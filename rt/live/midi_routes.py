"""Where a live run's MIDI comes from and goes: the device's own ports, or else python-rtmidi's."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from sordino.rt.io.device import Device, MidiSender
from sordino.rt.io.midi.ports import PREFIX, VIRTUAL, RtMidiInput, RtMidiOutput, RtMidiPort
from sordino.rt.live.device_runner import DeviceRunner

if TYPE_CHECKING:
    from sordino.rt.live.midi_out import MidiCourier


class MidiRoutes(contextlib.ExitStack):
    """Open them before the device starts."""

    def __init__(self, device: Device, runner: DeviceRunner) -> None:
        super().__init__()
        self._device, self._runner = device, runner
        self._courier: MidiCourier | None = None
        self.ports: list[RtMidiPort] = []

    def listen(self, name: str | None) -> str | None:
        """Return the port's full name."""
        if name is None:
            return None
        if _may_be_the_devices(name) and (found := self._device.claim_midi(name)):
            return found
        return self._keep(RtMidiInput(name, self._runner.inbox))

    def send(self, name: str | None, path: Path | None) -> str | None:
        """Send to a port, a file or both, and return the port's full name."""
        found = port = None
        if name is not None:
            if _may_be_the_devices(name) and isinstance(self._device, MidiSender):
                found = self._device.claim_midi_out(name)
            found = found or self._keep(port := RtMidiOutput(name))
        if port or path:
            from sordino.rt.live.midi_out import MidiCourier  # Late, since it loads mido.

            self._courier = self.enter_context(MidiCourier(self._runner, port, path))
        return found

    def finish(self) -> None:
        """End the sounding notes, and write the file."""
        self._runner.end_notes()
        if self._courier:
            self._courier.finish()

    def _keep(self, port: RtMidiPort) -> str:
        self.callback(port.close)
        self.ports.append(port)
        return port.name


def _may_be_the_devices(name: str) -> bool:
    return name != VIRTUAL and not name.startswith(PREFIX)
