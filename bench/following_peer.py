"""pymatchmaker's live followers, in an environment of their own: PYTHON bench/following_peer.py METHOD FOLDER...

Each FOLDER holds a piece: a FLAC file for each part, `score.mid` and `onsets.csv`.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import partitura
import soundfile
from matchmaker import Matchmaker


def judge(method: str, piece: Path) -> tuple[float, float, float]:
    """Return the shares of the notes within 50 and 100 ms, and the share of a core once the score is prepared."""
    stems, rates_hz = zip(*map(soundfile.read, piece.glob("*.flac")), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(mixture := Path(folder, "mixture.wav"), sum(stems), rates_hz[0], "FLOAT")
        peer, start_s = Matchmaker(piece / "score.mid", mixture, method=method), time.process_time()
        list(peer.run(verbose=False))
        load = (time.process_time() - start_s) * rates_hz[0] / len(stems[0])
    beats, times_s = peer.score_follower.alignment_path
    labels = np.genfromtxt(piece / "onsets.csv", delimiter=",", names=True)
    written_s = np.sort(partitura.load_performance_midi(piece / "score.mid").note_array()["onset_sec"])
    written_beats = np.sort(peer.score_part.note_array()["onset_beat"])
    wanted = np.interp(labels["score_s"], written_s[[0, -1]], written_beats[[0, -1]])  # The scores have one tempo.
    reached = np.searchsorted(np.maximum.accumulate(beats), wanted - 0.01)
    errors_s = np.abs(np.append(times_s, np.inf)[reached] - labels["performance_s"])
    return float(np.mean(errors_s <= 0.05)), float(np.mean(errors_s <= 0.1)), load


def main() -> None:
    for piece in map(Path, sys.argv[2:]):
        print(
            piece.name, "{:.1%} within 50 ms, {:.1%} within 100 ms, {:.1%} of a core".format(*judge(sys.argv[1], piece))
        )


if __name__ == "__main__":
    main()
