"""The peaks between samples, which a converter or a codec brings out."""

import math

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.vectors import dot

TAPS = 32
OVERSAMPLING = 8
MARGIN_DB = 0.2  # A crest at half the rate can lie 0.17 dB above the nearest of our points.


class TruePeak(Struct):
    """Interpolates with a windowed sinc, but only near samples so large that a peak could be over."""

    phases: Matrix
    most_gain: f32  # No interpolated value is larger than this many times the largest sample near it.
    histories: Matrix
    frames_to_watch: Ints
    position: int
    this_lap: f32
    last_lap: f32

    def layout(self, arena: Arena, channels: int, most_frames: int) -> None:
        self.phases = arena.matrix(OVERSAMPLING - 1, TAPS)
        self.histories = arena.matrix(channels, TAPS - 1 + most_frames)
        self.frames_to_watch = arena.ints(channels)

    def init(self) -> None:
        for phase in range(OVERSAMPLING - 1):
            gain = 0.0
            for tap in range(TAPS):
                angle = math.pi * (tap + 1 - TAPS // 2 - (phase + 1) / OVERSAMPLING)
                self.phases[phase, tap] = math.sin(angle) / angle * math.cos(angle / TAPS) ** 2
                gain += abs(self.phases[phase, tap])
            self.most_gain = max(self.most_gain, f32(gain))

    def measure(self, channel: int, samples: Floats, peaks: Floats, ceiling: float) -> None:
        """Raise `peaks` to this channel's, `TAPS / 2` frames late, wherever they may pass `ceiling`. [audio-thread]"""
        history, to_watch, safe = self.histories[channel], self.frames_to_watch[channel], f32(ceiling / self.most_gain)
        copy(samples, history[TAPS - 1 :])
        for frame in range(len(samples)):
            if abs(samples[frame]) > safe:
                to_watch = TAPS
            if to_watch:
                to_watch -= 1
                window = history[frame : frame + TAPS]
                peak = max(peaks[frame], abs(window[TAPS // 2 - 1]))
                for phase in range(OVERSAMPLING - 1):
                    peak = max(peak, abs(dot(window, self.phases[phase])))
                peaks[frame] = peak
        self.frames_to_watch[channel] = to_watch
        copy(history[len(samples) :], history[: TAPS - 1])

    def hold(self, peak: f32) -> f32:
        """Return the largest of the last `TAPS` peaks or more: every sample that makes a peak must be turned down."""
        self.this_lap = max(self.this_lap, peak)
        held = max(self.this_lap, self.last_lap)
        self.position += 1
        if self.position == TAPS or held == 0:
            self.position, self.last_lap, self.this_lap = 0, self.this_lap, f32(0)
        return held

    def is_idle(self) -> bool:
        return self.this_lap == 0 and self.last_lap == 0
