"""What a measurement found."""

import statistics
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sordino.kernels.jit import Doubles

SAFE_LOAD_PERCENT = 50  # The driver and other programs need the rest of the block's time.
BACKENDS = {  # In order of preference.
    "jack": "the running JACK server",
    "portaudio": "PortAudio",
    "dummy": "a private dummy JACK server, with no sound card",
    "simulated": "a simulated clock, with no sound card or JACK server",
}


class Spread(NamedTuple):
    median: float
    p99: float
    p99_9: float
    max: float

    @classmethod
    def of(cls, values: Doubles) -> "Spread":
        """Each figure is a value that occurred: of under a thousand, the 99.9th percentile is the largest."""
        return cls(*np.percentile(values, (50, 99, 99.9, 100), method="inverted_cdf").tolist())


@dataclass(frozen=True, eq=False)
class Callbacks:
    """The arrays have a value for each callback. A jitter is how far the time between two is from a block's."""

    seconds: float
    xruns: int
    durations_us: Doubles
    jitters_us: Doubles
    plugins_us: dict[str, Doubles]


@dataclass(frozen=True)
class Timing:
    """One block size under one load."""

    block_frames: int
    load: str
    deadline_us: float
    chain: Callbacks
    empty: Callbacks
    is_realtime: bool | None = None  # None where the back end does not tell.
    is_memory_locked: bool | None = None
    reported_latency_s: float | None = None
    upsets: int = 0  # Turns with an xrun or an unsafely long callback. One stall makes many xruns, but one upset.

    @property
    def load_percent(self) -> float:
        """The share of the deadline that the 99.9th percentile of the chain's callbacks takes."""
        return 100 * Spread.of(self.chain.durations_us).p99_9 / self.deadline_us


@dataclass(frozen=True)
class RoundTrip:
    route: str
    bursts: int
    lags_frames: list[int]  # Of the bursts that came back.
    reported_latency_s: float | None

    @property
    def frames(self) -> int | None:
        """The median, if most bursts came back."""
        return statistics.median_low(self.lags_frames) if 2 * len(self.lags_frames) > self.bursts else None

    @property
    def spread_frames(self) -> int | None:
        return None if self.frames is None else max(self.lags_frames) - min(self.lags_frames)


@dataclass(frozen=True, eq=False)
class LatencyReport:
    """`block_frames` is the size that the single figures are for: after a sweep, the recommended one."""

    backend: str
    rate_hz: int
    block_frames: int
    declared_frames: int
    measured_frames: int | None  # None if the input does not come out.
    round_trip: RoundTrip | None  # None if no loop was asked for.
    midi_to_click_ms: Doubles
    midi_reactions_frames: list[int]  # Empty if the chain does not answer MIDI.
    timings: list[Timing]
    is_sweep: bool
    advice: list[str]

    @property
    def block_timings(self) -> list[Timing]:
        """Those at `block_frames`, the idle one first."""
        return [timing for timing in self.timings if timing.block_frames == self.block_frames]

    @property
    def round_trip_frames(self) -> int | None:
        return self.round_trip.frames if self.round_trip else None

    @property
    def reported_device_frames(self) -> int | None:
        seconds = (self.round_trip or self.block_timings[0]).reported_latency_s
        return None if seconds is None else round(seconds * self.rate_hz)

    @property
    def total_ms(self) -> float | None:
        """The chain's delay, and the round trip if a loop was asked for. None if either could not be measured."""
        trip_frames = self.round_trip.frames if self.round_trip else 0
        if self.measured_frames is None or trip_frames is None:
            return None
        return 1000 * (self.measured_frames + trip_frames) / self.rate_hz

    @property
    def midi_to_sound_ms(self) -> Doubles:
        """Each live note's delay with each of the chain's reactions, or if it has none, with its delay for sound."""
        chain_frames = np.array(
            self.midi_reactions_frames or ([] if self.measured_frames is None else [self.measured_frames])
        )
        return np.ravel(self.midi_to_click_ms[:, None] + 1000 * chain_frames / self.rate_hz)

    @property
    def xruns(self) -> int:
        return sum(timing.chain.xruns for timing in self.block_timings)

    @property
    def load_percent(self) -> float:
        return max(timing.load_percent for timing in self.block_timings)

    def failures(self, *, max_ms: float | None = None, max_load_percent: float | None = None) -> list[str]:
        """Return a phrase for each limit that is broken, and one if the chain's delay is not what it declares."""
        found = []
        if self.measured_frames not in (None, self.declared_frames):
            found.append(f"the chain declares a delay of {self.declared_frames} frames, but has {self.measured_frames}")
        if max_ms is not None:
            if self.total_ms is None:
                found.append(f"the delay could not be measured, so it may be over {max_ms:g} ms")
            elif self.total_ms > max_ms:
                found.append(f"the delay is {self.total_ms:.2f} ms, over the limit of {max_ms:g} ms")
        if max_load_percent is not None and self.load_percent > max_load_percent:
            found.append(f"the load is {self.load_percent:.2f}%, over the limit of {max_load_percent:g}%")
        return found
