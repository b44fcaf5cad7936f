"""Live, a plugin whose latency has grown, or that asks for a restart, fades to a new one with its present settings."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sordino.rt.engine.readings import settings_of
from sordino.rt.errors import SordinoError
from sordino.rt.foreign.base import ENTRY, Foreign
from sordino.rt.foreign.roll import OpenPlugin, is_tended
from sordino.rt.live.run import Live

POLL_S = 0.03
log = logging.getLogger("sordino")


@contextmanager
def restarting(live: Live) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_tend, args=[live, stopping], daemon=True)
    is_tended.set()
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
        is_tended.clear()


def _tend(live: Live, stopping: threading.Event) -> None:
    seen: dict[OpenPlugin, dict[str, Any]] = {}
    while not stopping.wait(POLL_S):
        earlier, seen = seen, {}
        for name, instance in live.controller.plan.instances.items():
            plugin = instance.plugin
            if isinstance(plugin, Foreign) and (running := instance.state.keep_alive[ENTRY]).needs_restart:
                try:
                    settings = seen[running] = settings_of(live.controller, name)
                    if settings == earlier.get(running):  # Or a knob is still moving.
                        _restart(live, plugin, settings, running)
                except SordinoError as error:
                    log.warning("%s", error)
                    running.tell()


def _restart(live: Live, old: Foreign, settings: dict[str, Any], running: OpenPlugin) -> None:
    new, conduct = type(old)(**settings), running.conduct
    if all(settings[name] == getattr(old, name) for name in old.ports):
        if conduct.unmet_frames <= conduct.declared_frames:  # A new one would do the same again.
            running.tell()
            return
        new.learned_latencies[running.rate_hz] = conduct.unmet_frames
    live.replace(live.graph.replaced(old, new))
    running.is_told = True
    log.info("restarted %s; the delay is now %d frames", old.reference, live.latency_frames)
