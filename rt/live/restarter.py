"""Live, a plugin whose latency has grown, or that asks for a restart, fades to a new one with its present settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.poller import Poller
from sordino.rt.base.remarks import log
from sordino.rt.engine.hosted.open_plugins import OpenPlugin, open_plugins, tending

if TYPE_CHECKING:
    from sordino.rt.foreign.base import Foreign
    from sordino.rt.live.live import Live

POLL_S = 0.03


@contextmanager
def restarting(live: "Live") -> Iterator[None]:
    poller: Poller = Poller(lambda: _tend(live, poller))
    with tending(lambda: open_plugins(live).values()), poller:
        yield


def _tend(live: "Live", poller: Poller) -> None:
    seen: dict[OpenPlugin, dict[str, Any]] = {}
    while poller.pause(POLL_S):
        earlier, seen = seen, {}
        for name, running in open_plugins(live).items():
            if not running.needs_restart:
                continue
            with live.changing:
                if open_plugins(live).get(name) is not running:  # Another thread has replaced it.
                    continue
                try:
                    settings = seen[running] = live.settings_of(name)
                    if settings == earlier.get(running):  # Or a knob is still moving.
                        _restart(live, name, settings, running)
                except SordinoError as error:
                    log.warning("%s", error)
                    running.tell()


def _restart(live: "Live", name: str, settings: dict[str, Any], running: OpenPlugin) -> None:
    old = cast("Foreign", live.graph.steps[name].plugin)
    new, status = type(old)(**settings), running.status
    compared = old.parameters if status.wants_restart else old.ports  # A wish for a restart may stem from the state.
    if all(settings[key] == getattr(old, key) for key in compared):
        if status.unmet_frames <= status.declared_frames:  # A new one would do the same again.
            running.tell()
            return
        new.learned_latencies[running.rate_hz] = status.unmet_frames
    with tending(lambda: [running]):  # It is no longer in the graph while it fades out.
        live.replace(live.graph.replaced(old, new))
        running.is_told = True
    log.info("restarted %s; the delay is now %d frames", old.reference, live.latency_frames)
