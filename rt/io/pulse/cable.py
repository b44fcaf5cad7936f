"""The devices that carry our sound to other programs, and their removal.

We play into a null sink. Chromium lists no monitors, so a real source is put on top of that sink's monitor.
A second null sink outranks ours, so a server that has lost its last output keeps other programs out of the call.
"""

import contextlib
import re
import subprocess
import time
from typing import IO

import platformdirs

from sordino.rt.errors import SordinoError
from sordino.rt.io.pulse.pactl import PATIENCE_S, pactl, server_facts, sources
from sordino.rt.system import try_lock

SINK, SPARE, SOURCE = "sordino_feed", "sordino_spare", "sordino"
MONITOR = ".monitor"
OUR_SOURCES = {SOURCE, SINK + MONITOR, SPARE + MONITOR}
MARK = "sordino.owns=virtual-mic"  # Among the arguments of our modules, and of no others.
HANDOVER_S = 1.5  # How long the keeper of a run that has just died may take.

# The source goes first: without its sink, a server might attach it to some other device.
REMOVE = f"""
for kind in remap-source null-sink; do
    pactl list short modules | grep "module-$kind.*{MARK}" | cut -f 1 | xargs -r -n 1 pactl unload-module
done
"""
KEEP = f"trap '' HUP INT TERM; read -r nothing; {REMOVE}"


class Cable:
    """While it is open, no other run can have one.

    A keeper process waits on a pipe from us, and removes the devices when that closes, however we ended. It shares the
    lock, so that it cannot remove those of the next run.
    """

    def __init__(self, rate_hz: int, channels: int) -> None:
        self._format = f"format=float32le rate={rate_hz} channels={channels}"
        self._positions = "mono" if channels == 1 else "front-left,front-right"
        self._default_sink = SPARE  # The latest real one, once there has been one.
        with _take_lock() as lock:
            self._keeper = subprocess.Popen(
                ["sh", "-c", KEEP],
                stdin=subprocess.PIPE,
                stdout=lock,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def is_whole(self) -> bool:
        return sources().keys() >= OUR_SOURCES

    def make(self) -> None:
        """Make the devices, in place of any that are left over."""
        with contextlib.suppress(subprocess.TimeoutExpired):  # The next question reports it.
            subprocess.run(["sh", "-c", REMOVE], capture_output=True, timeout=PATIENCE_S, check=False)
        if taken := OUR_SOURCES & sources().keys():
            raise SordinoError(f"a device that sordino did not make is named {min(taken)}; rename or remove it")
        before, shape = server_facts(), f"{self._format} channel_map={self._positions}"
        # PipeWire ranks by priority; of equals, PulseAudio takes the older.
        _load("null-sink", "sink", SPARE, "Sordino-silent", "norewinds=1", priority=1)
        # Without `norewinds`, PulseAudio's idle null sink sleeps for two seconds at a time.
        _load("null-sink", "sink", SINK, "Sordino-internal", f"{shape} norewinds=1")
        _load("remap-source", "source", SOURCE, "Sordino", f"{shape} master={SINK}{MONITOR}")
        _restore_defaults(before)
        self._default_sink = before["Default Sink"]

    def move_strangers(self, our_stream: int) -> None:
        """Send whatever else plays into our sink to the default one. Servers would remember a mute, but not this."""
        sinks, default = dict(_table("sinks")), server_facts()["Default Sink"]
        real = [name for name in sinks.values() if name not in (SINK, SPARE)]
        if default in real:
            self._default_sink = default
        elif (best := self._default_sink if self._default_sink in real else next(iter(real), SPARE)) != default:
            pactl("set-default-sink", best)
        for stream, sink in _table("sink-inputs"):
            if sinks.get(sink) == SINK and int(stream) != our_stream:
                with contextlib.suppress(SordinoError):  # It may have ended, or forbid moves.
                    pactl("move-sink-input", stream, "@DEFAULT_SINK@")

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):  # It finishes when the server answers again.
            self._keeper.communicate(timeout=PATIENCE_S)


def _table(kind: str) -> list[tuple[str, str]]:
    """Return each one's number, with a sink's name or the number of a stream's sink."""
    return re.findall(r"^(\d+)\t([^\t]+)", pactl("list", "short", kind), re.MULTILINE)


def _load(module: str, role: str, name: str, description: str, more: str, priority: int = 0) -> None:
    properties = f"device.description={description} priority.session={priority} {MARK}"
    pactl("load-module", f"module-{module}", f"{role}_name={name}", more, f"{role}_properties='{properties}'")


def _restore_defaults(before: dict[str, str]) -> None:
    """Undo a server's switch to whatever device is newest. A user's own choice of Sordino as the default stands."""
    now, switches = server_facts(), "module-switch-on-connect" in pactl("list", "short", "modules")
    with contextlib.suppress(SordinoError):  # A server's stand-in for a missing sound card leaves when a sink comes.
        if now["Default Sink"] in (SINK, SPARE):
            pactl("set-default-sink", before["Default Sink"])
        if now["Default Source"] == SOURCE and (switches or before["Default Source"].endswith(MONITOR)):
            pactl("set-default-source", before["Default Source"])


def _take_lock() -> IO[str]:
    try:
        lock = (platformdirs.user_runtime_path("sordino", ensure_exists=True) / "virtual-mic.lock").open("w")
    except OSError as error:
        raise SordinoError(f"{error.filename}: {error.strerror}; set XDG_RUNTIME_DIR to a folder of yours") from error
    deadline_s = time.monotonic() + HANDOVER_S
    while time.monotonic() < deadline_s:
        if try_lock(lock):
            return lock
        time.sleep(0.02)
    lock.close()
    raise SordinoError("another sordino already provides the Sordino microphone; stop that one first")
