"""What the note networks see: causal spectra at three resolutions, on a scale of thirds of a semitone."""

import math

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32, i32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.hop_resampler import HopResampler
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.spectral.fft import RealFft
from sordino.kernels.spectral.windows import quarter_sine
from sordino.kernels.units import hz_of
from sordino.kernels.vectors import clamp, dot, fill, largest, push

HOP_S, HOP_SAMPLES = 0.01, 160  # The analysis runs at about 16 kHz.
LOWEST_KEY, KEYS = 21, 88
BANDS_PER_KEY = 3
BANDS = 98 * BANDS_PER_KEY  # Up to 7.6 kHz. Band 1 is centred on the lowest key.
LOWEST_HZ = hz_of(LOWEST_KEY, 0) * 2 ** (-1 / (12 * BANDS_PER_KEY))
BANDS_PER_NEPER = 12 * BANDS_PER_KEY / math.log(2)
LONG, MEDIUM, SHORT, SHARP, RISE = range(5)
PLANES = 5
LONG_SAMPLES = 3072
PEAK_DECAY = f32(10 ** (-2 * HOP_S / 10))  # 2 dB a second.
LEAST_PEAK = f32(1e-11)  # The power of a sine at -110 dBFS.
FLOOR = f32(1e-6)  # Of the running peak: what lies further below it reads as nothing.
LOUDEST = f32(1e10)  # An infinite power would stay in the peak for good.
LOG_SCALE = f32(0.15)


@kernel
def hop_frames_at(rate_hz: float) -> int:
    return int(rate_hz * HOP_S + 0.5)


@kernel
def leaning_window(age: float, taper_share: float) -> float:
    """Return a Hann window whose top is moved towards the newest sample. Ages run from 0 to 1."""
    return (quarter_sine((1 - age) / (1 - taper_share)) * quarter_sine(age / taper_share)) ** 2


class BandSpectrum(Struct):
    """The power of the latest samples in each band, at one resolution. A sine of amplitude 1 reads about 1."""

    fft: RealFft
    taper_share: float
    window: Floats
    frame: Floats
    spectrum: Matrix
    power: Floats
    first_bins: Ints
    widths: Ints
    triangles: Matrix

    def layout(self, arena: Arena, samples: int, size: int, taper_share: float) -> None:
        self.fft.layout(arena, size)
        self.taper_share = taper_share
        self.window, self.frame = arena.floats(samples), arena.floats(size)
        self.spectrum, self.power = self.fft.new_spectra(arena, 1), arena.floats(size // 2 + 1)
        self.first_bins, self.widths = arena.ints(BANDS), arena.ints(BANDS)
        self.triangles = arena.matrix(BANDS, int(size / BANDS_PER_NEPER) + 3)

    def init(self, rate_hz: float) -> None:
        self.fft.init()
        samples = len(self.window)
        for n in range(samples):
            self.window[n] = leaning_window(1 - (n + 0.5) / samples, self.taper_share) * 4 / samples
        for band in range(BANDS):
            centre = LOWEST_HZ * math.exp(band / BANDS_PER_NEPER) * self.fft.size / rate_hz
            reach = max(centre / BANDS_PER_NEPER, 1.0)  # Where bands are narrower than bins, this interpolates.
            first = int(centre - reach + 1)
            self.first_bins[band], self.widths[band] = first, int(centre + reach) + 1 - first
            for index in range(self.widths[band]):
                self.triangles[band, index] = 1 - abs(first + index - centre) / reach

    def transform(self, history: Floats, window: Floats, spectrum: Matrix) -> None:
        frame, latest = self.frame, history[len(history) - len(window) :]
        for n in range(len(window)):
            frame[n] = latest[n] * window[n]
        self.fft.forward(frame, spectrum)

    def measure(self, history: Floats, bands: Floats) -> None:
        """[audio-thread]"""
        self.transform(history, self.window, self.spectrum)
        power, real, imaginary = self.power, self.spectrum[0], self.spectrum[1]
        for k in range(len(power)):
            power[k] = real[k] * real[k] + imaginary[k] * imaginary[k]
        for band in range(BANDS):
            bands[band] = dot(self.triangles[band][: self.widths[band]], power[self.first_bins[band] :])


class Reassignment(Struct):
    """Moves each bin's power to its instantaneous frequency, which places low partials far better than a bin does."""

    slope: Floats  # Of the window, scaled so that the correction comes out in bins.
    spectrum: Matrix
    places: Floats  # In bands, counted from one below the first.
    sums: Floats
    lowest_bin: f32

    def layout(self, arena: Arena, source: BandSpectrum, samples: int) -> None:
        self.slope, self.spectrum = arena.floats(samples), source.fft.new_spectra(arena, 1)
        self.places, self.sums = arena.floats(source.fft.size // 2), arena.floats(BANDS + 3)

    def init(self, source: BandSpectrum, rate_hz: float) -> None:
        window = source.window
        self.lowest_bin = f32(LOWEST_HZ * source.fft.size / rate_hz)
        for n in range(1, len(window) - 1):
            self.slope[n] = (window[n + 1] - window[n - 1]) * source.fft.size / (4 * math.pi)

    def measure(self, source: BandSpectrum, history: Floats, bands: Floats) -> None:
        """Sharpen what `source` has just measured. [audio-thread]"""
        source.transform(history, self.slope, self.spectrum)
        places, sums, power, scale = self.places, self.sums, source.power, f32(1) / self.lowest_bin
        real, imaginary = source.spectrum[0], source.spectrum[1]
        slope_real, slope_imaginary = self.spectrum[0], self.spectrum[1]
        for k in range(len(places)):
            error = (slope_imaginary[k] * real[k] - slope_real[k] * imaginary[k]) / (power[k] + f32(1e-30))
            ratio = clamp((f32(i32(k)) - error) * scale, f32(0.5), f32(1000))
            places[k] = clamp(f32(1) + f32(BANDS_PER_NEPER) * fast_log(ratio), f32(0), f32(BANDS + 1))
        fill(sums, f32(0))
        for k in range(len(places)):
            below = int(places[k])
            upper = (places[k] - f32(below)) * power[k]
            sums[below] += power[k] - upper
            sums[below + 1] += upper
        copy(sums[1:], bands)


class NoteFeatures(Struct):
    """A hop in gives `planes`: log power against a running peak, from 0 to about 2, whatever the rate and level."""

    resampler: HopResampler
    long: BandSpectrum
    medium: BandSpectrum
    short: BandSpectrum
    sharp: Reassignment
    hop_frames: int
    inner_rate_hz: float
    peak: f32
    hop: Floats
    history: Floats
    earlier: Matrix  # The medium resolution's power one and two hops ago.
    planes: Matrix

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.hop_frames = hop_frames_at(rate_hz)
        self.inner_rate_hz = rate_hz * HOP_SAMPLES / self.hop_frames
        self.resampler.layout(arena, self.hop_frames, HOP_SAMPLES)
        self.long.layout(arena, LONG_SAMPLES, 4096, 0.15)
        self.medium.layout(arena, 1280, 2048, 0.25)
        self.short.layout(arena, 512, 768, 0.25)
        self.sharp.layout(arena, self.medium, 1280)
        self.hop, self.history = arena.floats(HOP_SAMPLES), arena.floats(LONG_SAMPLES)
        self.earlier, self.planes = arena.matrix(2, BANDS), arena.matrix(PLANES, BANDS)

    def init(self) -> None:
        self.resampler.init()
        self.long.init(self.inner_rate_hz)
        self.medium.init(self.inner_rate_hz)
        self.short.init(self.inner_rate_hz)
        self.sharp.init(self.medium, self.inner_rate_hz)

    def hear(self, samples: Floats) -> None:
        """Take `hop_frames` samples of one channel. [audio-thread]"""
        planes, history, hop = self.planes, self.history, self.hop
        self.resampler.resample(samples, hop)
        for n in range(HOP_SAMPLES):
            hop[n] = clamp(hop[n], -LOUDEST, LOUDEST)
        push(history, hop)
        self.long.measure(history, planes[LONG])
        self.medium.measure(history, planes[MEDIUM])
        self.short.measure(history, planes[SHORT])
        self.sharp.measure(self.medium, history, planes[SHARP])
        copy(self.earlier[1], planes[RISE])
        copy(self.earlier[0], self.earlier[1])
        copy(planes[MEDIUM], self.earlier[0])
        self.peak = largest(planes[SHORT], max(self.peak * PEAK_DECAY, LEAST_PEAK))
        gain = f32(1) / (FLOOR * self.peak)
        for plane in range(PLANES):
            values = planes[plane]
            for band in range(BANDS):
                values[band] = LOG_SCALE * fast_log(f32(1) + gain * values[band])
        rise, now = planes[RISE], planes[MEDIUM]
        for band in range(BANDS):
            rise[band] = clamp(f32(3) * (now[band] - rise[band]), f32(0), f32(3))
