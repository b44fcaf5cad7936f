"""Notes and pitches where no instrument plays: python -m bench.false_notes FOLDER...

Each FOLDER holds recordings of one kind, such as noise or speech. The first 10 s of each are heard at a usual level and
at a faint one, after half a second of silence. Silence, mains hum and buzzes are made here.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile

import sordino
from sordino.kernels.jit import Doubles
from sordino.kernels.units import amplitude_of

from .tables import header, row

Sound = tuple[Doubles, int]
SECONDS, RATE_HZ = 10, 16_000
LEVELS_DB = -26, -60


def mains(hz: float, harmonics: range) -> Sound:
    times_s = np.arange(SECONDS * RATE_HZ) / RATE_HZ
    return np.sum([np.sin(2 * np.pi * n * hz * times_s) / n for n in harmonics], axis=0), RATE_HZ


def recording(path: Path) -> Sound:
    audio, rate_hz = soundfile.read(path, always_2d=True)
    return audio[: SECONDS * rate_hz].mean(axis=1), rate_hz


def counts(sound: Sound, level_db: float) -> list[float]:
    """Return the seconds, the notes live and offline, and the seconds with a pitch."""
    samples, rate_hz = sound
    audio = np.r_[np.zeros(rate_hz // 2), samples * amplitude_of(level_db) / (samples.std() or 1)]
    notes = (len(sordino.transcribe(audio, rate_hz, offline=offline).notes) for offline in (False, True))
    times_s, pitches = sordino.track_pitches(audio, rate_hz)
    return [len(samples) / rate_hz, *notes, times_s[1] * sum(len(hz) > 0 for hz in pitches)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    kinds = {
        "silence": [(np.zeros(SECONDS * RATE_HZ), RATE_HZ)],
        "hum at 50 and 60 Hz": [mains(hz, range(1, 6)) for hz in (50, 60)],
        "buzz at 50, 60, 100 and 120 Hz": [mains(hz, range(1, 60)) for hz in (50, 60, 100, 120)],
        **{folder.name: list(map(recording, sorted(folder.iterdir()))) for folder in parser.parse_args().folders},
    }
    header("", "RMS, dBFS", "seconds", "`transcribe`: notes", "with `--offline`", "`pitch`: time with a pitch")
    for kind, sounds in kinds.items():
        for level_db in LEVELS_DB:
            seconds, live, offline, pitched_s = np.sum([counts(sound, level_db) for sound in sounds], axis=0)
            row(kind, level_db, f"{seconds:.0f}", int(live), int(offline), f"{pitched_s / seconds:.1%}")


if __name__ == "__main__":
    main()
