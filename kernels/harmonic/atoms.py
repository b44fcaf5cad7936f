"""The magnitude spectrum as a sum of harmonic atoms, one for each sounding note, fitted frame by frame.

The model is Hennequin, David and Badeau's (ICASSP 2011): partials shaped like the window's transform, at multiples of a
fundamental that is free in every frame. The fit is ours, and causal. One expectation step shares each bin among the
partials that claim it. A partial's share then moves its note's gain, its own deviation, the fundamental and the part's
timbre, in proportion to how clear of other notes it is, so that collisions teach nothing.
"""

import math

from sordino.kernels.harmonic.notes import FREE, GAIN_CARRIED, HELD, RELEASE_S, TOP_HZ, Notes
from sordino.kernels.harmonic.partials import PartialTracker
from sordino.kernels.harmonic.timbre import PARTIALS, piano_inharmonicity
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import address_of, floats_at
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.spectral.fft import RealFft, fft_size_for
from sordino.kernels.spectral.windows import quarter_sine
from sordino.kernels.vectors import add_scaled, dot, fill, total

WINDOW_S = 0.061
TAPER_SHARE = 0.222
LOBE_BINS, LOBE_STEPS = 8, 32  # A lobe's width, and how finely its position within a bin is tabulated.
LOBE_POINTS = 256
SILENCE = f32(1e-12)

FLOOR = f32(0.02)  # Of the mean magnitude: what no note explains.
READINESS = f32(0.02)
FILTER_WEIGHT = f32(0.25)  # How much the Kalman filter's measure of a partial counts beside the spectrum's.
GAIN_RATE, GAIN_PRIOR, LOUD_PARTIALS = f32(0.6), f32(0.05), f32(0.3)
DEVIATION_RATE, DEVIATION_LEAK = f32(0.3), f32(0.03)
PITCH_RATE, PITCH_SETTLE_S = 4.8, 0.04
SETTLE_S = 0.06  # A younger note fills too little of the window to tell of its timbre.
GAIN_IN_TIMBRE = f32(0.5)  # A part that is always loud should be expected to be.
PART_GAIN_S = 0.3


class Atoms(Struct):
    fft: RealFft
    bin_hz: float
    frame_s: float
    window: Floats
    lobes: Matrix
    frame: Floats
    spectrum: Matrix
    magnitudes: Floats  # A sinusoid reads its amplitude.
    model: Floats
    floor: f32
    # Of the note being fitted, by partial.
    surprises: Floats  # The measured log power, less the model's.
    clarities: Floats
    pulls: Floats  # How much it has to say about frequency ...
    offsets_hz: Floats  # ... and what.

    def layout(self, arena: Arena, rate_hz: float) -> None:
        size = fft_size_for(WINDOW_S * rate_hz)
        self.fft.layout(arena, size)
        self.bin_hz = rate_hz / size
        self.window, self.frame = arena.floats(size), arena.floats(size)
        self.lobes = arena.matrix(LOBE_STEPS, LOBE_BINS)
        self.spectrum = self.fft.new_spectra(arena, 1)
        bins = min(int(1.05 * TOP_HZ / self.bin_hz), size // 2 + 1)
        self.magnitudes, self.model = arena.floats(bins), arena.floats(bins)
        self.surprises, self.clarities = arena.floats(PARTIALS), arena.floats(PARTIALS)
        self.pulls, self.offsets_hz = arena.floats(PARTIALS), arena.floats(PARTIALS)

    def init(self, frame_s: float) -> None:
        self.fft.init()
        self.frame_s, size = frame_s, self.fft.size
        window_frames = WINDOW_S * self.bin_hz * size
        for n in range(size):  # Its mean is a half.
            self.window[n] = self.window_at((size - 0.5 - n) / window_frames) * 4 / window_frames
        for step in range(LOBE_STEPS):
            for k in range(LOBE_BINS):
                turns = (k - (LOBE_BINS // 2 - 1) - (step + 0.5) / LOBE_STEPS) * window_frames / size
                real = imaginary = 0.0
                for point in range(LOBE_POINTS):
                    age = (point + 0.5) / LOBE_POINTS
                    real += self.window_at(age) * math.cos(2 * math.pi * turns * age)
                    imaginary += self.window_at(age) * math.sin(2 * math.pi * turns * age)
                self.lobes[step, k] = 2 * math.hypot(real, imaginary) / LOBE_POINTS

    def window_at(self, age: float) -> float:
        """Its peak is late, to see a new note soon, but it ends smoothly, for low side lobes."""
        return (quarter_sine((1 - age) / (1 - TAPER_SHARE)) * quarter_sine(age / TAPER_SHARE)) ** 2

    def measure(self, histories: Matrix) -> None:
        """Take the latest `fft.size` samples of each channel. [audio-thread]"""
        magnitudes, frame, window = self.magnitudes, self.frame, self.window
        real, imaginary = self.spectrum[0], self.spectrum[1]
        fill(magnitudes, f32(0))
        for channel in range(len(histories)):
            history = histories[channel]
            for n in range(len(frame)):
                frame[n] = history[n] * window[n]
            self.fft.forward(frame, self.spectrum)
            for k in range(len(magnitudes)):
                magnitudes[k] += real[k] * real[k] + imaginary[k] * imaginary[k]
        for k in range(len(magnitudes)):
            magnitudes[k] = math.sqrt(magnitudes[k] / f32(len(histories)))
        self.floor = FLOOR * total(magnitudes) / f32(len(magnitudes)) + SILENCE

    def first_bin(self, hz: float) -> int:
        """Return where the lobe of a partial starts, or -1 if it does not lie within the spectrum."""
        first = int(hz / self.bin_hz) - (LOBE_BINS // 2 - 1)
        return first if 0 <= first <= len(self.magnitudes) - LOBE_BINS else -1

    def lobe(self, hz: float) -> Floats:
        return floats_at(address_of(self.lobes[int(hz / self.bin_hz * LOBE_STEPS) % LOBE_STEPS]), LOBE_BINS)

    def draw(self, notes: Notes, note: int, magnitudes: Floats) -> None:
        """Add a note's atom to a spectrum. [audio-thread]"""
        for partial in range(notes.partial_counts[note]):
            hz = notes.partial_hz(note, partial)
            first = self.first_bin(hz)
            if first >= 0:
                amplitude = f32(math.sqrt(notes.expected_power(note, partial, READINESS)))
                add_scaled(magnitudes[first:], self.lobe(hz), amplitude)

    def fit(self, notes: Notes, tracker: PartialTracker) -> None:
        """[audio-thread]"""
        fill(self.model, self.floor)
        for note in range(notes.end):
            if notes.phases[note] != FREE:
                notes.gains[note] -= 0 if notes.phases[note] == HELD else self.frame_s / RELEASE_S
                notes.update_powers(note)
                self.draw(notes, note, self.model)
        for note in range(notes.end):
            if notes.phases[note] != FREE:
                for partial in range(notes.partial_counts[note]):
                    self.observe(notes, tracker, note, partial)
                self.fit_powers(notes, note)
                if notes.phases[note] == HELD:
                    self.fit_frequency(notes, note)

    def observe(self, notes: Notes, tracker: PartialTracker, note: int, partial: int) -> None:
        """The expectation step for one partial."""
        hz = notes.partial_hz(note, partial)
        first = self.first_bin(hz)
        if first < 0:
            self.surprises[partial] = self.clarities[partial] = self.pulls[partial] = self.offsets_hz[partial] = 0
            return
        lobe, magnitudes, model = self.lobe(hz), self.magnitudes[first:], self.model[first:]
        amplitude = f32(math.sqrt(notes.expected_power(note, partial, READINESS)))
        found = found_moment = lobe_moment = share = f32(0)
        for k in range(LOBE_BINS):
            claim = amplitude * lobe[k] * lobe[k] / model[k]
            found += claim * magnitudes[k]
            found_moment += claim * magnitudes[k] * f32(k)
            lobe_moment += lobe[k] * lobe[k] * f32(k)
            share += claim * lobe[k]
        energy = dot(lobe, lobe)
        clarity, log_power = share / energy, f32(2) * fast_log(found / energy + SILENCE)
        self.pulls[partial] = found * clarity * clarity
        self.offsets_hz[partial] = (found_moment / (found + SILENCE * SILENCE) - lobe_moment / energy) * self.bin_hz
        power, variance = tracker.measure(note, partial)
        if variance > 0:
            log_power += FILTER_WEIGHT * (fast_log(power + SILENCE * SILENCE) - log_power)
            clarity = f32(math.sqrt(clarity)) * power / (power + variance)
        self.surprises[partial] = log_power - fast_log(notes.powers[note, partial] + SILENCE * SILENCE)
        self.clarities[partial] = clarity * clarity

    def fit_powers(self, notes: Notes, note: int) -> None:
        part, count = notes.parts[note], notes.partial_counts[note]
        shape, deviations = notes.shapes[note], notes.deviations[note]
        evidence, weights = f32(0), GAIN_PRIOR
        for partial in range(count):
            weight = self.clarities[partial] * fast_exp(LOUD_PARTIALS * (shape[partial] + deviations[partial]))
            evidence += weight * self.surprises[partial]
            weights += weight
        if notes.phases[note] == HELD:
            evidence += GAIN_PRIOR * f32(GAIN_CARRIED * notes.part_gains[part] - notes.gains[note])
            change = GAIN_RATE * evidence / weights
        else:  # A tail may last as long as the room makes it, but never grows.
            change = min(GAIN_RATE * evidence / weights, f32(self.frame_s / RELEASE_S))
        gain = notes.gains[note] = notes.gains[note] + change
        if notes.phases[note] == HELD and not notes.is_stray(note) and notes.ages_s[note] > SETTLE_S:
            notes.part_gains[part] += (gain - notes.part_gains[part]) * self.frame_s / PART_GAIN_S
            audibility = fast_exp(min(f32(0.5) * gain, f32(0)))
            for partial in range(count):
                heard = shape[partial] + deviations[partial] + self.surprises[partial] - change + GAIN_IN_TIMBRE * gain
                difference, weight = heard - notes.first_guesses[note, partial], self.clarities[partial] * audibility
                notes.timbres.learn(part, notes.pitches[note], partial, difference, weight)
        rate = DEVIATION_RATE * f32(notes.reverberance * min(notes.ages_s[note] / SETTLE_S, 1.0))
        for partial in range(count):
            step = rate * self.clarities[partial] * (self.surprises[partial] - change)
            deviations[partial] += step - DEVIATION_LEAK * deviations[partial]
        notes.update_powers(note)

    def fit_frequency(self, notes: Notes, note: int) -> None:
        """Regress the partials' offsets on their number, for the fundamental, and on its cube, for the stiffness."""
        linear = cubic = fourth = sixth = 0.0
        second = 1e-30
        for partial in range(notes.partial_counts[note]):
            number, pull = partial + 1.0, self.pulls[partial]
            linear += pull * self.offsets_hz[partial] * number
            cubic += pull * self.offsets_hz[partial] * number**3
            second, fourth, sixth = second + pull * number**2, fourth + pull * number**4, sixth + pull * number**6
        notes.retune(note, PITCH_RATE * linear / second * min(notes.ages_s[note] / PITCH_SETTLE_S, 1.0))
        if notes.is_played(note) and notes.ages_s[note] > SETTLE_S:
            part, hz = notes.parts[note], notes.fundamentals_hz[note]
            notes.timbres.learn_tuning(part, hz / notes.written_hz[note])
            slope_hz, scale = hz * piano_inharmonicity(notes.pitches[note]) / 2, 1 / math.sqrt(notes.level)
            gradient = 2 * slope_hz * (cubic - linear * fourth / second)
            notes.timbres.learn_stiffness(part, scale * gradient, scale * slope_hz**2 * (sixth - fourth**2 / second))
