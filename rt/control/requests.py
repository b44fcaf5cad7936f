"""What a live run does with a request: `{"do": "status"}`, or `{"do": "set", "settings": {"gain.db": "-6"}}`."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sordino.rt.base.errors import UsageError
from sordino.rt.contract.parameters import PythonOnly
from sordino.rt.control.client import Message
from sordino.rt.graphs.graph import Graph
from sordino.rt.graphs.mapping import WHOLE_RUN, find_parameter
from sordino.rt.live.live import Live
from sordino.rt.live.meters import CpuMeter, peak_db
from sordino.rt.presets.chain_text import parse_setting
from sordino.rt.presets.naming import owner_of

MEASURING_S = 0.5
FIELDS = {"status": {"do"}, "set": {"do", "settings", "folder"}}


def obey(live: Live, command: str, details: Callable[[], list[str]], request: Message) -> Message:
    """`command` is how the run was started, and `details` gives what only its verb knows. [thread-safe]"""
    if not isinstance(action := request.get("do"), str) or action not in FIELDS or request.keys() - FIELDS[action]:
        raise UsageError('a request is {"do": "status"} or {"do": "set", "settings": {NAME: VALUE}}')
    answer: Message = {"pid": os.getpid(), "command": command}
    if action == "status":
        return answer | _status(live) | {"details": details()}
    settings, folder = request.get("settings"), request.get("folder", "")
    if not (isinstance(settings, dict) and settings and isinstance(folder, str)):
        raise UsageError('`set` needs "settings": {NAME: VALUE}, and "folder" is a path')
    with live.changing:
        return answer | {"settings": _as_json(live.change(_parsed(settings, live.graph, folder)))}


def _parsed(settings: Message, graph: Graph, folder: str) -> dict[str, Any]:
    """Read values as a chain's text has them. The name of a file counts from the asker's `folder`."""
    parsed = {}
    for name, value in settings.items():
        if not isinstance(value, str | int | float):
            raise UsageError(f"{name} must be a text, a number, true or false")
        is_whole = "." in name or name.lower() in WHOLE_RUN
        path, parameter = find_parameter(name if is_whole else f"{owner_of(name, graph, 'the chain')}.{name}", graph)
        if path in parsed:
            raise UsageError(f"{path} is set twice; keep one")
        if isinstance(parameter, PythonOnly) and parameter.is_file and value:
            value = str(Path(folder, os.path.expanduser(str(value))))  # noqa: PTH111 - Path's would raise.
        parsed[path] = parse_setting(parameter, value) if isinstance(value, str) else value
    return parsed


def _status(live: Live) -> Message:
    meter = CpuMeter()
    time.sleep(MEASURING_S)
    cpu_percent, statistics = meter.read_percent(), live.statistics
    microphone = live.virtual_mic
    state = "waiting" if live.is_waiting else "asleep" if microphone and microphone.is_asleep else "running"
    levels = [None if state != "running" else peak_db(tap, MEASURING_S) for tap in (live.input_tap, live.output_tap)]
    with live.changing:
        settings = _as_json({path: live.get(path) for path in live.parameters})
    return {
        "state": state,
        "device": live.device.description,
        "listeners": microphone and microphone.listeners,
        "muted": live.mute,
        "bypassed": live.bypass,
        "recording": live.is_recording,
        "input_dbfs": levels[0],
        "output_dbfs": levels[1],
        "rate_hz": live.rate_hz,
        "delay_ms": 1000 * live.latency_frames / live.rate_hz,
        "device_delay_ms": 1000 * live.device.reported_latency_s,
        "cpu_percent": cpu_percent,
        "seconds": statistics.seconds,
        "dropouts": statistics.xruns,
        "late_callbacks": statistics.late_callbacks,
        "outages": live.outages,
        "settings": settings,
    }


def _as_json(settings: dict[str, Any]) -> Message:
    return {
        path: value if isinstance(value, str | int | float | None) else str(value) for path, value in settings.items()
    }
