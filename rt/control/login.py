"""A shell command that runs now and at each login: as a systemd user unit, or else by the desktop's autostart."""

import contextlib
import re
import shutil
import subprocess
from pathlib import Path

import platformdirs

from sordino.rt.base.atomic import whole_or_nothing
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.runtime_folder import runtime_folder
from sordino.rt.base.system import OWN_SESSION

NAME = "sordino-mic"
UNIT = """\
# Written by `sordino mic on`, and removed by `sordino mic off`.
[Unit]
Description=The Sordino microphone
After=pipewire-pulse.service pulseaudio.service wireplumber.service

[Service]
ExecStart=/bin/sh -c "{}"
SyslogIdentifier=sordino
Restart=on-failure
RestartSec=3
RestartPreventExitStatus=2
# The keeper must outlive sordino, or a call would be moved to the raw microphone.
KillMode=process

[Install]
WantedBy=default.target
"""
DESKTOP_ENTRY = """\
# Written by `sordino mic on`, and removed by `sordino mic off`.
[Desktop Entry]
Type=Application
Name=The Sordino microphone
Exec=/bin/sh -c "{}"
NoDisplay=true
"""
UNIT_ESCAPES = {"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$", "\n": "\\n", "\t": "\\t"}
# An entry is unescaped twice: as a string, and then as a command line.
ENTRY_ESCAPES = {"\\": "\\" * 4, '"': '\\\\"', "`": "\\\\`", "$": "\\\\$", "%": "%%", "\n": "\\n", "\t": "\\t"}


class Systemd:
    def __init__(self) -> None:
        self.file = platformdirs.user_config_path() / "systemd" / "user" / f"{NAME}.service"
        self.log = f"`journalctl --user -u {NAME}`"

    def start(self, command: str) -> None:
        _write(self.file, UNIT.format(command.translate(str.maketrans(UNIT_ESCAPES))))
        _systemctl("enable", str(self.file))  # By its path, in case systemd has another XDG_CONFIG_HOME.
        _systemctl("restart", self.file.name)

    def has_ended(self) -> bool:
        return _systemctl("show", "--value", "--property=ActiveState", self.file.name).strip() != "active"

    def remove(self) -> None:
        is_running = has_systemd()
        if is_running:
            _systemctl("disable", "--now", self.file.name, may_fail=True)  # It may never have been enabled.
        _remove(self.file.parent / "default.target.wants" / self.file.name)
        _remove(self.file)
        if is_running:
            _systemctl("daemon-reload")
            _systemctl("reset-failed", self.file.name, may_fail=True)


class Autostart:
    def __init__(self) -> None:
        self.file = platformdirs.user_config_path() / "autostart" / f"{NAME}.desktop"
        self.log = str(runtime_folder() / "mic.log")

    def start(self, command: str) -> None:
        _write(self.file, DESKTOP_ENTRY.format(command.translate(str.maketrans(ENTRY_ESCAPES))))
        nothing, words = subprocess.DEVNULL, ["/bin/sh", "-c", command]
        with Path(self.log).open("wb") as log:
            self._process = subprocess.Popen(words, stdin=nothing, stdout=nothing, stderr=log, cwd="/", **OWN_SESSION)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def remove(self) -> None:
        _remove(self.file)


def has_systemd() -> bool:
    return bool(shutil.which("systemctl") and _systemctl("show-environment", may_fail=True))


def check_command(command: str) -> None:
    if odd := re.search("[\0-\b\v-\x1f\x7f\ud800-\udfff]", command):
        raise UsageError(f"a start-up file cannot hold the character {odd[0]!a}; take it out of the chain or the path")


def _write(path: Path, text: str) -> None:
    with whole_or_nothing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _remove(path: Path) -> None:
    """With the folders that held nothing else."""
    path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        for folder in path.relative_to(platformdirs.user_config_path()).parents[:-1]:
            (platformdirs.user_config_path() / folder).rmdir()


def _systemctl(*arguments: str, may_fail: bool = False) -> str:
    done = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode and not may_fail:
        raise SordinoError(f"`systemctl --user {arguments[0]}` has failed: {' '.join(done.stderr.split())}")
    return done.stdout
