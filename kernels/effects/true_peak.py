"""The peaks between samples, which a converter or a codec brings out."""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.language import reduction
from sordino.kernels.jit.primitives import copy
from sordino.kernels.vectors import dot

TAPS = 32
CENTRE = TAPS // 2 - 1  # The tap of the sample before the interpolated values.
OVERSAMPLING = 8
MARGIN_DB = 0.2  # A crest at half the rate can lie 0.17 dB above the nearest of our points.
SCREENED_FRAMES = 256 - (TAPS - 2)  # So that the steps near them fill whole vectors.
SAFE_SHARE = 0.99  # Of the ceiling: room for rounding, and for taps that do not add up to exactly 1.


@reduction
def largest_sample_and_step(samples: Floats, start: int, steps: int) -> tuple[f32, f32]:
    earlier, later, sample, step = samples[start:], samples[start + 1 :], f32(0), f32(0)
    for index in range(steps):
        magnitude, distance = abs(later[index]), abs(later[index] - earlier[index])
        sample = magnitude if magnitude > sample else sample
        step = distance if distance > step else step
    return sample, step


class TruePeak(Struct):
    """Interpolates with a windowed sinc, but only where a peak could be over.

    An interpolated value is the sample before it plus a weighted sum of the steps between the samples near it. So the
    largest step bounds how far it can lie from that sample, and in speech that is seldom far enough.
    """

    phases: Matrix
    reach: f32  # The most that the steps' weights add up to.
    histories: Matrix
    position: int
    this_lap: f32
    last_lap: f32

    def layout(self, arena: Arena, channels: int, most_frames: int) -> None:
        self.phases = arena.matrix(OVERSAMPLING - 1, TAPS)
        self.histories = arena.matrix(channels, TAPS - 1 + most_frames)

    def init(self) -> None:
        for phase in range(OVERSAMPLING - 1):
            step_weight = reach = 0.0
            for tap in range(TAPS):
                angle = math.pi * (tap - CENTRE - (phase + 1) / OVERSAMPLING)
                self.phases[phase, tap] = math.sin(angle) / angle * math.cos(angle / TAPS) ** 2
                step_weight += self.phases[phase, tap] - (tap == CENTRE)
                reach += abs(step_weight)
            self.reach = max(self.reach, f32(reach))

    def measure(self, channel: int, samples: Floats, peaks: Floats, ceiling: float) -> bool:
        """Raise `peaks` to this channel's, `TAPS / 2` frames late, wherever they may pass `ceiling`. [audio-thread]

        Return whether any does.
        """
        history, is_over = self.histories[channel], False
        copy(samples, history[TAPS - 1 :])
        for start in range(0, len(samples), SCREENED_FRAMES):
            end = min(start + SCREENED_FRAMES, len(samples))
            sample, step = largest_sample_and_step(history, start, end - start + TAPS - 2)
            safe = f32(SAFE_SHARE * ceiling) - self.reach * step
            for frame in range(start, end if sample > safe else start):
                window = history[frame : frame + TAPS]
                if abs(window[CENTRE]) > safe:
                    peaks[frame] = max(peaks[frame], self.peak_in(window))
                    is_over |= peaks[frame] > ceiling
        copy(history[len(samples) :], history[: TAPS - 1])
        return is_over

    def peak_in(self, window: Floats) -> f32:
        peak: f32 = abs(window[CENTRE])
        for phase in range(OVERSAMPLING - 1):
            peak = max(peak, abs(dot(window, self.phases[phase])))
        return peak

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
