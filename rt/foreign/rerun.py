"""A file or an array is run again if a plugin reports, on the way, a longer latency than it began with."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from sordino.rt.base.atomic import is_special
from sordino.rt.engine.running_graph import RunningGraph
from sordino.rt.foreign.roll import open_plugins, tending
from sordino.rt.io.audiofile.formats import PIPE

T = TypeVar("T")
Check = Callable[[RunningGraph], AbstractContextManager[object]]


class _ReportedLate(Exception):
    """Abandons the output of a first run."""


def rerun_if_late(run: Callable[[Check], T], *files: Path) -> T:
    """Call `run` once or twice. It processes within `check(running)`, before its output is put in place.

    `files` are its source and target, if it has any.
    """
    if not any(path == PIPE or is_special(path) for path in files):
        try:
            return run(_abandoning_if_late)
        except _ReportedLate as late:
            logging.getLogger("sordino").info("%srunning again, since %s", f"{files[0]}: " if files else "", late)
    return run(nullcontext)


@contextmanager
def _abandoning_if_late(running: RunningGraph) -> Iterator[None]:
    plugins = open_plugins(running).values()
    with tending(lambda: plugins):
        yield
        if late := [plugin for plugin in plugins if plugin.learn()]:
            for plugin in plugins:
                plugin.is_told = True
            raise _ReportedLate(f"the latency of {late[0].reference} rose to {late[0].conduct.unmet_frames} frames")
    for plugin in plugins:
        plugin.tell()
