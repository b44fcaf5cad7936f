"""The sources that other programs see, and their removal. There is no sink, so nothing else can play into them.

A server takes whoever listens to its default source to follow the default, and moves them when that changes. So Sordino
must never become the default by itself: it would lose its listeners to the raw microphone. A silent source outranks it.
"""

import contextlib
import os
import subprocess
import threading
import time
from pathlib import Path
from typing import IO

import platformdirs

from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.errors import SordinoError
from sordino.rt.io.pulse.pactl import PATIENCE_S, pactl, server_name, sources
from sordino.rt.io.pulse.pipe import Pipe, fill_silence, new_pipe, open_pipe
from sordino.rt.io.pulse.pipewire_node import PipeWireNode
from sordino.rt.system import try_lock

SOURCE, SPARE = "sordino", "sordino_spare"
OUR_SOURCES = {SOURCE, SPARE}
PROPERTIES = {  # PulseAudio ranks by class, and PipeWire by priority.
    SOURCE: "device.description=Sordino priority.session=0",
    SPARE: "device.description=Sordino-silent device.class=abstract priority.session=1",
}
BUILT_IN = "device.bus=pci"  # A server that switches to each new device leaves such a one alone.
MARK = "sordino.owns=virtual-mic"  # Among the arguments of our modules, and of no others.
HANDOVER_S = 1.5  # How long the keeper of a run that has just died may take.
SILENCE_S = 0.02

REMOVE = f"pactl list short modules | grep '{MARK}' | cut -f 1 | sort -rn | xargs -r -n 1 pactl unload-module"
KEEP = f"trap '' HUP INT TERM; read -r nothing; {REMOVE}"


class Cable:
    """Serves what is put into `pipe`. While it is open, no other run can have one.

    A keeper process waits on a pipe from us, and removes the sources when that closes, however we ended. It shares the
    lock, so that it cannot remove those of the next run.
    """

    def __init__(self, rate_hz: int, channels: int, block_frames: int) -> None:
        self._rate_hz, self._channels, self._block_frames = rate_hz, channels, block_frames
        self.pipe, self._spare_pipe = (new_pipe(rate_hz, channels, block_frames) for _ in range(2))
        self._node: PipeWireNode | None = None
        self._made = contextlib.ExitStack()
        self._folder = platformdirs.user_runtime_path("sordino")
        with _take_lock(self._folder) as lock:
            self._keeper = subprocess.Popen(
                ["sh", "-c", KEEP],
                stdin=subprocess.PIPE,
                stdout=lock,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def tend(self) -> bool:
        """Return whether both sources are still there, without asking the server: it deletes the pipe with each."""
        return all((self._folder / name).exists() for name in OUR_SOURCES) and (not self._node or self._node.tend())

    def make(self) -> None:
        """Make the sources, in place of any that are left over. Nothing may be put into the pipe meanwhile."""
        self._unmake()
        with contextlib.suppress(subprocess.TimeoutExpired):  # The next question reports it.
            subprocess.run(["sh", "-c", REMOVE], capture_output=True, timeout=PATIENCE_S, check=False)
        if taken := OUR_SOURCES & sources().keys():
            raise SordinoError(f"a device that sordino did not make is named {min(taken)}; rename or remove it")
        self._load(SPARE, self._spare_pipe)
        if server_name() == "PipeWire":
            self._start_node()
        else:
            self._load(SOURCE, self.pipe)
        stopping = threading.Event()
        thread = threading.Thread(target=self._fill_silences, args=[stopping], daemon=True)
        thread.start()
        self._made.callback(thread.join)
        self._made.callback(stopping.set)

    def close(self) -> None:
        self._unmake()
        with contextlib.suppress(subprocess.TimeoutExpired):  # It finishes when the server answers again.
            self._keeper.communicate(timeout=PATIENCE_S)

    def _unmake(self) -> None:
        self._node = None
        self._made.close()
        for name in OUR_SOURCES:
            (self._folder / name).unlink(missing_ok=True)

    def _load(self, name: str, pipe: Pipe) -> None:
        positions = "mono" if self._channels == 1 else "front-left,front-right"
        pactl(
            "load-module",
            "module-pipe-source",
            f'source_name={name} file="{self._folder / name}"',
            f"format=float32le rate={self._rate_hz} channels={self._channels} channel_map={positions}",
            f"source_properties='{PROPERTIES[name]} {BUILT_IN} {MARK}'",
        )
        self._open(name, pipe)

    def _start_node(self) -> None:
        os.mkfifo(self._folder / SOURCE)  # type: ignore[attr-defined, unused-ignore]  # Windows has none.
        self._open(SOURCE, self.pipe)
        properties = PROPERTIES[SOURCE].replace("device.", "node.")
        properties += f" node.name={SOURCE} node.latency={self._block_frames}/{self._rate_hz}"
        self._node = self._made.enter_context(PipeWireNode(self.pipe, properties, self._rate_hz, self._channels))
        _wait_for(SOURCE)

    def _open(self, name: str, pipe: Pipe) -> None:
        try:
            open_pipe(pipe, self._folder / name)
        except FileNotFoundError as error:
            raise SordinoError(f"the sound server must run on this machine, and share {self._folder}") from error
        self._made.callback(os.close, pipe.descriptor)

    def _fill_silences(self, stopping: threading.Event) -> None:
        frames, due_s = round(SILENCE_S * self._rate_hz), time.monotonic()
        while not stopping.wait(due_s - time.monotonic()):
            for pipe in (self.pipe, self._spare_pipe):
                fill_silence(pipe, frames * self._channels * SAMPLE_BYTES)
            due_s = max(due_s + SILENCE_S, time.monotonic())


def _wait_for(source: str) -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    while source not in sources():
        if time.monotonic() > deadline_s:
            raise SordinoError(f"the sound server does not list the source {source}")


def _take_lock(folder: Path) -> IO[str]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)  # The servers make their pipes readable by all.
        lock = (folder / "virtual-mic.lock").open("w")
    except OSError as error:
        raise SordinoError(f"{error.filename}: {error.strerror}; set XDG_RUNTIME_DIR to a folder of yours") from error
    deadline_s = time.monotonic() + HANDOVER_S
    while time.monotonic() < deadline_s:
        if try_lock(lock):
            return lock
        time.sleep(0.02)
    lock.close()
    raise SordinoError("another sordino already provides the Sordino microphone; stop that one first")
