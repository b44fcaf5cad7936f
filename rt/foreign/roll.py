"""The plugins that are open in this process, and the line that says when one has fallen out of step."""

import atexit
import functools
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sordino.kernels.jit import Floats
from sordino.rt.foreign.conduct import Conduct
from sordino.rt.foreign.main_thread import main_thread

log = logging.getLogger("sordino")
is_tended = threading.Event()  # Whoever sets this restarts plugins, and calls `tell` where that does not help.
_telling = threading.RLock()


class OpenPlugin:
    def __init__(self, reference: str, rate_hz: float, conduct: Conduct) -> None:
        self.reference, self.rate_hz, self.conduct = reference, rate_hz, conduct
        self.is_told = self._is_watched = False

    @contextmanager
    def listed(self) -> Iterator[None]:
        """It may be left in a finaliser, on any thread."""
        ROLL.add(self)
        try:
            yield
        finally:
            if self._is_watched:
                main_thread().submit(self._leave)
            else:
                ROLL.remove(self)

    def watch(self, learned_latencies: dict[float, int], controls: Floats) -> None:
        """A latency that comes while `controls` are as they are now goes into `learned_latencies`."""
        self._learned, self._controls, self._first_controls = learned_latencies, controls, controls.tobytes()
        self._is_watched = True
        main_thread().submit(functools.partial(main_thread().polls.add, self.look))

    @property
    def needs_restart(self) -> bool:
        return (self.conduct.is_out_of_step or self.conduct.wants_restart) and not self.is_told

    def tell(self) -> None:
        conduct = self.conduct
        with _telling:
            if not self.needs_restart:
                return
            self.is_told = True
            if conduct.wants_restart:
                log.warning("%s asks for a restart, as for a new latency; start it with these settings", self.reference)
            else:
                since_s = conduct.unmet_since_frame / self.rate_hz
                change = f"its latency went from {conduct.declared_frames} to {conduct.unmet_frames} frames"
                log.warning("%s is out of step from %.2f s on: %s", self.reference, since_s, change)

    def look(self) -> None:
        with _telling:
            if self.conduct.is_out_of_step and self._controls.tobytes() == self._first_controls:
                self._learned[self.rate_hz] = max(self._learned.get(self.rate_hz, 0), self.conduct.unmet_frames)
            if not is_tended.is_set():
                self.tell()

    def _leave(self) -> None:
        self.look()
        main_thread().polls.discard(self.look)
        ROLL.remove(self)


ROLL: set[OpenPlugin] = set()


@atexit.register
def look_at_all() -> None:
    """A file may be done before the next poll."""
    for plugin in ROLL.copy():
        plugin.look()
