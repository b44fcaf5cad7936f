"""The thread that runs a virtual microphone's audio only while it is wanted, and on the right microphone."""

import time

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.poller import Gate
from sordino.rt.base.remarks import log
from sordino.rt.engine.controller import PATIENCE_S
from sordino.rt.io.midi.ports import RtMidiPort
from sordino.rt.io.pulse.virtual_mic import VirtualMic
from sordino.rt.live.device_runner import DeviceRunner
from sordino.rt.live.recording import Take
from sordino.rt.live.recovery import RETRY_S, Recovery

LOOK_S = 0.5  # While the audio runs. All but a stall comes as news, at once.
REOPENING_LOOK = 2  # A stalled stream gets one new start, in case the stream is at fault and not the microphone.


class SleepingRecovery(Recovery):
    """Each round brings the audio in line with what the server has now. While it sleeps, `gate` is closed."""

    def __init__(self, mic: VirtualMic, runner: DeviceRunner, take: Take, ports: list[RtMidiPort], gate: Gate) -> None:
        self._mic, self._gate = mic, gate
        self._is_running, self._microphone, self._stalled_looks = True, mic.microphone, 0
        super().__init__(mic, runner, take, ports)

    @property
    def is_waiting(self) -> bool:
        return self._is_away or self._stalled_looks * LOOK_S >= PATIENCE_S

    def stop(self) -> None:
        self._poller.stop(self._mic.interrupt)

    def _run(self) -> None:
        try:
            while self._poller.pause(0):
                started_s = time.monotonic()
                has_news = self._mic.await_news(self._patience_s())
                if self.is_waiting or not self._is_running:
                    self._take.forfeit(time.monotonic() - started_s)
                if self._poller.pause(0):
                    self._tend(may_have_stalled=not has_news)
                self._gate.set(is_open=not self._mic.is_asleep or self._take.is_complete)
        except Exception as error:
            self.failure = error
        finally:
            self._gate.set(is_open=True)

    def _patience_s(self) -> float | None:
        if self._is_running:
            return LOOK_S if self._mic.is_wanted else 0
        if self._mic.should_retry:
            return RETRY_S
        return self._take.remaining_s or None

    def _tend(self, *, may_have_stalled: bool) -> None:
        mic = self._mic
        try:
            mic.catch_up()
            if self._is_running and (not mic.is_wanted or not mic.is_on_course):
                self._leave()
            if self._is_running and may_have_stalled:
                self._watch_for_stall()
            if mic.is_wanted and not self._is_running:
                self._gate.set(is_open=True)
                self._is_running = True
                self._runner.resume(mic)
        except SordinoError as error:
            self._leave()
            if not self._is_away:
                self.outages += 1
                for port in self._ports:
                    port.close()
                log.warning("%s; waiting to connect again", error)
            self._is_away = True
            return
        if self._is_away or mic.microphone != self._microphone:
            log.warning("the real microphone is now %s", mic.microphone)
        self._is_away, self._microphone = False, mic.microphone
        self._reopen_ports()
        self._watch_midi()
        for recorder in self._take.recorders:
            recorder.tell_of_delay()

    def _leave(self) -> None:
        if self._is_running:
            self._runner.rest(self._mic)
            self._is_running, self._stalled_looks = False, 0

    def _watch_for_stall(self) -> None:
        callbacks, was_waiting = self._runner.controller.engine.counters.callbacks, self.is_waiting
        self._stalled_looks = self._stalled_looks + 1 if callbacks == self._callbacks else 0
        self._callbacks = callbacks
        if self._stalled_looks == REOPENING_LOOK:
            self._runner.leave(self._mic)
            self._runner.resume(self._mic)
        if self.is_waiting != was_waiting:
            self.outages += self.is_waiting
            log.warning("%s %s", self._mic.microphone, "runs again" if was_waiting else "has stalled; waiting for it")
