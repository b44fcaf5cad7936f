"""What the score follower hears: the peaks of the spectrum, and how they rise and fall, measured against each pitch.

Bands are evenly spaced low down, where the window sets a partial's width, and logarithmically higher up, where tuning
and vibrato do. A partial is then equally wide in all of them. No measure depends on the level.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.language import reduction
from sordino.kernels.jit.primitives import copy
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.spectral.fft import RealFft, fft_size_for
from sordino.kernels.spectral.windows import quarter_sine
from sordino.kernels.units import PITCHES, hz_of, pole_of
from sordino.kernels.vectors import clamp, dot, push, total

HOP_S = 0.008
WINDOW_S = 0.1
TAPER_SHARE = 0.15  # The window peaks this near its end, so that a new note shows early.
BAND_HZ = 12.0  # The spacing of the lowest bands: no less than that of the bins.
KNEE_HZ = 620.0  # Above it, bands tend to a third of a semitone.
TOP_HZ = 5000.0
PARTIAL_WIDTH_BANDS = 1.1
PARTIAL_TILT = 0.7  # Partial h weighs h to the minus this.
ENVELOPE_BANDS = 6  # On either side: what is broader is timbre or noise, and says nothing of pitch.
LEVEL_RELEASE_S = 3.0
FLOOR_SHARE = 0.35  # Of the mean band's magnitude. Compression is linear under it and logarithmic above.
QUIET_PEAKS = 0.24  # Peaks under this height count less, so that a dying echo does not pass for a note.
LAG_HOPS = 2  # Rises and falls are measured over so many hops ...
SLOW_S = 0.074  # ... and in part against a mean over this long, which shows slow attacks.
SLOW_SHARE = 0.13
GROWTH_S = 0.1
CHANGE_MEMORY_S = 1.5
USUAL_CHANGES = 2.7  # A change of this many times the usual size counts half ...
LEAST_CHANGE = 0.12  # ... plus this, for sounds that hardly change at all.
BURST_GROWTH = 0.08  # Of the mean compressed band: this much is half a burst.
TUNING_STEP_CENTS, TUNINGS = 20, 7  # Templates are kept for so many tunings around A = 440 Hz.
TINY, MOST_POWER = f32(1e-18), f32(1e30)


@kernel
def band_of(hz: float) -> float:
    return KNEE_HZ / BAND_HZ * math.asinh(hz / KNEE_HZ)


@kernel
def remove_envelope(values: Floats, peaks: Floats) -> None:
    for band in range(len(values)):
        around = values[max(band - ENVELOPE_BANDS, 0) : band + ENVELOPE_BANDS + 1]
        peaks[band] = values[band] - total(around) / f32(len(around))


@reduction
def three_dots(template: Floats, first: Floats, second: Floats, third: Floats) -> tuple[f32, f32, f32]:
    a, b, c = f32(0), f32(0), f32(0)
    for band in range(len(template)):
        a += template[band] * first[band]
        b += template[band] * second[band]
        c += template[band] * third[band]
    return a, b, c


class BandMeter(Struct):
    """The magnitude in each band, over a window that ends at the newest sample."""

    hop_frames: int
    magnitudes: Floats
    fft: RealFft
    history: Floats
    window: Floats
    windowed: Floats
    spectrum: Matrix
    band_of_bin: Floats

    def layout(self, arena: Arena, rate_hz: float) -> None:
        size, top_hz = fft_size_for(rate_hz * WINDOW_S), min(TOP_HZ, 0.45 * rate_hz)
        self.hop_frames = round(HOP_S * rate_hz)
        self.magnitudes = arena.floats(int(band_of(top_hz)) + 2)
        self.fft.layout(arena, size)
        self.history, self.window, self.windowed = arena.floats(size), arena.floats(size), arena.floats(size)
        self.spectrum = self.fft.new_spectra(arena, 1)
        self.band_of_bin = arena.floats(int(top_hz / rate_hz * size))

    def init(self, rate_hz: float) -> None:
        size = self.fft.size
        self.fft.init()
        for n in range(size):
            age = (size - 0.5 - n) / (WINDOW_S * rate_hz)
            self.window[n] = quarter_sine((1 - age) / (1 - TAPER_SHARE)) ** 2 * quarter_sine(age / TAPER_SHARE) / size
        for k in range(len(self.band_of_bin)):
            self.band_of_bin[k] = band_of(k * rate_hz / size)

    def measure(self, hop: Floats) -> None:
        """[audio-thread]"""
        history, windowed, window = self.history, self.windowed, self.window
        magnitudes, spectrum = self.magnitudes, self.spectrum
        push(history, hop)
        for n in range(len(windowed)):
            windowed[n] = history[n] * window[n]
        self.fft.forward(windowed, spectrum)
        magnitudes[:] = 0
        for k, place in enumerate(self.band_of_bin):
            band, power = int(place), spectrum[0, k] ** 2 + spectrum[1, k] ** 2
            upper = power * (place - f32(band))
            magnitudes[band] += power - upper
            magnitudes[band + 1] += upper
        for band in range(len(magnitudes)):
            magnitudes[band] = math.sqrt(clamp(magnitudes[band], f32(0), MOST_POWER))


class PitchEvidence(Struct):
    """For each MIDI pitch, the correlation of its partials with the spectrum's peaks, rises and falls."""

    sounding: Floats
    rising: Floats
    falling: Floats
    growing: Floats  # What `sounding` has gained on its recent mean, which shows the slowest attacks.
    attack: f32  # How much of the whole spectrum rises, from 0 to 1.
    burst: f32  # The same, net of what falls: near 0 in steady noise.
    unrest: f32  # How much both rises and falls, as when a pitch glides.
    templates: Matrix  # A row for each pitch, of length 1, or 0 if no partial is in range. Other tunings follow.
    first_template: int  # Of the tuning in use.
    peaks: Floats  # Of a length under 1.

    level: f32
    usual_change: f32
    level_pole: f32
    change_pole: f32
    history: Matrix  # The magnitudes of the last few hops.
    slow: Floats
    mean_sounding: Floats
    hops: int
    now: Floats
    before: Floats
    rises: Floats
    falls: Floats

    def layout(self, arena: Arena, bands: int) -> None:
        self.sounding, self.rising, self.falling = arena.floats(PITCHES), arena.floats(PITCHES), arena.floats(PITCHES)
        self.growing, self.mean_sounding = arena.floats(PITCHES), arena.floats(PITCHES)
        self.templates, self.history = arena.matrix(TUNINGS * PITCHES, bands), arena.matrix(LAG_HOPS, bands)
        self.now, self.before, self.peaks = arena.floats(bands), arena.floats(bands), arena.floats(bands)
        self.rises, self.falls, self.slow = arena.floats(bands), arena.floats(bands), arena.floats(bands)

    def init(self) -> None:
        self.level_pole, self.change_pole = pole_of(LEVEL_RELEASE_S, HOP_S), pole_of(CHANGE_MEMORY_S, HOP_S)
        comb = self.now
        for row in range(TUNINGS * PITCHES):
            steps = (row // PITCHES + TUNINGS // 2) % TUNINGS - TUNINGS // 2
            fundamental_hz, template = hz_of(row % PITCHES, steps * TUNING_STEP_CENTS), self.templates[row]
            comb[:] = 0
            for partial in range(1, int(TOP_HZ / fundamental_hz) + 1):
                centre, height = band_of(partial * fundamental_hz), math.pow(partial, -PARTIAL_TILT)
                for band in range(max(int(centre) - 4, 0), min(int(centre) + 6, len(comb))):
                    comb[band] += height * math.exp(-0.5 * ((band - centre) / PARTIAL_WIDTH_BANDS) ** 2)
            remove_envelope(comb, template)
            length = math.sqrt(dot(template, template))
            for band in range(len(template)):
                template[band] /= max(length, TINY)

    def tune(self, cents: float) -> None:
        steps = min(max(round(cents / TUNING_STEP_CENTS), -(TUNINGS // 2)), TUNINGS // 2)
        self.first_template = steps % TUNINGS * PITCHES

    def template(self, pitch: int) -> Floats:
        row: Floats = self.templates[self.first_template + min(max(pitch, 0), PITCHES - 1)]
        return row

    def update(self, magnitudes: Floats) -> None:
        """[audio-thread]"""
        self.compress(magnitudes)
        peaks, rises, falls, bands = self.peaks, self.rises, self.falls, len(magnitudes)
        self.find_changes()
        remove_envelope(self.now, peaks)
        rise, fall = math.sqrt(dot(rises, rises)), math.sqrt(dot(falls, falls))
        self.usual_change = rise + self.change_pole * (self.usual_change - rise)
        margin = USUAL_CHANGES * self.usual_change + LEAST_CHANGE
        peak_scale = f32(1 / math.sqrt(dot(peaks, peaks) + QUIET_PEAKS**2 * bands))
        for band in range(bands):
            peaks[band] *= peak_scale
        self.unrest = math.sqrt(rise * fall) * peak_scale
        if self.hops * HOP_S > WINDOW_S:  # Opening the stream is no attack.
            growth = max(total(rises) - total(falls), 0.0) / bands
            self.attack, self.burst = rise / (rise + margin), growth / (growth + BURST_GROWTH)
        rise_scale, fall_scale = f32(1 / (rise + margin)), f32(1 / (fall + margin))
        for pitch in range(PITCHES):
            sounding, rising, falling = three_dots(self.template(pitch), peaks, rises, falls)
            self.sounding[pitch] = sounding
            self.rising[pitch], self.falling[pitch] = rising * rise_scale, falling * fall_scale
        self.find_growth()

    def find_growth(self) -> None:
        sounding, growing, mean = self.sounding, self.growing, self.mean_sounding
        for pitch in range(PITCHES):
            growing[pitch] = sounding[pitch] - mean[pitch]
            mean[pitch] += f32(HOP_S / GROWTH_S) * growing[pitch] + TINY

    def compress(self, magnitudes: Floats) -> None:
        """Put this hop and an earlier one on the same scale, so that a change of scale is no change of sound."""
        now, before, earlier = self.now, self.before, self.history[self.hops % LAG_HOPS]
        slow = self.slow
        self.level = max(total(magnitudes) / f32(len(magnitudes)), self.level_pole * self.level)
        gain = f32(1 / (FLOOR_SHARE * self.level + TINY))
        for band in range(len(now)):
            now[band] = fast_log(f32(1) + gain * magnitudes[band])
            before[band] = fast_log(f32(1) + gain * (earlier[band] + f32(SLOW_SHARE) * (slow[band] - earlier[band])))
            slow[band] += f32(HOP_S / SLOW_S) * (earlier[band] - slow[band]) + TINY
        copy(magnitudes, earlier)
        self.hops += 1

    def find_changes(self) -> None:
        now, before, rises, falls = self.now, self.before, self.rises, self.falls
        for band in range(len(now)):
            rises[band] = max(now[band] - before[band], f32(0))
            falls[band] = max(before[band] - now[band], f32(0))
