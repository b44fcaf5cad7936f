"""What the user is told, and what is kept, when a plugin that is not built in crashes a run on a POSIX system.

No Python can run in the handler of a fault. So `faulthandler` writes to a pipe and hands the signal on to `pause`,
which parks the faulty thread, while another that waits on the pipe winds the run up.
"""

import _thread
import contextlib
import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sordino.kernels.jit.audit import CALL_BY_ADDRESS
from sordino.kernels.jit.primitives import call
from sordino.rt.base.atomic import PIPE, abandon_all
from sordino.rt.base.system import c_library
from sordino.rt.compiled.native import load_functions
from sordino.rt.engine.hosted.open_plugins import OPEN_PLUGINS
from sordino.rt.graphs.chain import Chain
from sordino.rt.plugins import NAMES
from sordino.rt.ui.messages import tell

if TYPE_CHECKING:
    from sordino.rt.live.live import Live

PATIENCE_S = 20  # The crash may have taken a lock with it, or the GIL.
UNWINDING_S = 6
LOOKS, LOOK_S = 10, 0.005
SHOW_CURSOR = "\x1b[?25h"


def await_fault(read: int, alarm: int, pipe: int, buffer: int) -> None:
    """Compiled, so that the alarm is set even if this thread never gets the GIL back."""
    while call(read, pipe, buffer, 1) < 0:  # A signal has interrupted it.
        pass
    call(alarm, PATIENCE_S)


@contextmanager
def crash_guard(suspects: Sequence[str], wind_up: Callable[[str], bool]) -> Iterator[None]:
    """On a crash, call `wind_up` with the cause, remove all unfinished files, and end the process with status 1.

    `wind_up` returns whether it has asked the main thread to leave the `with` block, which is then waited for.
    """
    libc = c_library()
    faults = [signal.Signals[f"SIG{name}"] for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT")]
    read, alarm, pause = (ctypes.cast(each, ctypes.c_void_p) for each in (libc.read, libc.alarm, libc.pause))
    wait = load_functions(await_fault, allowed=[CALL_BY_ADDRESS]).functions["await_fault"]
    (reading_end, writing_end), first_byte, has_left = os.pipe(), ctypes.create_string_buffer(1), threading.Event()

    def watch() -> None:
        wait(read.value, alarm.value, reading_end, ctypes.addressof(first_byte))
        if first_byte.value:
            try:
                if wind_up(_cause(suspects)):
                    has_left.wait(UNWINDING_S)
            finally:
                abandon_all()
                os._exit(1)
        libc.alarm(0)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    faulthandler.disable()
    for fault in faults:
        libc.signal(fault, pause)
    faulthandler.enable(writing_end, all_threads=False)
    try:
        yield
    finally:
        has_left.set()
        os.write(writing_end, b"\0")
        watcher.join()  # After a crash, this is as far as the main thread gets.
        faulthandler.disable()
        for fault in faults:
            signal.signal(fault, signal.SIG_DFL)
        os.close(reading_end)
        os.close(writing_end)


def _cause(suspects: Sequence[str]) -> str:
    running = OPEN_PLUGINS.copy()
    for _ in range(LOOKS):  # Those on other threads come out again.
        running = {plugin for plugin in running if plugin.status.is_running}
        time.sleep(LOOK_S)
    names = " or ".join(sorted({plugin.reference for plugin in running} or set(suspects)))
    return f"the plugin {names} has crashed" if running else f"the run has crashed, probably in the plugin {names}"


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
            stack.enter_context(crash_guard(suspects, wind_up))
        yield lambda live, target: begun.append((live, target))
