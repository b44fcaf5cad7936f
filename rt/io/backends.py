"""The table of live back ends, in order of preference."""

import platform
from collections.abc import Callable
from typing import NamedTuple

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.contract.parameters import look_up
from sordino.rt.io import portaudio
from sordino.rt.io.device import Device, Listing, Request, Unavailable, first_available
from sordino.rt.io.jack import backend as jack
from sordino.rt.io.pulse.virtual_mic import VirtualMic


class Backend(NamedTuple):
    open: Callable[[Request], Device]
    list_devices: Callable[[], list[Listing]]


# JACK first: PortAudio's own JACK host hangs under pw-jack.
BACKENDS = {
    "jack": Backend(jack.JackDevice, jack.list_devices),
    "portaudio": Backend(portaudio.PortAudioDevice, portaudio.list_devices),
}


def open_device(backend: str | None, request: Request) -> Device:
    """Open the named back end, or else the first that this machine has."""
    if request.virtual_mic:
        if platform.system() != "Linux":
            raise SordinoError("the virtual microphone needs Linux; here, name a virtual cable with --output-device")
        if backend is not None:
            raise UsageError("the virtual microphone talks to PipeWire or PulseAudio itself; name no back end")
        return VirtualMic(request)
    if request.has_side:
        reason = "only JACK and the virtual microphone (--virtual-mic) can hear the loudspeakers"
        if backend is not None and backend.lower() != "jack":
            raise UsageError(f"{reason}; use one of them for echo")
        try:
            return jack.JackDevice(request)
        except Unavailable as error:
            raise SordinoError(f"{reason}, and {error}") from error
    if backend is None and request.needs_jack:
        backend = "jack"
    names = list(BACKENDS) if backend is None else [look_up("back end", backend, BACKENDS)]
    return first_available(names, lambda name: BACKENDS[name].open(request))
