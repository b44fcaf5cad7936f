"""The sources that other programs see. They belong to the server, so they outlive us. There is no sink to play into.

When a source goes, a server moves its listeners to the raw microphone, so ours stay for as long as anyone listens.
A server also moves whoever listens to its default source when the default changes. So Sordino must never become the
default by itself, and a silent source outranks it for when the last real microphone goes.
"""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from sordino.rt.base.errors import SordinoError
from sordino.rt.io.pulse.connection import MARK_KEY, MARK_VALUE, PATIENCE_S, Connection, Listener, Survey

SOURCE, SPARE = "sordino", "no_microphone"
OUR_SOURCES = (SPARE, SOURCE)  # In the order of their making.
PROPERTIES = {  # PulseAudio ranks by class, and PipeWire by priority.
    SOURCE: "device.description=Sordino priority.session=0",
    SPARE: "device.description=Silence device.class=abstract priority.session=1",
}
MONITOR = ".monitor"
BUILT_IN = "device.bus=pci"  # A server that switches to each new device leaves such a one alone.
LOCK_FILE, MUTE_FILE = "virtual-mic.lock", "virtual-mic.muted"
SAMPLE_BYTES = 4
SILENCE_S = 0.02
CAPACITY_BYTES = 1 << 20  # Of a pipe: the most that Linux grants by default, and more than the largest blocks need.


def make_sources(server: Connection, survey: Survey, folder: Path, rate_hz: int, channels: int) -> Survey:
    """Make those that are missing, take up those that an earlier run has left, and return what the server has then."""
    for name in OUR_SOURCES:
        if found := survey.sources.get(name):
            if not found.is_ours:
                raise SordinoError(f"a device that sordino did not make is named {name}; rename or remove it")
            has_pipe_at_rate = found.rate_hz == rate_hz and (folder / name).is_fifo()
            if name == SPARE or (found.channels == channels and (survey.is_pipewire or has_pipe_at_rate)):
                continue
            if listeners := listeners_of(name, survey):
                raise SordinoError(
                    f"{listeners[0].program} still listens to Sordino with {found.channels} channel(s) at"
                    f" {found.rate_hz} Hz; start with the same, or end that call first"
                )
            server.unload_module(found.module)
        survey = _make_source(server, name, survey.is_pipewire, folder, rate_hz, channels)
    return survey


def _make_source(server: Connection, name: str, is_pipewire: bool, folder: Path, rate_hz: int, channels: int) -> Survey:
    layout = f"format=float32le channels={channels} channel_map={'mono' if channels == 1 else 'front-left,front-right'}"
    properties = f"{PROPERTIES[name]} {BUILT_IN} {MARK_KEY}={MARK_VALUE}"
    if is_pipewire:  # With this class, the null sink is only a source. It has inputs that no stream is routed to.
        arguments = f"sink_name={name} media.class=Audio/Source/Virtual {layout} sink_properties='{properties}'"
        server.load_module("module-null-sink", arguments)
    else:
        (folder / name).unlink(missing_ok=True)
        arguments = f"""source_name={name} file="{folder / name}" rate={rate_hz} {layout}"""
        server.load_module("module-pipe-source", f"{arguments} source_properties='{properties}'")
    deadline_s = time.monotonic() + PATIENCE_S
    while name not in (survey := server.survey()).sources:
        if not server.await_news(deadline_s - time.monotonic()):
            raise SordinoError(f"the sound server does not list the source {name}")
    if name == SOURCE and (folder / MUTE_FILE).exists():
        server.set_muted(SOURCE, True)
        survey.sources[SOURCE] = survey.sources[SOURCE]._replace(is_muted=True)
    return survey


def remember_mute(folder: Path, is_muted: bool) -> None:
    """For the next source of that name, since not every server remembers."""
    if is_muted:
        (folder / MUTE_FILE).touch()
    else:
        (folder / MUTE_FILE).unlink(missing_ok=True)


def remove_sources(server: Connection, folder: Path) -> list[Listener]:
    """Remove our sources, unless somebody listens to Sordino. Return who does."""
    survey = server.survey()
    ours = {name: source for name, source in survey.sources.items() if source.is_ours}
    if SOURCE in ours:
        remember_mute(folder, ours[SOURCE].is_muted)
        if listeners := listeners_of(SOURCE, survey):
            return listeners
    for name in sorted(ours, key=lambda name: name != SOURCE):  # Or Sordino might become the default.
        server.unload_module(ours[name].module)
    return []


def listeners_of(name: str, survey: Survey) -> list[Listener]:
    """Programs that are patched to PipeWire's ports, as JACK clients are, have no stream that the survey would show."""
    streams = survey.listeners.get(name, [])
    if not survey.is_pipewire or not all(each.is_paused for each in streams):
        return streams
    links = pw_link("--output", "--links", f"^{name}:").stdout
    nodes = dict.fromkeys(re.findall(r"^ +\|-> (.*):", links, re.MULTILINE))
    return streams if len(nodes) <= len(streams) else [Listener(node, False) for node in nodes]


def pw_link(*arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["pw-link", *arguments], capture_output=True, text=True, errors="replace", timeout=PATIENCE_S, check=False
        )
    except FileNotFoundError as error:
        raise SordinoError("the virtual microphone needs pw-link (on Debian or Ubuntu, in pipewire-bin)") from error
    except subprocess.TimeoutExpired as error:
        raise SordinoError("the sound server does not answer") from error


def starving(survey: Survey) -> list[str]:
    """Return our sources whose listeners get nothing at all, and may hang, unless we write. PipeWire gives silence."""
    ours = [] if survey.is_pipewire else [name for name, source in survey.sources.items() if source.is_ours]
    return [name for name in ours if not all(each.is_paused for each in survey.listeners[name])]


class SilenceWriter:
    """Keeps to the clock, if `write` is called about every `SILENCE_S`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._until_s = folder, 0.0

    def write(self, names: list[str], survey: Survey) -> None:
        now_s = time.monotonic()
        seconds, self._until_s = min(now_s - self._until_s, 5 * SILENCE_S), now_s
        for name in names:
            source = survey.sources[name]
            with contextlib.suppress(OSError), opened_pipe(self._folder / name) as descriptor:  # It may have just gone.
                os.write(descriptor, bytes(round(seconds * source.rate_hz) * source.channels * SAMPLE_BYTES))


@contextlib.contextmanager
def opened_pipe(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)  # type: ignore[attr-defined, unused-ignore]
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def discard_waiting(descriptor: int) -> None:
    with contextlib.suppress(BlockingIOError):
        os.read(descriptor, CAPACITY_BYTES)
