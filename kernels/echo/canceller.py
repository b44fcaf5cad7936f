"""The whole canceller. It shares its owner's transform, and so adds no delay to that one's.

In each hop the owner calls `hear` for each channel and then `subtract`, transforms, and calls `follow`. It may change
the spectra further before it calls `suppress`. Until an echo is found, nothing is subtracted.
"""

import math

from sordino.kernels.echo.delay import DelayFinder
from sordino.kernels.echo.path import EchoPath, add_power, multiply
from sordino.kernels.echo.residual import CAUSES, TINY, Residual
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.units import amplitude_of, pole_of
from sordino.kernels.vectors import add_scaled, dot, fill, total

PLAYING_POWER = 1e-7  # A reference under -70 dBFS teaches nothing.
LOUD_POWER = 1e-4
STEERING_HOPS = 4
GROUP_BINS, MOST_POWER_GAIN = 16, f32(1e4)
LARGEST_GROWTH = f32(2)
LEAST_BENEFIT = 0.2
LEAST_PATIENCE_S = 1.0
MOST_PATIENCE_S = 6.0
FORGETTING_PER_S = 6.0
MOST_DRIFT = 1e-3

WARY_POWER_GAIN = 10.0
FIRST_VARIANCE = 0.4
YOUNG_S = 0.7  # For this long after an echo is found, the filter is still learning it.
UNLEARNED_WEIGHT = 4.0
LEARNED_SHARE = 0.08
MISMATCH_WEIGHT = 4.0
YOUNG_WEIGHT = 0.1
SMOOTHING_HOPS = 16

SUSPECT_S = 0.08
SOUND_RATIO = 20.0  # This and the next ratios are to the noise floor.
FAINT_RATIO = 2.0
STEADY_RATIO = 2.0
SETTLING_S = 0.5
FIRST_NOISE_POWER = 5.0e-7
WARY_S = 1.5

MOMENTS_S = 0.2
CHANCE_COHERENCE = 0.15
COHERENCE_RANGE = 0.15
LOST_SHARE = 0.25
DOUBT_PER_S = 0.017
MISMATCH_DOUBT_PER_S = 10.0
LOST_DOUBT_PER_S = 1.0
LOST_VARIANCE = 0.3
LEAST_VARIANCE = 0.2
TIMING_PRIOR = 0.3  # Keeps a faint echo from steering.
DRIFT_GAIN = 0.002
TIMING_GAIN = 0.2


class NoCanceller(Struct):
    """Takes the canceller's place where there is no reference, so that none of it is compiled."""

    def layout(self, arena: Arena, stft: Stft, rate_hz: float) -> None:
        pass

    def init(self) -> None:
        pass

    def hear(self, channel: int, mic: Floats, loudspeaker: Floats, stft: Stft) -> None:
        stft.push(channel, mic)

    def subtract(self, stft: Stft) -> None:
        pass

    def follow(self, stft: Stft, reduce_db: float) -> None:
        pass

    def suppress(self, stft: Stft) -> None:
        pass


class Canceller(NoCanceller):
    delay: DelayFinder
    path: EchoPath
    residual: Residual
    stft: Stft  # Of the predicted echoes, and then of the loudspeakers' sum.
    channels: int
    hop_s: float
    mic: Matrix  # The spectrum of the microphones' sum.
    error_power: Floats
    echo_power: Floats
    played_power: Floats
    played_powers: Matrix  # A ring, by hop.
    moments: Matrix  # Running means: the error times the conjugate echo (two rows), and the powers of both.
    samples: Floats
    is_adapting: bool
    quiet_s: float  # Since the reference last played.
    loud_s: float  # How long it has been loud, in all.
    suspect_s: float  # How long the microphone has sounded with it or just before it, until an echo is found.
    levels: Matrix  # Running sums of the microphone's and the reference's powers.
    power_gains: Floats
    mismatch: float  # The error that is coherent with the predicted echo, as a share of that echo's power.
    youth: float  # Falls from 1 as the filter learns a newly found echo.
    benefit: float  # The mean logarithm of the power before subtraction over that after it.
    useless_s: float
    patience_s: float  # Grows while the echo's delay is clear.
    drift: float  # In frames a frame.

    def layout(self, arena: Arena, stft: Stft, rate_hz: float) -> None:
        channels, size, hop_frames = len(stft.histories), stft.fft.size, stft.hop_frames
        self.channels, self.hop_s, bins = channels, hop_frames / rate_hz, size // 2 + 1
        self.delay.layout(arena, self.hop_s, rate_hz / size)
        self.path.layout(arena, channels, size, hop_frames, self.hop_s, self.delay.lags)
        self.residual.layout(arena, bins, self.hop_s, rate_hz / size)
        self.stft.layout(arena, channels + 1, stft.window_frames, hop_frames, 0, 1)
        self.mic, self.samples = stft.fft.new_spectra(arena, 1), arena.floats(hop_frames)
        self.error_power, self.echo_power = arena.floats(bins), arena.floats(bins)
        self.played_power, self.played_powers = arena.floats(bins), arena.matrix(self.delay.lags, bins)
        self.levels, self.power_gains = arena.matrix(2, bins), arena.floats(bins)
        self.moments = arena.matrix(4, self.residual.end_bin)

    def init(self) -> None:
        self.path.init()
        self.stft.init()
        self.quiet_s = 1e3
        fill(self.power_gains, f32(WARY_POWER_GAIN))
        self.residual.expect(self.power_gains)

    def hear(self, channel: int, mic: Floats, loudspeaker: Floats, stft: Stft) -> None:
        """Take a hop of each channel in turn, and push the microphone into `stft`. [audio-thread]"""
        self.path.hear(channel, mic, loudspeaker)
        stft.push(channel, mic)
        if channel == 0:
            fill(self.samples, f32(0))
        add_scaled(self.samples, loudspeaker, f32(1 / self.channels))

    def subtract(self, stft: Stft) -> None:
        """Take the predicted echo out of the newest hop in `stft`. [audio-thread]"""
        self.stft.push(self.channels, self.samples)
        self.stft.transform(self.channels)
        if self.is_adapting:
            for channel in range(self.channels):
                self.path.predict(channel)
                add_scaled(stft.past_hop(channel, 0), self.path.echoes[channel], f32(-1))
                self.stft.push(channel, self.path.echoes[channel])
                self.stft.transform(channel)

    def follow(self, stft: Stft, reduce_db: float) -> None:
        """Learn from the spectra of what `subtract` has left, and find the gains. [audio-thread]"""
        delay, residual = self.delay, self.residual
        self.measure(stft)
        is_playing = self.quiet_s < delay.lags * self.hop_s
        residual.follow_noise(self.error_power)
        heard = residual.mean(self.error_power) + residual.mean(self.echo_power)
        noise = residual.mean(residual.noise)  # At first it holds whatever sounds, so it is not believed.
        snr = heard / ((noise if residual.age_s > SETTLING_S else min(noise, FIRST_NOISE_POWER)) + TINY)
        weight = f32(is_playing * snr / (snr + FAINT_RATIO))  # Pauses tell nothing of the delay.
        delay.follow(self.mic, stft.spectrum(0), self.stft.spectrum(self.channels), weight)
        if not delay.is_found:
            self.be_wary(snr, reduce_db)
            return
        self.gather_played(delay.lag_hops - 2, delay.lag_hops + 1)
        if self.path.centre_on(delay.lag_hops) or not self.is_adapting:
            self.follow_levels(f32(0))
            self.bound_gains()
            self.youth = 1.0
            self.path.doubt(1.0, self.power_gains, FIRST_VARIANCE)
            residual.expect(self.power_gains)
            self.is_adapting = True
        elif is_playing:
            self.follow_levels(f32(pole_of(0.5, self.hop_s)))
            self.youth *= pole_of(YOUNG_S, self.hop_s) if residual.mean(self.played_power) > LOUD_POWER else 1.0
            self.path.learn()
            if delay.hops % STEERING_HOPS == 0:
                self.steer(stft)
        else:
            fill(self.path.missed_power, f32(0))
        residual.estimate(self.echo_power, self.played_power)
        unlearned = UNLEARNED_WEIGHT * max(min(delay.uncancelled, 1.0) - LEARNED_SHARE, 0.0) * delay.is_clear
        residual.allow_for(
            MISMATCH_WEIGHT * self.mismatch,
            unlearned + YOUNG_WEIGHT * self.youth**2,
            self.power_gains,
            self.path.missed_power,
        )
        residual.presence *= 1 - FORGETTING_PER_S * self.hop_s * self.mismatch  # A new path passes for a talker.
        residual.listen(self.error_power)
        residual.learn(self.error_power)
        if delay.hops % SMOOTHING_HOPS < CAUSES:
            residual.smooth_weights(delay.hops % SMOOTHING_HOPS)
        residual.update_gains(self.error_power, f32(amplitude_of(-reduce_db)))
        self.check_benefit(stft)

    def check_benefit(self, stft: Stft) -> None:
        """Subtracting an echo that has gone would add the reference. Hold that down, and in time give the echo up."""
        heard = dot(self.mic[0], self.mic[0]) + dot(self.mic[1], self.mic[1])
        left = f32(0)
        for row in range(2):
            for channel in range(self.channels):
                for other in range(self.channels):
                    left += dot(stft.spectra[2 * channel + row], stft.spectra[2 * other + row])
        left /= f32(self.channels**2)
        if left > LARGEST_GROWTH * heard:
            multiply(self.residual.gains, LARGEST_GROWTH * heard / left)
        if self.residual.mean(self.played_power) > LOUD_POWER:
            self.benefit += self.hop_s * (min(math.log((heard + TINY) / (left + TINY)), 1.0) - self.benefit)
            self.useless_s = 0.0 if self.delay.is_clear or self.benefit > LEAST_BENEFIT else self.useless_s + self.hop_s
            self.patience_s = min(self.patience_s + self.hop_s * self.delay.is_clear, MOST_PATIENCE_S)
        if self.useless_s > LEAST_PATIENCE_S + self.patience_s:
            self.delay.is_found = self.is_adapting = False
            self.useless_s = self.patience_s = self.mismatch = self.drift = 0.0
            self.suspect_s = 1e3
            for row in range(len(self.path.weights)):
                fill(self.path.weights[row], f32(0))
            for row in range(2 * self.channels):
                fill(self.stft.spectra[row], f32(0))
                fill(self.stft.histories[row // 2], f32(0))

    def suppress(self, stft: Stft) -> None:
        gains = self.residual.gains
        for row in range(len(stft.spectra)):
            parts = stft.spectra[row]
            for k in range(len(gains)):
                parts[k] *= gains[k]

    def measure(self, stft: Stft) -> None:
        scale, played = stft.power_scale(stft.fft.size), self.played_powers[(self.delay.hops + 1) % self.delay.lags]
        fill(self.error_power, f32(0))
        fill(self.echo_power, f32(0))
        fill(played, f32(0))
        add_power(played, self.stft.spectrum(self.channels), scale)
        fill(self.mic[0], f32(0))
        fill(self.mic[1], f32(0))
        for channel in range(self.channels):
            add_power(self.error_power, stft.spectrum(channel), scale / f32(self.channels))
            add_power(self.echo_power, self.stft.spectrum(channel), scale / f32(self.channels))
        for row in range(2 * self.channels):
            add_scaled(self.mic[row % 2], stft.spectra[row], f32(1 / self.channels))
            add_scaled(self.mic[row % 2], self.stft.spectra[row], f32(1 / self.channels))
        level = self.residual.mean(played)
        self.quiet_s = 0.0 if level > PLAYING_POWER else self.quiet_s + self.hop_s
        self.loud_s += self.hop_s * (level > LOUD_POWER)

    def gather_played(self, first_lag: int, last_lag: int) -> None:
        """Set `played_power` to the reference's largest power over these lags."""
        result, lags = self.played_power, self.delay.lags
        fill(result, f32(0))
        for lag in range(max(first_lag, 0), min(last_lag + 1, lags)):
            past = self.played_powers[(self.delay.hops + lags - lag) % lags]
            for k in range(len(result)):
                result[k] = max(result[k], past[k])

    def be_wary(self, snr: float, reduce_db: float) -> None:
        """An echo takes a moment to find. So the first sound that could be one is taken for one, for that long."""
        residual = self.residual
        is_start = self.delay.hops < self.delay.lags and self.quiet_s < self.delay.lags * self.hop_s
        if snr > SOUND_RATIO:  # A talker who began before the reference uses up the time too.
            self.suspect_s = min(self.suspect_s + self.hop_s, 2 * SUSPECT_S)
        elif not self.loud_s:
            self.suspect_s = max(self.suspect_s - self.hop_s, 0.0)
        if self.suspect_s > SUSPECT_S or self.loud_s > WARY_S or not (self.loud_s or is_start):
            fill(residual.gains, f32(1))
            return
        self.gather_played(0, self.delay.lags)
        residual.estimate(self.echo_power, self.played_power)
        if not self.loud_s:  # A talker who is far above a faint reference is no echo of it.
            residual.listen(self.error_power)
        else:
            residual.presence = 0.0
        is_settled = residual.age_s > SETTLING_S
        steady = is_settled * (STEADY_RATIO / max(snr, STEADY_RATIO)) ** 2  # The room's noise and a held note pass.
        residual.update_gains(self.error_power, f32(max(steady, amplitude_of(-reduce_db))))

    def follow_levels(self, kept: f32) -> None:
        for row in range(2):
            multiply(self.levels[row], kept)
        add_scaled(self.levels[0], self.error_power, f32(1))
        add_scaled(self.levels[0], self.echo_power, f32(1))
        add_scaled(self.levels[1], self.played_power, f32(1))

    def bound_gains(self) -> None:
        """Set `power_gains` to the most that the echo's can be, going by the levels in groups of bins."""
        gains = self.power_gains
        for first in range(0, len(gains) - 1, GROUP_BINS):
            heard, played = self.levels[0][first : first + GROUP_BINS], self.levels[1][first : first + GROUP_BINS]
            fill(gains[first : first + GROUP_BINS + 1], min(total(heard) / (total(played) + TINY), MOST_POWER_GAIN))

    def steer(self, stft: Stft) -> None:
        """A change of path makes the error coherent with the predicted echo, and drift turns the phase between them."""
        step_s, scale = STEERING_HOPS * self.hop_s, stft.power_scale(stft.fft.size) / f32(self.channels)
        real, imag, errors, echoes = self.moments[0], self.moments[1], self.moments[2], self.moments[3]
        for row in range(4):
            multiply(self.moments[row], f32(pole_of(MOMENTS_S, step_s)))
        add_scaled(errors, self.error_power[: len(errors)], f32(1))
        add_scaled(echoes, self.echo_power[: len(errors)], f32(1))
        slope, weight = 0.0, 0.0
        for channel in range(self.channels):
            error, echo = stft.spectrum(channel), self.stft.spectrum(channel)
            for k in range(self.residual.first_bin, len(real)):
                turned = scale * (error[1, k] * echo[0, k] - error[0, k] * echo[1, k])
                real[k] += scale * (error[0, k] * echo[0, k] + error[1, k] * echo[1, k])
                imag[k] += turned
                trust = k / (self.error_power[k] + f32(0.03) * self.echo_power[k] + TINY)
                slope += trust * turned
                weight += trust * k * self.echo_power[k] / self.channels
        coherence, coherent, predicted = 0.0, 0.0, 0.0
        for k in range(self.residual.first_bin, len(real)):
            shared = (float(real[k]) ** 2 + float(imag[k]) ** 2) / (echoes[k] + TINY)
            coherence += shared / (errors[k] + TINY) / (len(real) - self.residual.first_bin)
            coherent += shared
            predicted += echoes[k]
        self.mismatch = min(max((coherence - CHANCE_COHERENCE) / COHERENCE_RANGE, 0.0), 1.0) * min(
            coherent / (predicted + TINY), 1.0
        )
        is_lost = self.delay.is_clear and self.delay.uncancelled > LOST_SHARE
        share = min(step_s * (DOUBT_PER_S + MISMATCH_DOUBT_PER_S * self.mismatch + LOST_DOUBT_PER_S * is_lost), 1.0)
        self.bound_gains()
        self.path.doubt(share, self.power_gains, LOST_VARIANCE if is_lost else LEAST_VARIANCE * self.delay.is_clear)
        late_frames = -slope / (weight + TIMING_PRIOR * len(real) ** 3) * stft.fft.size / (2 * math.pi)
        self.drift = min(max(self.drift + DRIFT_GAIN * late_frames / stft.hop_frames, -MOST_DRIFT), MOST_DRIFT)
        self.path.slide(TIMING_GAIN * late_frames + self.drift * STEERING_HOPS * stft.hop_frames)
