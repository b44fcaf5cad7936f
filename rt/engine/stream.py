"""An engine that Python drives, block by block."""

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.rt.base.errors import UsageError
from sordino.rt.base.samples import from_pcm, is_pcm, pcm_like
from sordino.rt.contract.events import LOG_EVENTS
from sordino.rt.engine.array_call import FLOAT32, array_function
from sordino.rt.engine.controller import Controller
from sordino.rt.engine.hosted.open_plugins import Check, allow_waiting, rerun_if_late
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.engine.running_graph import RunningGraph
from sordino.rt.graphs.graph import Graph

Audio = NDArray[np.float32]


class Stream(RunningGraph):
    """A graph with running state. Use it from one thread at a time; `process` releases the GIL.

    Blocks are floats or 16-bit PCM, shaped (frames, channels), or (frames,) for mono, or bytes of such PCM.
    Their sizes do not change the result.
    """

    def __init__(self, graph: Graph, rate_hz: float, channels: int = 1) -> None:
        super().__init__(graph)
        self.rate_hz, self.channels = rate_hz, channels
        self._start(Controller(graph, rate_hz, channels, is_live=False))

    def _start(self, controller: Controller) -> None:
        self._events_received = 0
        self._unreceived: list[tuple[int, bytes]] = []  # From before a `replace`.
        self._controller = controller
        allow_waiting(self)
        self._process = self._run_engine = array_function(self.controller.engine)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stream holds running state and cannot be pickled; send its chain, and open that")

    @property
    def controller(self) -> Controller:
        return self._controller

    def process(self, block: ArrayLike, *, side: ArrayLike | None = None) -> Any:
        """Return as many frames as `block` has: floats in a new float32 array, and PCM in the form that it came in.

        `side` is as much of the side input, which is silent without it.
        """
        if side is not None:
            return self._process_with_side(block, side)
        output: Audio | None = self._process(block)
        if output is None:
            if is_pcm(block):
                return pcm_like(block, self.process(from_pcm(block, self.channels)))
            output = self._process(as_float32(block))
        if output is None:
            raise UsageError(f"expected audio shaped (frames, {self.channels}), not {np.shape(block)}")
        return output

    def _process_with_side(self, block: ArrayLike, side: ArrayLike) -> Any:
        main, samples = (as_float32(from_pcm(each, self.channels) if is_pcm(each) else each) for each in (block, side))
        engine = self.controller.engine
        if samples.size != main.size or samples.shape[:1] != main.shape[:1]:
            raise UsageError(f"side must be shaped like the block, {main.shape}, not {samples.shape}")
        if not self.graph.hears_side:
            raise UsageError("nothing in the chain hears a side input; add Echo(), or use Denoise(echo=True)")
        try:
            engine.side_stride = self.channels
            engine.sides[:] = samples.ctypes.data + SAMPLE_BYTES * np.arange(self.channels)
            return pcm_like(block, self.process(main)) if is_pcm(block) else self.process(main)
        finally:
            engine.sides[:] = 0

    def aligned(self, blocks: Iterable[ArrayLike], side: Callable[[int], ArrayLike] | None = None) -> Iterator[Audio]:
        """Process `blocks` to their end and remove the delay: in all, as many frames come out as went in.

        `side` returns so many more frames of the side input.
        """
        self._require(side)
        frames_to_drop, frame_shape = self.latency_frames, None
        for block in map(as_float32, blocks):
            output, frame_shape = self.process(block, side=side(len(block)) if side else None), np.shape(block)[1:]
            self.verify()
            yield output[frames_to_drop:]
            frames_to_drop = max(frames_to_drop - len(output), 0)
        if frame_shape is not None:
            yield self.process(np.zeros((self.latency_frames, *frame_shape), FLOAT32))[frames_to_drop:]
        self.verify(has_ended=True)

    def render(self, audio: ArrayLike, *, side: ArrayLike | None = None) -> Audio:
        """Process `audio` to its end and remove the delay."""
        self._require(side)
        delay_frames = self.latency_frames
        output: Audio = self.process(as_float32(audio), side=side)
        tail = self.process(np.zeros((delay_frames, *np.shape(audio)[1:]), FLOAT32))
        self.verify(has_ended=True)
        # The delay is removed in place, which NumPy does without a second array only in one dimension.
        samples, kept = output.reshape(-1), max(output.size - tail.size, 0)
        samples[:kept] = samples[tail.size :]
        samples[kept:] = tail.reshape(-1)[max(tail.size - output.size, 0) :]
        return output

    def _require(self, side: object) -> None:
        if side is None and self.graph.hears_side:
            raise UsageError("the chain needs a second input; pass what the loudspeakers played as `side`")

    def reset(self) -> None:
        """Forget all audio, events and counts, as for a new caller. Parameters and mappings stay as they were set."""
        with self.changing:
            self._start(self.controller.afresh())

    def _fade_to(self, graph: Graph) -> None:
        controller = self.controller
        self._unreceived = self._take_events()
        controller.begin(controller.fade_for(graph))
        allow_waiting(self)
        if controller.engine.counters.frames:
            self._process = functools.partial(Stream._process_fading, weakref.proxy(self))
        else:  # There is nothing to fade from.
            controller.switch_to(controller.plan)
        self._events_received = controller.plan.event_output.events.written

    def send(self, frame: int, message: bytes) -> None:
        """Queue a MIDI message of up to three bytes, `frame` frames into the coming audio. Send in time order."""
        engine = self.controller.engine
        log, due_frame = engine.events, engine.counters.frames + frame
        if not 1 <= len(message) <= 3:
            raise UsageError(f"a MIDI message has 1 to 3 bytes, not {len(message)}")
        if frame < 0 or due_frame < log.frames[(log.written - 1) % LOG_EVENTS]:
            raise UsageError(f"send events in time order: frame {frame} has passed")
        index = log.written % LOG_EVENTS
        if log.written >= LOG_EVENTS and log.frames[index] >= engine.counters.frames - self.latency_frames:
            raise UsageError(f"at most {LOG_EVENTS} events can wait; process some audio first")
        log.frames[index], log.messages[index] = due_frame, int.from_bytes(message, "little")
        log.written += 1

    def receive(self) -> list[tuple[int, bytes]]:
        """Return the graph's output events since the last call, as (frame of the output stream, three bytes)."""
        waiting = self.controller.plan.event_output.events.written - self._events_received
        events = self._take_events()
        if waiting > LOG_EVENTS:
            raise UsageError(f"events were lost: receive them before {LOG_EVENTS} have gathered")
        return events

    def _process_fading(self, block: ArrayLike) -> Audio | None:
        """Stands in for `_run_engine` until the old plugins are freed, so that `process` need not look."""
        output: Audio | None = self._run_engine(block)
        if self.controller.settle():
            self._process = self._run_engine
        return output

    def _take_events(self) -> list[tuple[int, bytes]]:
        _, log, latency_frames, _ = self.controller.plan.event_output
        first, self._events_received = max(self._events_received, log.written - LOG_EVENTS), log.written
        indices = np.arange(first, log.written) % LOG_EVENTS
        frames = log.frames[indices] + self.latency_frames - latency_frames
        messages = [(message & 0xFF_FFFF).to_bytes(3, "little") for message in log.messages[indices].tolist()]
        earlier, self._unreceived = self._unreceived, []
        return [*earlier, *zip(frames.tolist(), messages, strict=True)]


def render_array(graph: Graph, samples: NDArray[Any], rate_hz: float, side: ArrayLike | None = None) -> Audio:
    def run(check: Check) -> Audio:
        stream = graph.open(rate_hz, samples.shape[1] if samples.ndim > 1 else 1)
        with check(stream):
            return stream.render(samples, side=side)

    return rerun_if_late(run)


def as_float32(block: ArrayLike) -> Audio:
    samples = np.asarray(block)
    if samples.dtype.kind != "f":
        raise UsageError(f"expected floats with full scale at 1.0, not {samples.dtype}; divide by the full scale first")
    with np.errstate(over="ignore"):  # What overflows is no audio, and the engine counts it.
        return np.require(samples, FLOAT32, ["C", "ALIGNED"]).view(FLOAT32)
