"""synctoolbox's aligner (MrMsDTW on chroma and onsets), for `bench.aligning`: PYTHON aligning_peer.py GIVEN FOUND"""

import sys
import time
from typing import Any

import librosa
import numpy as np
import pandas as pd
from synctoolbox.dtw.mrmsdtw import sync_via_mrmsdtw
from synctoolbox.dtw.utils import make_path_strictly_monotonic
from synctoolbox.feature.chroma import pitch_to_chroma, quantize_chroma
from synctoolbox.feature.csv_tools import df_to_pitch_features, df_to_pitch_onset_features
from synctoolbox.feature.dlnco import pitch_onset_features_to_DLNCO
from synctoolbox.feature.pitch import audio_to_pitch_features
from synctoolbox.feature.pitch_onset import audio_to_pitch_onset_features
from synctoolbox.feature.utils import estimate_tuning

RATE_HZ, FEATURE_HZ = 22_050, 50
STEP_WEIGHTS, LARGEST_RECTANGLE = np.array([1.5, 1.5, 2.0]), 10**6


def features(pitches: Any, peaks: Any) -> tuple[Any, Any]:
    chroma = quantize_chroma(pitch_to_chroma(pitches))
    return chroma, pitch_onset_features_to_DLNCO(peaks, chroma.shape[1])


def align(audio: Any, notes: Any) -> Any:
    cents = estimate_tuning(audio, RATE_HZ)
    heard = features(
        *(each(audio, tuning_offset=cents) for each in (audio_to_pitch_features, audio_to_pitch_onset_features))
    )
    columns = {"start": notes["start_s"], "duration": notes["end_s"] - notes["start_s"], "pitch": notes["pitch"]}
    table = pd.DataFrame(columns | {"velocity": notes["velocity"], "instrument": "any"})
    written = features(df_to_pitch_features(table, FEATURE_HZ), df_to_pitch_onset_features(table))
    path = sync_via_mrmsdtw(
        heard[0], written[0], heard[1], written[1], step_weights=STEP_WEIGHTS, threshold_rec=LARGEST_RECTANGLE
    )
    played_s, written_s = make_path_strictly_monotonic(path) / FEATURE_HZ
    notes = notes.copy()
    for edge in ("start_s", "end_s"):
        notes[edge] = np.interp(notes[edge], written_s, played_s)
    return notes


def main() -> None:
    given = np.load(sys.argv[1])
    audio = librosa.resample(given["audio"], orig_sr=int(given["rate_hz"]), target_sr=RATE_HZ)
    align(audio[: 8 * RATE_HZ], given["notes"][:20])  # Compiling is not timed.
    start_s = time.process_time()
    notes = align(audio, given["notes"])
    np.savez(sys.argv[2], notes=notes, cpu_s=time.process_time() - start_s)


if __name__ == "__main__":
    main()
