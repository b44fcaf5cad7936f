"""Which ports a JACK device's name stands for."""

import pytest
from helpers import wait_until

from sordino import Chain, Live, SordinoError
from sordino.rt.io.jack.backend import list_devices


@pytest.fixture
def headset(jackd):
    """A mono microphone and stereo earphones, with the ports that PipeWire gives them."""
    import jack

    client = jack.Client("Headset", no_start_server=True)
    client.set_process_callback(lambda frames: None)  # A synchronous server waits for every client.
    with client:
        for name in ("monitor_FL", "capture_MONO", "monitor_FR"):
            client.outports.register(name)
        yield client


def patched(client):
    return [port.shortname for port in client.outports if port.number_of_connections]


@pytest.mark.parametrize(
    ("name", "ports"),
    [
        ("Headset", ["capture_MONO"]),
        ("head", ["capture_MONO"]),
        ("Headset:monitor_FR", ["monitor_FR"]),
        ("Headset:monitor", ["monitor_FL", "monitor_FR"]),
    ],
)
def test_monitors_are_patched_only_when_they_are_named(headset, name, ports):
    with Live(Chain(), input=name, channels=len(ports)):
        wait_until(lambda: len(patched(headset)) == len(ports))
        assert patched(headset) == ports


def test_monitors_do_not_count_as_a_devices_channels(headset):
    assert [device.inputs for device in list_devices() if device.name == "Headset"] == [1]
    with pytest.raises(SordinoError, match="only 1 channel"), Live(Chain(), input="Headset", channels=2):
        pass
