"""Fit a spectrum and an envelope to each key of some sound fonts.

python -m sordino.train.piano piano FluidR3_GM.sf2 MuseScore_General_Full.sf2 TimGM6mb.sf2
python -m sordino.train.piano guitar FluidR3_GM.sf2
"""

import argparse
from pathlib import Path

import numpy as np

from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.kernels.pitch.piano.events import ENVELOPE_FRAMES
from sordino.kernels.pitch.piano.spectrum import HOP_S
from sordino.rt.music.piano import INSTRUMENTS, Piano, unit_rows
from sordino.rt.music.piano_learning import Passes
from sordino.train.notes.bank import NOTE_RATE_HZ, Tone, font_instruments

PROGRAMS = {"piano": 0, "guitar": 24}
SPECTRUM_FRAMES = slice(2, 8)  # A note is found by its start.


def fit(tones: list[Tone]) -> Piano:
    """Average, for each key, the rank-one factors of its tones."""
    hop = round(HOP_S * NOTE_RATE_HZ)
    keys = np.array([round(tone.pitch) - LOWEST_KEY for tone in tones])
    spectra, envelopes = [], []
    for tone in tones:
        samples = np.pad(tone.samples, (hop // 2, ENVELOPE_FRAMES * hop))[: ENVELOPE_FRAMES * hop]
        magnitudes = Passes(NOTE_RATE_HZ).spectrogram([samples])
        spectra.append(magnitudes[SPECTRUM_FRAMES].sum(axis=0))
        amplitudes = magnitudes @ spectra[-1]
        envelopes.append(np.sqrt(amplitudes / amplitudes.max()))
    members = keys == np.arange(KEYS)[:, None]
    if not members.any(axis=1).all():
        raise SystemExit("these fonts leave some keys without a tone")
    shares = (members / members.sum(axis=1, keepdims=True)).astype(np.float32)
    return Piano(unit_rows(np.sqrt(shares @ unit_rows(np.array(spectra)) ** 2)), shares @ np.array(envelopes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instrument", choices=PROGRAMS)
    parser.add_argument("fonts", type=Path, nargs="+")
    options = parser.parse_args()
    thirds = [{PROGRAMS[options.instrument]: (LOWEST_KEY + step, LOWEST_KEY + KEYS - 1)} for step in range(3)]
    played = (tones for font in options.fonts for third in thirds for tones in font_instruments(font, third))
    fit([tone for tones in played for tone in tones]).save(INSTRUMENTS[options.instrument])


if __name__ == "__main__":
    main()
