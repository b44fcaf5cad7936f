"""`ms` and `spp` against VOICEBOX's routines, on the same periodograms: python -m bench.voicebox DATA VOICEBOX

DATA is that of bench/trackers.py, and VOICEBOX the folder that holds v_estnoisem.m. It needs Octave.
"""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.io

from sordino import NoiseTracker
from sordino.kernels.units import amplitude_of
from sordino.rt.base.short_time import Reals, mean_power, short_time_spectra
from sordino.rt.tools.evaluation.material import load_noises, load_speech

from .tables import header, row

RATE_HZ, SECONDS, WINDOW_FRAMES, HOPS_FRAMES = 16_000, 20, 512, (256, 128)
SNRS_DB = {"babble": 0, "car": 5, "traffic": 10, "factory": 15}
ROUTINES = {"ms": "v_estnoisem", "spp": "v_estnoiseg"}
SKIPPED_S = 2, 5


def voicebox_estimate(folder: Path, routine: str, powers: Reals, hop_s: float) -> Reals:
    with tempfile.TemporaryDirectory() as scratch:
        scipy.io.savemat(Path(scratch, "in.mat"), {"powers": powers.astype(float), "hop_s": hop_s})
        script = f"load in.mat; noise = {routine}(powers, hop_s); save -v6 out.mat noise"
        subprocess.run(
            ["octave-cli", "--quiet", "--path", folder.absolute(), "--eval", script], cwd=scratch, check=True
        )
        return np.asarray(scipy.io.loadmat(Path(scratch, "out.mat"))["noise"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("voicebox", type=Path)
    options, window = parser.parse_args(), np.hanning(WINDOW_FRAMES + 1)[:-1]
    speech = load_speech(options.data / "clean", RATE_HZ, SECONDS * RATE_HZ)
    noises = load_noises([options.data / f"noise/{name}.flac" for name in SNRS_DB], RATE_HZ, len(speech))
    header("tracker", *(f"from {seconds} s on" for seconds in SKIPPED_S))
    for tracker, routine in ROUTINES.items():
        means_db = []
        for (name, snr_db), hop_frames in itertools.product(SNRS_DB.items(), HOPS_FRAMES):
            audio, hop_s = amplitude_of(snr_db) * speech + noises[name], hop_frames / RATE_HZ
            powers = mean_power(short_time_spectra(audio[:, None], window, hop_frames))
            ours = NoiseTracker(tracker, RATE_HZ, window, hop_frames).follow(powers)
            apart_db = np.abs(10 * np.log10(ours / voicebox_estimate(options.voicebox, routine, powers, hop_s)))
            means_db.append([apart_db[round(seconds / hop_s) :].mean() for seconds in SKIPPED_S])
        row(f"`{tracker}`", *(f"{worst_db:.2g} dB" for worst_db in np.max(means_db, axis=0)))


if __name__ == "__main__":
    main()
