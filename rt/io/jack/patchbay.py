"""The connections of our JACK ports, remembered so that they can be made again."""

import time
from collections.abc import Iterable

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import log
from sordino.rt.io.jack.client import JackClient, Link, client_of

# A client or server that leaves first undoes its connections. Only what follows tells that from a user's unplugging.
GRACE_S = 1.0


class Patchbay:
    """A new server gets every connection back. A client that returns gets those that we made. Unplugged stays so."""

    def __init__(self) -> None:
        self._own: set[Link] = set()
        self._seen_s: dict[Link, float] = {}
        self._awaited: set[Link] = set()
        self._absent_devices: set[str] = set()

    def make(self, client: JackClient, links: Iterable[Link]) -> None:
        for link in links:
            if not client.connect(link):
                raise SordinoError(f"JACK cannot connect {link.peer} and {link.port}; check that both are running")
            self._own.add(link)
            self._seen_s[link] = time.monotonic()

    def note(self, client: JackClient) -> set[Link]:
        """Remember the present connections, and return them."""
        present = client.links()
        self._seen_s |= dict.fromkeys(present, time.monotonic())
        return present

    def restore(self, client: JackClient) -> None:
        """Give a new client the connections of the last: each at once, or when its other end appears."""
        self._seen_s = dict.fromkeys(self._seen_s, time.monotonic())
        self._awaited = set(self._seen_s)
        self.tend(client)

    def tend(self, client: JackClient) -> None:
        made = {link for link in self._awaited if client.has_port(link.peer) and client.connect(link)}
        self._awaited -= made
        self._seen_s |= dict.fromkeys(made, time.monotonic())
        missing = self._seen_s.keys() - self.note(client)
        self._awaited |= {link for link in missing & self._own if not client.has_port(link.peer)}
        overdue = {link for link in missing if time.monotonic() - self._seen_s[link] > GRACE_S}
        for link in overdue - self._awaited:
            del self._seen_s[link]
        self._tell_of_devices(overdue)

    def _tell_of_devices(self, overdue: set[Link]) -> None:
        awaited = self._awaited & self._own
        left = {client_of(link.peer) for link in awaited & overdue} - self._absent_devices
        returned = self._absent_devices - {client_of(link.peer) for link in awaited}
        for name in sorted(left):
            log.warning("the JACK client %r has left; it will be connected again if it returns", name)
        for name in sorted(returned):
            log.warning("the JACK client %r is back, and connected again", name)
        self._absent_devices = (self._absent_devices | left) - returned
