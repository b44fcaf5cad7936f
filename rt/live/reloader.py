"""Plugins that are replaced while the audio runs: when their file is saved, or when they need a restart."""

import contextlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.poller import Poller
from sordino.rt.base.remarks import log
from sordino.rt.contract.plugin import Plugin
from sordino.rt.contract.plugin_file import plugin_in_source, read_source
from sordino.rt.engine.hosted.open_plugins import OPEN_PLUGINS, OpenPlugin, open_plugins, tending
from sordino.rt.engine.node import load_plugin
from sordino.rt.graphs.graph import Graph

if TYPE_CHECKING:
    from sordino.rt.foreign.base import Foreign
    from sordino.rt.live.live import Live

POLL_S = 0.03
IDLE_POLL_S = 0.5  # While no foreign plugin is open.


def plugin_files(graph: Graph) -> dict[Path, bytes]:
    """Return the files that define plugins of `graph`, each with the text that is running."""
    plugins = (step.plugin for step in graph.steps.values())
    return {plugin.source_file: plugin.source_text for plugin in plugins if plugin.source_file}


class Reloader(Poller):
    """Watches the plugin files of a running `Live` for the length of a `with` block, and logs what becomes of them.

    It compares texts by path, not times or inodes, so it does not matter how an editor saves.
    """

    def __init__(self, live: "Live") -> None:
        super().__init__(self._run, live.gate)
        self._live = live
        self._tried: dict[Path, bytes] = {}
        self._seen: dict[Path, bytes] = {}

    def _run(self) -> None:
        while self.pause(POLL_S):
            for path, running in plugin_files(self._live.graph).items():
                try:
                    source = read_source(path)
                except SordinoError:  # Some editors take the file away for a moment.
                    continue
                is_settled, self._seen[path] = source == self._seen.get(path), source  # Or it is still being written.
                if is_settled and source != self._tried.setdefault(path, running):
                    self._tried[path] = source
                    self._try(path, source)

    def _try(self, path: Path, source: bytes) -> None:
        started_s = time.monotonic()
        try:
            cls = plugin_in_source(path, source)
            load_plugin(type(cls()))  # First, since parameters may be moved while it compiles.
            if not self.pause(0):
                return
            with self._live.changing:
                graph = self._live.graph
                for name, step in graph.steps.items():
                    if step.plugin.source_file == path:
                        state = self._live.state_of(Plugin, name)
                        graph = graph.replaced(step.plugin, cls(**_kept_settings(step.plugin, state, cls)))
                self._live.replace(graph)
        except Exception as error:  # Whatever a draft does wrong, the watch goes on.
            log.warning("%s; the last version plays on", error)
        else:
            log.info("reloaded %s in %.1f s", path.name, time.monotonic() - started_s)


def _kept_settings(old: Plugin, state: Plugin, cls: type[Plugin]) -> dict[str, Any]:
    """Return the values that were set, if the new version takes them. The others follow its defaults."""
    defaults, kept = type(old)().settings, {}
    for name, value in old.settings_in(state).items():
        if name in cls.parameters and value != defaults[name]:
            with contextlib.suppress(UsageError):
                cls(**{name: value})
                kept[name] = value
    return kept


@contextmanager
def restarting(live: "Live") -> Iterator[None]:
    """A plugin whose latency has grown, or that asks for a restart, fades to a new one with its present settings."""
    poller: Poller = Poller(lambda: _tend(live, poller), live.gate)
    with tending(lambda: open_plugins(live).values()), poller:
        yield


def _tend(live: "Live", poller: Poller) -> None:
    seen: dict[OpenPlugin, dict[str, Any]] = {}
    while poller.pause(POLL_S if OPEN_PLUGINS else IDLE_POLL_S):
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
