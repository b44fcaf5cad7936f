"""Single notes to make music from: out of sound fonts and folders of recordings."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import mido
import numpy as np
import soundfile
import soxr

from sordino.kernels.jit import Floats
from sordino.kernels.units import hz_of

RATE_HZ = 16_000
OVERSAMPLING = 2  # Notes are kept at twice the rate, so that simple interpolation can transpose them.
NOTE_RATE_HZ = OVERSAMPLING * RATE_HZ
LONGEST_S = 5
ALL_SOUND_OFF = 120
# General MIDI programs, counted from 0, and their ranges. Organs are left out, since their stops add octaves.
HELD_PROGRAMS = {
    20: (40, 88), 22: (55, 90), 40: (55, 98), 41: (48, 86), 42: (36, 76), 43: (28, 58), 48: (36, 90), 52: (43, 80),
    53: (43, 80), 56: (54, 86), 57: (36, 72), 58: (28, 58), 59: (54, 82), 60: (38, 77), 64: (56, 87), 65: (49, 81),
    66: (44, 76), 67: (36, 68), 68: (58, 91), 69: (52, 81), 70: (34, 73), 71: (50, 91), 72: (74, 104), 73: (60, 96),
    74: (60, 94), 110: (55, 90),
}  # fmt: skip
PLUCKED_PROGRAMS = {4: (30, 96), 6: (30, 88), 11: (53, 89), 24: (40, 84), 25: (40, 84), 27: (40, 84), 33: (28, 60)}
PIANO_PROGRAMS = {0: (21, 108)}


@dataclass
class Tone:
    pitch: float  # As measured, in MIDI numbers.
    force: float  # From 0, the instrument's softest recording, to 1.
    samples: Floats


Instrument = list[Tone]


def measured_pitch(samples: Floats, key: int) -> float:
    """Return the pitch near `key` at which the first partials are strongest."""
    part = samples[: RATE_HZ * 3 // 2]
    power = np.abs(np.fft.rfft(part * np.hanning(len(part)), 4 * RATE_HZ)) ** 2
    offsets = np.linspace(-0.6, 0.6, 121)
    bins = 4 * hz_of(key, 0) * np.outer(2 ** (offsets / 12), np.arange(1, 5))
    weights = np.interp(bins, np.arange(len(power)), power, right=0).sum(axis=1) ** 2
    return key + float(weights @ offsets / weights.sum())


def tone_of(samples: Floats, pitch: float, force: float) -> Tone:
    """Cut the silence off a note at `RATE_HZ`, and bring its loudest 50 ms to a level of 1."""
    size = np.abs(samples)
    start = max(int(np.argmax(size > 0.08 * size[: RATE_HZ // 2].max())) - RATE_HZ // 500, 0)
    samples = samples[start : start + LONGEST_S * RATE_HZ]
    blocks = RATE_HZ // 20
    levels = np.sqrt(np.mean(samples[: len(samples) // blocks * blocks].reshape(-1, blocks) ** 2, axis=1))
    audible = samples[: (np.flatnonzero(levels > 3e-3 * levels.max())[-1] + 1) * blocks] / levels.max()
    return Tone(pitch, force, soxr.resample(audible.astype(np.float32), RATE_HZ, NOTE_RATE_HZ))


def folder_instrument(folder: Path) -> Instrument:
    """Read recordings named KEY-LAYER, as in `60-2.flac`, where layers count up from the softest."""
    named = {path: re.fullmatch(r"(\d+)-(\d+)", path.stem) for path in sorted(folder.iterdir())}
    notes = [(path, int(match[1]), int(match[2])) for path, match in named.items() if match]
    layers, tones = sorted({layer for _, _, layer in notes}), []
    for path, key, layer in notes:
        with soundfile.SoundFile(path) as file:
            first_channel = file.read((LONGEST_S + 1) * file.samplerate, "float32", always_2d=True)[:, 0]
            samples = soxr.resample(first_channel, file.samplerate, RATE_HZ)
        tones.append(tone_of(samples, measured_pitch(samples, key), (layers.index(layer) + 0.5) / len(layers)))
    return tones


def font_notes(font: Path, program: int, notes: list[tuple[int, int]], channel: int = 0) -> list[Floats]:
    """Have FluidSynth play each key at its velocity, for three seconds."""
    held_s, slot_s = 3, 4
    track = [mido.Message("program_change", channel=channel, program=program)]
    for key, velocity in notes:  # At the default tempo, a tick is half a second.
        track.append(mido.Message("note_on", channel=channel, note=key, velocity=velocity))
        track.append(mido.Message("control_change", channel=channel, control=ALL_SOUND_OFF, time=2 * held_s))
        track.append(mido.Message("note_off", channel=channel, note=key, time=2 * (slot_s - held_s)))
    with tempfile.TemporaryDirectory() as folder:
        score, sound = Path(folder, "notes.mid"), Path(folder, "notes.wav")
        mido.MidiFile(ticks_per_beat=1, tracks=[mido.MidiTrack(track)]).save(score)
        options = f"-niq -R0 -C0 -Ofloat -r{NOTE_RATE_HZ} -o synth.dynamic-sample-loading=1".split()
        subprocess.run(["fluidsynth", *options, "-F", sound, font, score], check=True, capture_output=True)
        audio = soxr.resample(soundfile.read(sound, dtype="float32")[0].mean(axis=1), NOTE_RATE_HZ, RATE_HZ)
    return [audio[index * slot_s * RATE_HZ :][: held_s * RATE_HZ] for index in range(len(notes))]


def font_instruments(font: Path, programs: dict[int, tuple[int, int]]) -> Iterator[Instrument]:
    """Take every third key of each program, soft and loud."""
    for program, (lowest, highest) in programs.items():
        notes = [(key, velocity) for key in range(lowest, highest + 1, 3) for velocity in (55, 110)]
        yield [
            tone_of(slot, measured_pitch(slot, key), velocity / 127)
            for slot, (key, velocity) in zip(font_notes(font, program, notes), notes, strict=True)
            if np.abs(slot).max() > 1e-5
        ]
