"""The sources that other programs see, and their removal. There is no sink, so nothing else can play into them.

A server takes whoever listens to its default source to follow the default, and moves them when that changes. So Sordino
must never become the default by itself: it would lose its listeners to the raw microphone. A silent source outranks it.
"""

import contextlib
import errno
import os
import stat
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

import platformdirs

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.system import try_lock
from sordino.rt.io.pulse.pactl import PATIENCE_S, pactl, server_name, sources
from sordino.rt.io.pulse.pipe import new_pipe, open_pipe, silence_in_stalls
from sordino.rt.io.pulse.pipewire_node import PipeWireNode

SOURCE, SPARE = "sordino", "sordino_spare"
OUR_SOURCES = (SPARE, SOURCE)  # In the order of their making.
PROPERTIES = {  # PulseAudio ranks by class, and PipeWire by priority.
    SOURCE: "device.description=Sordino priority.session=0",
    SPARE: "device.description=Sordino-silent device.class=abstract priority.session=1",
}
BUILT_IN = "device.bus=pci"  # A server that switches to each new device leaves such a one alone.
MARK = "sordino.owns=virtual-mic"  # Among the arguments of our modules, and of no others.
ROOT_USER = 0
HANDOVER_S = 1.5  # How long the keeper of a run that has just died may take.

REMOVE = (  # Our module for the source $1, or with no $1 all of ours.
    f'pactl list short modules | grep {MARK} | grep "${{1:+source_name=$1 }}" | cut -f 1 | sort -rn'
    " | xargs -r -n 1 pactl unload-module"
)
KEEP = f"trap '' HUP INT TERM; read -r nothing; {REMOVE}"


class Cable:
    """Serves what is put into `pipe`. While it is open, no other run can have one.

    A keeper process waits on a pipe from us, and removes the sources when that closes, however we ended. It shares the
    lock, so that it cannot remove those of the next run.
    """

    def __init__(self, rate_hz: int, channels: int, block_frames: int) -> None:
        self._rate_hz, self._channels, self._block_frames = rate_hz, channels, block_frames
        self._pipes = {name: new_pipe(rate_hz, channels, block_frames) for name in OUR_SOURCES}
        self.pipe = self._pipes[SOURCE]
        self._resources = {name: contextlib.ExitStack() for name in OUR_SOURCES}
        self._is_there: dict[str, Callable[[], bool]] = {}  # For each source that has been made.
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
        """Return whether both sources are still there, without asking the server."""
        return all(map(self._stands, OUR_SOURCES))

    def make(self) -> None:
        """Make the sources that are missing, in place of any left over. Nothing may be put into the pipe meanwhile.

        One that stands is left alone, since the server would move its listeners to the raw microphone.
        """
        listed = sources()
        missing = [name for name in OUR_SOURCES if not (name in listed and self._stands(name))]
        for name in reversed(missing):
            self._unmake(name)
            with contextlib.suppress(subprocess.TimeoutExpired):  # The next question reports it.
                subprocess.run(["sh", "-c", REMOVE, "sh", name], capture_output=True, timeout=PATIENCE_S, check=False)
            if name in listed and name in sources():
                raise SordinoError(f"a device that sordino did not make is named {name}; rename or remove it")
        for name in missing:
            is_node = name == SOURCE and server_name() == "PipeWire"
            self._is_there[name] = self._start_node() if is_node else self._load_module(name)
            self._resources[name].enter_context(silence_in_stalls(self._pipes[name]))

    def close(self) -> None:
        for name in reversed(OUR_SOURCES):
            self._unmake(name)
        with contextlib.suppress(subprocess.TimeoutExpired):  # It finishes when the server answers again.
            self._keeper.communicate(timeout=PATIENCE_S)

    def _stands(self, name: str) -> bool:
        return name in self._is_there and self._is_there[name]()

    def _unmake(self, name: str) -> None:
        self._is_there.pop(name, None)
        self._resources[name].close()
        (self._folder / name).unlink(missing_ok=True)

    def _load_module(self, name: str) -> Callable[[], bool]:
        path, positions = self._folder / name, "mono" if self._channels == 1 else "front-left,front-right"
        pactl(
            "load-module",
            "module-pipe-source",
            f'source_name={name} file="{path}"',
            f"format=float32le rate={self._rate_hz} channels={self._channels} channel_map={positions}",
            f"source_properties='{PROPERTIES[name]} {BUILT_IN} {MARK}'",
        )
        self._open_pipe(name)
        return path.exists  # The server deletes the pipe with its source.

    def _start_node(self) -> Callable[[], bool]:
        os.mkfifo(self._folder / SOURCE)  # type: ignore[attr-defined, unused-ignore]  # Windows has none.
        self._open_pipe(SOURCE)
        (self._folder / SOURCE).unlink()  # Both of its ends are ours.
        properties = PROPERTIES[SOURCE].replace("device.", "node.")
        properties += f" node.name={SOURCE} node.latency={self._block_frames}/{self._rate_hz}"
        node = self._resources[SOURCE].enter_context(PipeWireNode(self.pipe, properties, self._rate_hz, self._channels))
        _wait_for(SOURCE)
        return node.tend

    def _open_pipe(self, name: str) -> None:
        try:
            open_pipe(self._pipes[name], self._folder / name)
        except FileNotFoundError as error:
            raise SordinoError(f"the sound server must run on this machine, and share {self._folder}") from error
        self._resources[name].callback(os.close, self._pipes[name].descriptor)


def _wait_for(source: str) -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    while source not in sources():
        if time.monotonic() > deadline_s:
            raise SordinoError(f"the sound server does not list the source {source}")


def _make_private(folder: Path) -> None:
    """The servers make their pipes readable by all, so no other user may enter the folder, or replace it."""
    folder.mkdir(parents=True, exist_ok=True)
    user = os.getuid()  # type: ignore[attr-defined, unused-ignore]  # Windows has none.
    parent = folder.parent.stat()
    owners = {parent.st_uid, folder.parent.lstat().st_uid}  # It may be a link.
    is_open_to_all = parent.st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH
    if folder.lstat().st_uid != user or owners - {user, ROOT_USER} or is_open_to_all:
        raise PermissionError(errno.EACCES, "another user owns it or could replace it", str(folder))
    folder.chmod(0o700)


def _take_lock(folder: Path) -> IO[str]:
    try:
        _make_private(folder)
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
