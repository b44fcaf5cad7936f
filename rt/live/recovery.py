"""The thread that sees a live run through trouble, and tells the user of it."""

import contextlib
import time

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.poller import Poller
from sordino.rt.base.remarks import log
from sordino.rt.engine.controller import PATIENCE_S
from sordino.rt.io.device import Device, Server, Unpluggable
from sordino.rt.io.midi.ports import RtMidiPort
from sordino.rt.live.device_runner import DeviceRunner
from sordino.rt.live.recording import Take

POLL_S = 0.05
RETRY_S = 0.25
LAST_CALL_S = 0.5
QUIET_S = 5.0  # Losses that follow one another sooner than this are one flood.


class Recovery:
    """Needs the GIL, so a program that holds it delays the recovery. The audio never waits for this thread."""

    def __init__(self, device: Device, runner: DeviceRunner, take: Take, ports: list[RtMidiPort]) -> None:
        self._server = device if isinstance(device, Server) else None
        self._device, self._runner, self._take = device, runner, take
        self._ports = [port for port in ports if port.is_on_jack]  # Only such a port dies with the server.
        self._is_away = False
        self._callbacks = self._idle_polls = self._lost_events = 0
        self._flood_end_s = 0.0
        self.outages = 0
        self.failure: Exception | None = None
        self._poller = Poller(self._run)
        self._poller.start()

    @property
    def is_waiting(self) -> bool:
        return self._is_away or self._is_stalled

    @property
    def _is_stalled(self) -> bool:
        """Counts polls, not time, which also passes while this whole process is suspended."""
        return self._idle_polls * POLL_S >= PATIENCE_S

    def check(self) -> None:
        """Raise what ends the run, if anything has."""
        if self.failure:
            raise self.failure
        if self._is_stalled and not self._server:
            raise SordinoError("the audio device has stopped; check that it is still plugged in, and start again")

    def stop(self) -> None:
        self._poller.stop()
        if isinstance(self._device, Unpluggable) and (self._is_stalled or not self._calls_again()):
            self._device.abandon()

    def _calls_again(self) -> bool:
        """The device may have gone too lately for the polls to tell."""
        counters = self._runner.controller.engine.counters
        callbacks, deadline_s = counters.callbacks, time.monotonic() + LAST_CALL_S
        while counters.callbacks == callbacks and time.monotonic() < deadline_s:
            time.sleep(0.001)
        return counters.callbacks != callbacks

    def _run(self) -> None:
        try:
            while self._pause(POLL_S):
                if self._server and (trouble := self._server.tend()):
                    self._recover(self._server, trouble)
                self._reopen_ports()
                self._watch_callbacks()
                self._watch_midi()
                for recorder in self._take.recorders:
                    recorder.tell_of_delay()
        except Exception as error:
            self.failure = error

    def _reopen_ports(self) -> None:
        for port in self._ports:
            if not port.is_open and self._pause(RETRY_S):
                with contextlib.suppress(SordinoError):  # Its other end may come back later than the server.
                    port.open()

    def _pause(self, seconds: float) -> bool:
        """Return False if the run is over. Time without audio counts towards its length."""
        started_s = time.monotonic()
        goes_on = self._poller.pause(seconds)
        if self.is_waiting:
            self._take.forfeit(time.monotonic() - started_s)
        return goes_on

    def _recover(self, server: Server, trouble: str) -> None:
        self._is_away = True
        self.outages += 1
        self._runner.leave(server)
        for port in self._ports:
            port.close()
        log.warning("%s; waiting to connect again", trouble)
        old_rate_hz = server.rate_hz
        while self._pause(RETRY_S):
            if self._reconnect(server):
                self._is_away, self._idle_polls = False, 0
                change = "" if server.rate_hz == old_rate_hz else f", now at {server.rate_hz} Hz"
                if self._take.recorders and server.rate_hz != self._take.rate_hz:
                    change += f"; the recording goes on, converted to its {self._take.rate_hz} Hz"
                log.warning("connected to %s again%s", server.server_name, change)
                return

    def _reconnect(self, server: Server) -> bool:
        try:
            server.reopen()
        except SordinoError:
            return False
        if server.rate_hz != self._runner.controller.engine.rate_hz:
            try:
                self._runner.follow_rate()
            except SordinoError as error:
                raise SordinoError(f"the JACK server now runs at {server.rate_hz} Hz, where {error}") from error
            self._take.go_on_with(self._runner.wiring.steady_taps)
        try:
            self._runner.resume(server)
        except SordinoError:  # It may have died again.
            self._runner.leave(server)
            return False
        return True

    def _watch_callbacks(self) -> None:
        callbacks, was_stalled = self._runner.controller.engine.counters.callbacks, self._is_stalled
        self._idle_polls = self._idle_polls + 1 if callbacks == self._callbacks else 0
        self._callbacks = callbacks
        if self._server and self._is_stalled != was_stalled:
            news = "runs again" if was_stalled else "has stalled; waiting for it"
            log.warning("the %s server %s", self._server.server_name, news)
            self.outages += self._is_stalled
            if was_stalled:
                self._runner.take_up_plan()

    def _watch_midi(self) -> None:
        lost_events, now_s = self._runner.statistics.lost_events, time.monotonic()
        if lost_events > self._lost_events:
            if now_s > self._flood_end_s:
                log.warning(
                    "MIDI comes faster than it can be played: some is dropped, and the sounding notes are ended"
                )
            self._flood_end_s = now_s + QUIET_S
        self._lost_events = lost_events
