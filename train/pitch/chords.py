"""Single notes as a player and a room would change them, and the peaks of their frames."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.ndimage import map_coordinates
from scipy.signal import fftconvolve

from sordino.kernels.jit import Doubles, Floats, Matrix
from sordino.kernels.pitch.duan_zhang.likelihood import HIGHEST_PITCH, LOWEST_PITCH, REACH
from sordino.kernels.pitch.duan_zhang.runs import PeakRun
from sordino.kernels.pitch.peaks import MOST_PEAKS, WINDOW_SAMPLES
from sordino.rt.compiled.native import new_run
from sordino.train.notes.bank import HELD_PROGRAMS, OVERSAMPLING, RATE_HZ, Tone, font_instruments

WIND_AND_BOWED = (40, 41, 42, 43, 56, 57, 58, 60, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73)  # General MIDI programs.
PLAYED_SAMPLES = RATE_HZ * 6 // 10
FRAMES_PER_NOTE = 6


def wind_and_bowed(font: Path) -> list[Tone]:
    """Return the notes that are in range and long enough."""
    instruments = font_instruments(font, {program: HELD_PROGRAMS[program] for program in WIND_AND_BOWED})
    tones = [tone for instrument in instruments for tone in instrument if len(tone.samples) > 3 * PLAYED_SAMPLES]
    return [tone for tone in tones if LOWEST_PITCH - REACH < tone.pitch < HIGHEST_PITCH + REACH]


def played_frames(rng: Generator, tone: Tone) -> tuple[Matrix, float]:
    """Return frames of unit power, and their pitch. Samples alone are too steady, too dry and too clean."""
    shift, times_s = rng.uniform(-1.5, 1.5), np.arange(PLAYED_SAMPLES) / RATE_HZ
    vibrato = rng.uniform(0, 0.4) ** 2 * np.sin(2 * np.pi * (rng.uniform(4, 7) * times_s + rng.random()))
    sound: Floats = map_coordinates(tone.samples, [np.cumsum(OVERSAMPLING * 2 ** ((shift + vibrato) / 12))], order=1)
    room = rng.standard_normal(PLAYED_SAMPLES) * 1e-3 ** (times_s / rng.uniform(0.2, 1))
    room *= 10 ** (rng.uniform(-30, -5) / 20) / np.linalg.norm(room)
    sound = sound + fftconvolve(sound, room)[:PLAYED_SAMPLES]
    starts = rng.integers(RATE_HZ // 20, PLAYED_SAMPLES - WINDOW_SAMPLES, FRAMES_PER_NOTE)
    frames = sound[starts[:, None] + np.arange(WINDOW_SAMPLES)]
    noise = 10 ** (rng.uniform(-65, -40) / 20) * rng.standard_normal(frames.shape)
    return (frames / frames.std(axis=1, keepdims=True) + noise).astype(np.float32), tone.pitch + shift


def peaks_of(frames: Matrix) -> tuple[Matrix, Matrix]:
    """Return pitches and levels, padded with NaN, from the kernel that finds them when the method runs."""
    run, library = new_run(PeakRun, RATE_HZ)
    run.frames = frames
    run.pitches, run.levels_db = np.full((2, len(frames), MOST_PEAKS), np.nan, np.float32)
    library.functions["run"](run.address)
    return run.pitches, run.levels_db


def nearest_harmonics(intervals: Doubles) -> tuple[Doubles, Doubles]:
    """Return the harmonic that each interval above a fundamental is nearest to, and the deviation from it."""
    harmonics = np.maximum(np.round(2 ** (intervals / 12)), 1)
    return harmonics, intervals - 12 * np.log2(harmonics)


def frame_pitches(pitches: Matrix, levels_db: Matrix, nominal: Doubles) -> Doubles:
    """Return the pitch of each frame of a single note, from its lower harmonics. NaN where it has none."""
    harmonics, deviations = nearest_harmonics(pitches - nominal[:, None])
    weights = np.where((abs(deviations) < REACH) & (harmonics <= 10), harmonics * 10 ** (levels_db / 20), np.nan)
    with np.errstate(invalid="ignore"):
        result: Doubles = nominal + np.nansum(weights * deviations, axis=1) / np.nansum(weights, axis=1)
    return result
