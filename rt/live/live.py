"""A graph on a sound device."""

import atexit
import contextlib
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from sordino.rt.base.atomic import refuse_overwriting
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.poller import Gate
from sordino.rt.base.remarks import remark
from sordino.rt.engine.controller import PATIENCE_S, Controller, Statistics, paths_behind
from sordino.rt.engine.running_graph import RunningGraph
from sordino.rt.graphs.graph import Graph
from sordino.rt.graphs.mapping import WHOLE_BYPASS, WHOLE_MUTE, WHOLE_RUN
from sordino.rt.io import audio_thread
from sordino.rt.io.device import Request, SharedMicrophone, check_block
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.io.midi.outbox import OUTBOX
from sordino.rt.live.device_runner import DeviceRunner, LiveWiring
from sordino.rt.live.recording import FileName, Take, record_paths
from sordino.rt.live.reloader import restarting
from sordino.rt.live.tap import Tap

SHORTEST_POLL_S, LONGEST_POLL_S = 0.005, 0.25
CLOSING_S = 2 * PATIENCE_S  # Longer than a back end waits for its own driver.
_running: set["Live"] = set()


class Live(RunningGraph):
    """Runs a graph on a device for the length of a `with` block.

    `input` and `output` name devices, or a part of their names. The sound is played only with `monitor` or an `output`.
    With `virtual_mic`, other programs get it from a microphone named Sordino, on PipeWire or PulseAudio. It sleeps
    while none listens, unless it records, has MIDI, or is told to `stay_awake`.
    `record` names a file for the first output, or a file or None for each, with the delay removed. `seconds` is when
    `wait` returns and recording ends. `output_names`, one for each output, name JACK's ports after the first, `out`.
    `midi_in` is a part of a MIDI port's name, "jack" for our unpatched JACK port, or "virtual" for a port of our own.
    `midi_out` names a port likewise, for the MIDI that the graph sends, and `record_midi` a file for its notes.
    A side input hears JACK's ports `side_1`..., or with `virtual_mic` what the default output plays.
    With `mute`, it is silent from its first sample.

    Trouble that the run survives, such as a JACK server that stops or a full disk, is logged as a warning.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        input: str | None = None,
        output: str | None = None,
        monitor: bool = False,
        virtual_mic: bool = False,
        stay_awake: bool = False,
        backend: str | None = None,
        connect: bool = True,
        channels: int = 1,
        rate_hz: int | None = None,
        block_frames: int | None = None,
        record: FileName | Sequence[FileName | None] | None = None,
        raw_subtype: str | None = None,
        seconds: float | None = None,
        midi_in: str | None = None,
        midi_out: str | None = None,
        record_midi: FileName | None = None,
        output_names: Sequence[str] | None = None,
        mute: bool = False,
    ) -> None:
        if seconds is not None and not 0 < seconds < 1e9:
            raise UsageError(f"seconds must be more than 0 and under 1e9, not {seconds:g}")
        if block_frames is not None:
            check_block(block_frames)
        if not connect and (input or output or monitor):
            raise UsageError("unpatched ports have no input or output device: ask for one or the other")
        outputs = len(graph.outputs)
        if output_names is not None and len(output_names) != outputs:
            raise UsageError(f"the graph has {outputs} output(s), but {len(output_names)} are named")
        self.request = Request(
            input,
            output,
            monitor,
            connect,
            channels,
            rate_hz,
            block_frames,
            outputs=outputs,
            output_names=None if output_names is None else tuple(output_names),
            midi_in=midi_in,
            midi_out=midi_out,
            virtual_mic=virtual_mic,
            may_sleep=not (stay_awake or record or record_midi or midi_in or midi_out),
            has_side=graph.hears_side,
            follows_transport=any(getattr(step.plugin, "follows_transport", False) for step in graph.steps.values()),
        )
        self.midi_source: str | None = None  # The full name of the port that `midi_in` found.
        self.midi_destination: str | None = None
        self.virtual_mic: SharedMicrophone | None = None  # The device, if it is one.
        self.gate = Gate()  # Closed while the run sleeps. Whatever polls it should wait there.
        self.midi_path = None if record_midi is None else Path(record_midi)
        super().__init__(graph)
        self._backend, self._seconds = backend, seconds
        self._paths, self._raw_subtype = record_paths(record, outputs), raw_subtype
        for path in filter(None, [*self._paths, self.midi_path]):
            refuse_overwriting(path, graph.files)
        self._wiring = LiveWiring(self._paths, mute)

    def __enter__(self) -> Self:
        from sordino.rt.io.backends import open_device  # Late, so that work on files never loads a driver's bindings.
        from sordino.rt.io.pulse.virtual_mic import VirtualMic
        from sordino.rt.live.midi_routes import MidiRoutes
        from sordino.rt.live.recovery import Recovery
        from sordino.rt.live.sleep import SleepingRecovery

        if self in _running:
            raise UsageError("this Live is already running")
        with contextlib.ExitStack() as stack:
            after_audio = stack.enter_context(contextlib.ExitStack())
            self.device = open_device(self._backend, self.request)
            stack.callback(self.device.close)
            self.virtual_mic = self.device if isinstance(self.device, SharedMicrophone) else None
            self._has_muted_source = False
            self._runner = DeviceRunner(self.graph, self._wiring, self.device, self.request.channels, self.changing)
            after_audio.callback(self._runner.close)
            self._midi = stack.enter_context(MidiRoutes(self.device, self._runner))
            self.midi_source = self._midi.listen(self.request.midi_in)
            self.midi_destination = self._midi.send(self.request.midi_out, self.midi_path)
            self._take = Take(self._wiring.steady_taps, self._seconds)
            stack.callback(self._take.discard)
            self._take.record(self._paths, self._raw_subtype)
            stack.enter_context(restarting(self))
            self._runner.start()
            self._recovery = (
                SleepingRecovery(self.device, self._runner, self._take, self._midi.ports, self.gate)
                if isinstance(self.device, VirtualMic)
                else Recovery(self.device, self._runner, self._take, self._midi.ports)
            )
            stack.callback(self._recovery.stop)
            self._resources = stack.pop_all()
        _running.add(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the audio and finish the recording, however the run ended. Raise if either has failed."""
        if self not in _running:
            return
        _running.remove(self)
        try:
            with contextlib.ExitStack() as stack:
                stack.callback(self._midi.finish)
                self._take.finish()
        finally:
            # A stalled server answers nothing. The thread then stays behind, and keeps the engine alive for it.
            closing = threading.Thread(target=self._resources.close, daemon=True)
            closing.start()
            closing.join(CLOSING_S)
        if lost_events := self.statistics.lost_events:
            remark(f"{lost_events} MIDI events came too fast, and were dropped")
        if self._recovery.failure:
            raise self._recovery.failure
        self.verify(has_ended=True)

    @property
    def controller(self) -> Controller:
        """A change of rate brings a new one, with new taps and plugin states."""
        return self._runner.controller

    @property
    def inbox(self) -> Inbox:
        """Where another thread posts MIDI."""
        return self._runner.inbox

    @property
    def rate_hz(self) -> int:
        return round(self.controller.engine.rate_hz)

    @property
    def statistics(self) -> Statistics:
        return self._runner.statistics

    @property
    def is_realtime(self) -> bool:
        """Whether the audio thread has real-time priority now. Only Linux tells."""
        return self in _running and audio_thread.is_realtime(self.device.audio_thread)

    @property
    def is_memory_locked(self) -> bool:
        """Whether all the data that the audio thread touches is locked in RAM."""
        return self in _running and self._runner.memory.is_complete

    @property
    def outages(self) -> int:
        """How many times the server has stopped, stalled or changed its rate."""
        return self._recovery.outages

    @property
    def is_waiting(self) -> bool:
        """Whether the audio has stopped until the device is back."""
        return self in _running and self._recovery.is_waiting

    @property
    def is_recording(self) -> bool:
        return self in _running and any(recorder.is_running for recorder in self._take.recorders)

    @property
    def input_tap(self) -> Tap:
        return self.state_of(Tap, "_input")

    @property
    def output_tap(self) -> Tap:
        return self.state_of(Tap, "_output")

    @property
    def output_taps(self) -> list[Tap]:
        """One for each of the graph's outputs, holding a second or more."""
        return [self.state_of(Tap, name) for name in self._wiring.output_taps]

    @property
    def bypass(self) -> bool:
        """Whether the input is heard in place of the graph's first output, as late as that would be.

        Meanwhile no notes are sent.
        """
        return self in _running and self.get(WHOLE_BYPASS)

    @bypass.setter
    def bypass(self, is_bypassed: bool) -> None:
        self.set(WHOLE_BYPASS, bool(is_bypassed))

    @property
    def mute(self) -> bool:
        """Whether every output is silent, for recordings too, and no notes are sent. It wins over `bypass`."""
        return self in _running and self.get(WHOLE_MUTE)

    @mute.setter
    def mute(self, is_muted: bool) -> None:
        self.set(WHOLE_MUTE, bool(is_muted))

    def get(self, parameter: str) -> Any:
        if parameter == WHOLE_MUTE and self.virtual_mic and self.virtual_mic.is_muted:
            return True
        return self._get_in_engine(parameter)

    def set(self, parameter: str, value: float) -> None:
        """Glide a parameter to `value`. The names `bypass` and `mute` alone are the whole run's. [thread-safe]"""
        with self.changing:
            self.set_in_engine(parameter, value)
            if parameter == WHOLE_MUTE and self.virtual_mic:  # The desktop shows this one, and it outlives us.
                is_muted, self._has_muted_source = self._get_in_engine(WHOLE_MUTE), False
                try:
                    self.virtual_mic.set_muted(is_muted)
                    self._has_muted_source = is_muted
                except SordinoError:
                    if not is_muted:  # The engine's mute is enough for silence, but its end is not for sound.
                        raise

    def set_in_engine(self, parameter: str, value: float) -> None:
        """Like `set`, but leave the sound server's own mute of a virtual microphone as it is."""
        with self.changing:
            for path in paths_behind(parameter, self.controller.plan.graph):
                super().set(path, value)
            if parameter in WHOLE_RUN:
                super().set(f"{OUTBOX}.closed", any(map(self._get_in_engine, WHOLE_RUN)))

    def _get_in_engine(self, parameter: str) -> Any:
        return super().get(paths_behind(parameter, self.controller.plan.graph)[0])

    def _follow_desktop(self) -> None:
        """Whoever unmutes the source in the desktop's mixer expects to be heard."""
        if self._has_muted_source and self.virtual_mic:
            with self.changing:
                if self._has_muted_source and not self.virtual_mic.is_muted:
                    with contextlib.suppress(SordinoError):  # The sound matters more than what a watcher has to say.
                        self.change({WHOLE_MUTE: False})

    def _fade_to(self, graph: Graph) -> None:
        if graph.hears_side and not self.request.has_side:
            raise UsageError("this run does not hear the loudspeakers; start it again with echo")
        self._runner.replace(graph)

    def wait(self, timeout_s: float | None = None) -> bool:
        """Return True when `seconds` are up, or False after `timeout_s`. Raise if the run cannot go on."""
        deadline_s = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
        while True:
            self._recovery.check()
            for recorder in self._take.recorders:  # Such as to a pipe whose reader has left.
                recorder.check()
            self.verify()
            self._follow_desktop()
            if self._take.is_complete:
                return True
            if (remaining_s := deadline_s - time.monotonic()) <= 0:
                return False
            if self.gate.is_open:
                time.sleep(min(remaining_s, max(self._take.remaining_s, SHORTEST_POLL_S), LONGEST_POLL_S))
            else:
                self.gate.wait(timeout_s=None if timeout_s is None else min(remaining_s, threading.TIMEOUT_MAX))


@atexit.register
def _close_all() -> None:
    """A callback that outlives its engine crashes the process."""
    for live in list(_running):
        live.close()
