"""Plugin files that are loaded again when they are saved, while the audio runs."""

import contextlib
import time
from pathlib import Path
from typing import Any

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.poller import Poller
from sordino.rt.base.remarks import log
from sordino.rt.contract.plugin import Plugin
from sordino.rt.contract.plugin_file import plugin_in_source, read_source
from sordino.rt.engine.node import load_plugin
from sordino.rt.graphs.graph import Graph
from sordino.rt.live.live import Live

POLL_S = 0.03


def plugin_files(graph: Graph) -> dict[Path, bytes]:
    """Return the files that define plugins of `graph`, each with the text that is running."""
    plugins = (step.plugin for step in graph.steps.values())
    return {plugin.source_file: plugin.source_text for plugin in plugins if plugin.source_file}


class Reloader(Poller):
    """Watches the plugin files of a running `Live` for the length of a `with` block, and logs what becomes of them.

    It compares texts by path, not times or inodes, so it does not matter how an editor saves.
    """

    def __init__(self, live: Live) -> None:
        super().__init__(self._run)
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
