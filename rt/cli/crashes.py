"""What the user is told, and what is kept, when a plugin that is not built in crashes a run."""

import _thread
import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sordino.rt.base.atomic import PIPE
from sordino.rt.graphs.chain import Chain
from sordino.rt.plugins import NAMES
from sordino.rt.ui.messages import tell

if TYPE_CHECKING:
    from sordino.rt.live.live import Live

SHOW_CURSOR = "\x1b[?25h"


@contextlib.contextmanager
def guarding(chain: Chain) -> Iterator[Callable[["Live", Path | None], None]]:
    """Yield a function that takes a live run which has begun, and the file that it records to."""
    begun: list[tuple[Live, Path | None]] = []

    def wind_up(cause: str) -> bool:
        if any(plugin.source_file for plugin in chain):
            cause += " (`sordino validate` finds an index that is out of bounds)"
        if not begun:
            tell(f"{cause}; no unfinished file is kept")
            print(SHOW_CURSOR * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)  # A progress bar hides it.
            return False
        live, target = begun[0]
        tell(cause if target in (None, PIPE) else f"{cause}; the recording up to there is in {target}")
        _thread.interrupt_main()  # So that the view gives the terminal back.
        live.close()
        return True

    with contextlib.ExitStack() as stack:
        suspects = [plugin.reference for plugin in chain if plugin.reference not in NAMES]
        if suspects and sys.platform != "win32":
            from sordino.rt.foreign.crash import crash_guard

            stack.enter_context(crash_guard(suspects, wind_up))
        yield lambda live, target: begun.append((live, target))
