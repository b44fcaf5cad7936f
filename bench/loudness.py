"""How near `loudness` comes to its target, by ffmpeg's meter: python -m bench.loudness FOLDER

The first four recordings of speech in FOLDER are cut or repeated to each length, and fed in at several levels.
"""

import argparse
import itertools
import re
import subprocess
from pathlib import Path

import numpy as np

from sordino import Chain, Loudness
from sordino.rt.engine.stream import Audio
from sordino.rt.tasks.files import audio_files_in

from .quality import read
from .tables import header, row

RATE_HZ = 48_000
LENGTHS_S, LEVELS_LUFS, TARGETS_LUFS = (5, 15, 30), (-48, -29, -10), (-16, -28)


def metered(audio: Audio) -> tuple[float, float]:
    """Return the integrated loudness in LUFS, and the true peak in dB."""
    command = f"ffmpeg -f f32le -ar {RATE_HZ} -ac 1 -i - -af ebur128=peak=true:framelog=verbose -f null -".split()
    log = subprocess.run(command, input=audio.tobytes(), capture_output=True, check=True).stderr.decode()
    lufs, peak_db = (float(re.findall(rf"{label}: +(\S+)", log)[-1]) for label in (" I", "Peak"))
    return lufs, peak_db


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    recordings = [read(path, RATE_HZ) for path in audio_files_in(parser.parse_args().folder)[:4]]
    header("seconds", "largest error, LU", "highest true peak, dB")
    for length_s in LENGTHS_S:
        errors_lu, peaks_db = [], []
        for recording in recordings:
            own_lufs, _ = metered(audio := np.resize(recording, length_s * RATE_HZ))
            for level_lufs, target_lufs in itertools.product(LEVELS_LUFS, TARGETS_LUFS):
                source = audio * 10 ** ((level_lufs - own_lufs) / 20)
                lufs, peak_db = metered(Chain(Loudness(target_lufs=target_lufs)).render(source, RATE_HZ))
                errors_lu.append(abs(lufs - target_lufs))
                peaks_db.append(peak_db)
        row(f"{length_s}", f"{max(errors_lu):.1f}", f"{max(peaks_db):.1f}")


if __name__ == "__main__":
    main()
