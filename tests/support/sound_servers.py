"""Private PulseAudio and PipeWire servers with null devices: what is played into `room` comes out of `mic`.

`python tests/support/sound_servers.py COMMAND...` runs a command once on each.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from helpers import RATE, wait_until

PULSEAUDIO = ["pulseaudio", "-n", "--exit-idle-time=-1", "--realtime=no", "--load=module-native-protocol-unix"]
DESKTOP_MODULES = ["module-switch-on-connect ignore_virtual=no", "module-suspend-on-idle timeout=1"]
PROGRAMS = {
    "PulseAudio": [[*PULSEAUDIO, *(f"--load={module}" for module in DESKTOP_MODULES)]],
    "PipeWire": [["pipewire"], ["wireplumber"], ["pipewire-pulse"]],
}
RAW = ["--raw", "--format=float32le", f"--rate={RATE}", "--channels=1", "--latency-msec=20"]


def pactl(*arguments):
    return subprocess.run(["pactl", *arguments], capture_output=True, text=True, timeout=20, check=False).stdout.strip()


def names(kind):
    return [line.split("\t")[1] for line in pactl("list", "short", kind).splitlines() if line[:1].isdigit()]


def defaults():
    return pactl("get-default-sink"), pactl("get-default-source")


def add_sink(name):
    return pactl("load-module", "module-null-sink", f"sink_name={name} rate={RATE} channel_map=mono norewinds=1")


def add_microphone(name, room="room"):
    pactl("load-module", "module-remap-source", f"source_name={name} master={room}.monitor channel_map=mono")
    wait_until(lambda: name in names("sources"))


def remove(name):
    modules = pactl("list", "short", "modules").splitlines()
    pactl("unload-module", next(line.split()[0] for line in modules if f"_name={name} " in line))


@contextlib.contextmanager
def listening(source):
    """Yield a function that returns the next so many seconds."""
    with subprocess.Popen(["parec", *RAW, "-d", source], stdout=subprocess.PIPE) as parec:
        try:
            yield lambda seconds: np.frombuffer(parec.stdout.read(4 * round(seconds * RATE)), np.float32)
        finally:
            parec.kill()


@contextlib.contextmanager
def in_a_call(source="sordino"):
    """Yield a function that returns what has been heard since it was last called."""
    with (
        tempfile.NamedTemporaryFile() as file,
        (path := Path(file.name)).open("rb") as heard,
        subprocess.Popen(["parec", *RAW, "--client-name=Call", "-d", source], stdout=file) as parec,
    ):
        try:
            yield lambda: np.frombuffer(heard.read((path.stat().st_size - heard.tell()) // 4 * 4), np.float32)
        finally:
            parec.kill()


def record(source, seconds):
    with listening(source) as hear:
        return hear(seconds)


class SoundServer:
    def __init__(self, kind, folder):
        self.kind, self.folder, self.processes = kind, folder, []
        self.environment = {
            **dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"], str(folder)),
            "PIPEWIRE_RUNTIME_DIR": str(folder),
            "PULSE_RUNTIME_PATH": f"{folder}/pulse",
            "PULSE_SERVER": f"unix:{folder}/pulse/native",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/bus",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/bus",
        }

    def spawn(self, *command):
        self.processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def start(self):
        """Call it with `environment` in force."""
        self.spawn("dbus-daemon", "--session", f"--address=unix:path={self.folder}/bus")
        wait_until((self.folder / "bus").exists)
        for command in PROGRAMS[self.kind]:
            self.spawn(*command)
            if command == ["pipewire"]:
                wait_until((self.folder / "pipewire-0").exists)
        wait_until(lambda: pactl("info"))
        add_sink("room")
        add_sink("speakers")
        add_microphone("mic")
        wait_until(lambda: self.choose("speakers", "mic"))

    def choose(self, sink, source):
        pactl("set-default-sink", sink)
        pactl("set-default-source", source)
        return defaults() == (sink, source)

    def play(self, audio, sink="room"):
        audio.astype(np.float32).tofile(self.folder / "sound.raw")
        return self.spawn("pacat", *RAW[:-1], "--latency-msec=200", "-d", sink, self.folder / "sound.raw")

    def stop(self):
        while self.processes:
            process = self.processes.pop()
            process.terminate()
            process.wait()


@contextlib.contextmanager
def private_server(kind):
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        server = SoundServer(kind, Path(folder))
        with mock.patch.dict(os.environ, server.environment):
            try:
                server.start()
                yield server
            finally:
                server.stop()


if __name__ == "__main__":
    for kind in PROGRAMS:
        with private_server(kind):
            subprocess.run(sys.argv[1:], check=True)
