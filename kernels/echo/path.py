"""The echo path, as a partitioned frequency-domain Kalman filter (Kuech, Mabande and Enzner, ICASSP 2014).

The near talker is the observation noise, so the filter slows down by itself while both talk. We depart from the paper
in three ways. A partition is several hops long, so the filter adds no delay and still resolves harmonics. One partition
a hop is cut back to its length. And the whole path can be slid in time, to follow a drifting clock.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.spectral.fft import RealFft
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import add_scaled, fill, push

PATH_S = 0.24
EMPHASIS_S = 0.0006  # The filter works on differenced sound: the bass would leak over the treble of unwindowed frames.
TINY = f32(1e-12)

NEAR_S = 0.02
NEAR_WEIGHT = 12.0  # Overlapping frames show the filter each error several times.
CERTAINTY_PER_S = 60.0
ROOM_DECAY_S = 0.04


@kernel
def add_product(target: Matrix, first: Matrix, second: Matrix) -> None:
    real, imag, a, b, c, d = target[0], target[1], first[0], first[1], second[0], second[1]
    for k in range(len(real)):
        real[k] += a[k] * c[k] - b[k] * d[k]
        imag[k] += a[k] * d[k] + b[k] * c[k]


@kernel
def add_power(target: Floats, spectrum: Matrix, factor: f32) -> None:
    real, imag = spectrum[0], spectrum[1]
    for k in range(len(target)):
        target[k] += factor * (real[k] * real[k] + imag[k] * imag[k])


@kernel
def multiply(values: Floats, factor: f32) -> None:
    for k in range(len(values)):
        values[k] *= factor


class EchoPath(Struct):
    """From each loudspeaker to each microphone. A tap is one partition for one loudspeaker."""

    fft: RealFft
    channels: int
    hop_frames: int
    hop_s: float
    partition_hops: int
    partitions: int
    first_lag_hops: int  # Where the first partition begins.
    hops: int
    ring_hops: int
    emphasis: f32
    histories: Matrix  # The emphasised microphones, and then the loudspeakers.
    last_samples: Floats  # Of those before the emphasis, and then of the echoes.
    ring: Matrix  # The loudspeakers' past spectra.
    weights: Matrix  # A spectrum for each tap of each microphone.
    variances: Matrix  # Of each tap's weights. The microphones share them.
    errors: Matrix
    echoes: Matrix  # The result: each microphone's echo in this hop.
    spectrum: Matrix
    missed_power: Floats  # Of the echo that the filter expects to miss, given its variances.
    power_scales: Floats  # They undo the emphasis and the transform's gain.
    near_power: Floats
    inverse_power: Floats
    frame: Floats

    def layout(self, arena: Arena, channels: int, size: int, hop_frames: int, hop_s: float, lags: int) -> None:
        fft = self.fft
        fft.layout(arena, size)
        self.channels, self.hop_frames, self.hop_s = channels, hop_frames, hop_s
        self.partition_hops = size // 2 // hop_frames
        self.partitions = round(PATH_S / (hop_s * self.partition_hops))
        self.ring_hops = lags + self.partitions * self.partition_hops
        self.histories, self.last_samples = arena.matrix(2 * channels, size), arena.floats(3 * channels)
        self.ring = fft.new_spectra(arena, self.ring_hops * channels)
        self.weights = fft.new_spectra(arena, self.partitions * channels * channels)
        self.variances = arena.matrix(self.partitions * channels, size // 2 + 1)
        self.errors, self.spectrum = fft.new_spectra(arena, channels), fft.new_spectra(arena, 1)
        self.echoes, self.frame = arena.matrix(channels, hop_frames), arena.floats(size)
        self.near_power, self.inverse_power = arena.floats(size // 2 + 1), arena.floats(size // 2 + 1)
        self.missed_power, self.power_scales = arena.floats(size // 2 + 1), arena.floats(size // 2 + 1)

    def init(self) -> None:
        self.fft.init()
        self.emphasis = f32(pole_of(EMPHASIS_S, self.hop_s / self.hop_frames))
        for k in range(len(self.power_scales)):
            response = 1 + self.emphasis**2 - 2 * self.emphasis * math.cos(2 * math.pi * k / self.fft.size)
            self.power_scales[k] = 1 / (self.fft.size * response)

    def played(self, tap: int) -> Matrix:
        hop = self.hops + self.ring_hops - self.first_lag_hops - tap // self.channels * self.partition_hops
        row = 2 * (hop % self.ring_hops * self.channels + tap % self.channels)
        return self.ring[row : row + 2]

    def weight(self, tap: int, mic: int) -> Matrix:
        row = 2 * (tap * self.channels + mic)
        return self.weights[row : row + 2]

    def hear(self, channel: int, mic: Floats, loudspeaker: Floats) -> None:
        """Take a hop of each channel in turn. [audio-thread]"""
        self.hops += channel == 0
        self.emphasise(channel, mic)
        self.emphasise(self.channels + channel, loudspeaker)
        row = 2 * (self.hops % self.ring_hops * self.channels + channel)
        self.fft.forward(self.histories[self.channels + channel], self.ring[row : row + 2])

    def emphasise(self, row: int, samples: Floats) -> None:
        history, emphasis = self.histories[row], self.emphasis
        push(history, samples)
        newest = history[len(history) - len(samples) :]
        newest[0] -= emphasis * self.last_samples[row]
        add_scaled(newest[1:], samples[: len(samples) - 1], -emphasis)
        self.last_samples[row] = samples[len(samples) - 1]

    def predict(self, mic: int) -> None:
        """Fill in a microphone's echo, and the spectrum of the error over all that one frame can predict."""
        fft, spectrum, frame, scale = self.fft, self.spectrum, self.frame, f32(1 / self.fft.size)
        fill(spectrum[0], f32(0))
        fill(spectrum[1], f32(0))
        for tap in range(len(self.variances)):
            add_product(spectrum, self.weight(tap, mic), self.played(tap))
        first = self.partition_hops * self.hop_frames
        valid = fft.inverse(spectrum, frame, fft.size - first)
        echo, newest = self.echoes[mic], valid[len(valid) - self.hop_frames :]
        last, emphasis = self.last_samples[2 * self.channels + mic], self.emphasis
        for n in range(len(echo)):
            last = echo[n] = scale * newest[n] + emphasis * last
        self.last_samples[2 * self.channels + mic] = last
        heard = self.histories[mic][first:]
        for n in range(len(valid)):
            valid[n] = heard[n] - scale * valid[n]
        fill(frame[:first], f32(0))
        fft.forward(frame, self.errors[2 * mic : 2 * mic + 2])

    def learn(self) -> None:
        """Correct the weights by the errors of `predict`. [audio-thread]"""
        near, inverse, pole = self.near_power, self.inverse_power, f32(pole_of(NEAR_S, self.hop_s))
        multiply(near, pole)
        for mic in range(self.channels):
            add_power(near, self.errors[2 * mic : 2 * mic + 2], f32(NEAR_WEIGHT) * (f32(1) - pole) / f32(self.channels))
        missed, scales = self.missed_power, self.power_scales
        fill(missed, f32(0))
        for tap in range(len(self.variances)):
            variance, real, imag = self.variances[tap], self.played(tap)[0], self.played(tap)[1]
            for k in range(len(inverse)):
                missed[k] += variance[k] * (real[k] * real[k] + imag[k] * imag[k])
        for k in range(len(inverse)):
            inverse[k] = f32(1) / (missed[k] + near[k] + TINY)
        for k in range(len(missed)):
            missed[k] *= scales[k]
        for tap in range(len(self.variances)):
            self.correct(tap)
        for mic in range(self.channels):
            self.cut_back(self.weight(self.hops % len(self.variances), mic))

    def correct(self, tap: int) -> None:
        variance, inverse, x, y = self.variances[tap], self.inverse_power, self.played(tap)[0], self.played(tap)[1]
        steps, certainty = self.frame[: len(variance)], f32(CERTAINTY_PER_S * self.hop_s)
        for k in range(len(steps)):
            steps[k] = variance[k] * inverse[k]
            variance[k] *= f32(1) - certainty * steps[k] * (x[k] * x[k] + y[k] * y[k])
        for mic in range(self.channels):
            weight, a, b = self.weight(tap, mic), self.errors[2 * mic], self.errors[2 * mic + 1]
            real, imag = weight[0], weight[1]
            for k in range(len(steps)):
                real[k] += steps[k] * (a[k] * x[k] + b[k] * y[k])
                imag[k] += steps[k] * (b[k] * x[k] - a[k] * y[k])

    def cut_back(self, weight: Matrix) -> None:
        length, frame = self.partition_hops * self.hop_frames, self.frame
        self.fft.inverse(weight, frame, len(frame))
        multiply(frame[:length], f32(1 / len(frame)))
        fill(frame[length:], f32(0))
        self.fft.forward(frame, weight)

    def doubt(self, share: float, power_gains: Floats, factor: float) -> None:
        """Let the variances approach, by `share`, the weights' power plus that of a usual room with these gains."""
        for tap in range(len(self.variances)):
            age_s = max(tap // self.channels - 2, 0) * self.partition_hops * self.hop_s
            variance, least = self.variances[tap], f32(share * factor * math.exp(-age_s / ROOM_DECAY_S))
            kept = f32(1 - share)
            for k in range(len(variance)):
                variance[k] = kept * variance[k] + least * power_gains[k]
            for mic in range(self.channels):
                add_power(variance, self.weight(tap, mic), f32(share / self.channels))

    def slide(self, frames: float) -> None:
        """Delay the path by a fraction of a frame."""
        turn, step = self.spectrum, -2 * math.pi * frames / self.fft.size
        cosines, sines, phasor, rotation = turn[0], turn[1], complex(1, 0), complex(math.cos(step), math.sin(step))
        for k in range(len(cosines)):
            cosines[k], sines[k] = phasor.real, phasor.imag
            phasor *= rotation
        for row in range(0, len(self.weights), 2):
            real, imag = self.weights[row], self.weights[row + 1]
            for k in range(len(real)):
                real[k], imag[k] = real[k] * cosines[k] - imag[k] * sines[k], real[k] * sines[k] + imag[k] * cosines[k]

    def centre_on(self, lag_hops: int) -> bool:
        """Move by whole partitions so that the lag is near the start, keeping what overlaps. Say whether it moved."""
        step = self.partition_hops
        first = max(lag_hops // step - 1, 0) * step
        if first == self.first_lag_hops or step <= lag_hops - self.first_lag_hops + 1 <= 3 * step + 1:
            return False
        rows, shift = len(self.weights), (first - self.first_lag_hops) // step * 2 * self.channels * self.channels
        for count in range(rows):
            row = count if shift > 0 else rows - 1 - count
            if 0 <= row + shift < rows:
                copy(self.weights[row + shift], self.weights[row])
            else:
                fill(self.weights[row], f32(0))
        self.first_lag_hops = first
        return True
