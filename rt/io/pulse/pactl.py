"""Questions and orders to the sound server, through its own command."""

import os
import re
import subprocess

from sordino.rt.base.errors import SordinoError

PATIENCE_S = 5


def pactl(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["pactl", *arguments],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"LC_ALL": "C.UTF-8", "LANGUAGE": ""},  # Its labels are translated.
            timeout=PATIENCE_S,
            check=False,
        )
    except FileNotFoundError as error:
        raise SordinoError(
            "the virtual microphone needs Linux and pactl (on Debian or Ubuntu: apt install pulseaudio-utils)"
        ) from error
    except subprocess.TimeoutExpired as error:
        raise SordinoError("the sound server does not answer") from error
    if done.returncode:
        cause = done.stderr.partition("\n")[0]
        raise SordinoError(f"the virtual microphone needs a running PipeWire or PulseAudio; pactl says: {cause}")
    return done.stdout


def server_name() -> str:
    return "PipeWire" if "PipeWire" in _fact("Server Name") else "PulseAudio"


def default_source() -> str:
    return _fact("Default Source")


def sources() -> dict[str, str]:
    """Return the description of each source, by its name."""
    return dict(re.findall(r"^\tName: (.*)\n\tDescription: (.*)$", pactl("list", "sources"), re.MULTILINE))


def _fact(label: str) -> str:
    return pactl("info").partition(f"\n{label}: ")[2].partition("\n")[0]
