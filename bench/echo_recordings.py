"""Echo and noise removed from recordings of real laptops: `python -m bench.echo_recordings DATA`.

DATA has `clean`, `echo/far` and `echo/both`, all at 16 kHz. The last two each have the folders `mic` and `loudspeaker`.
AECMOS needs `pip install speechmos librosa onnxruntime`.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from pesq import pesq
from pystoi import stoi
from pywebrtc_audio import AudioProcessor
from speechmos import aecmos

from sordino import Chain, Denoise

from .echo_scenes import ratio_db
from .tables import header, row

RATE_HZ, TALKERS, MOST_DB = 16_000, 3, 60
TALKER_START_FRAMES = 3 * RATE_HZ
WEBRTC_LAG_FRAMES = 224
HEADROOM = 4  # For the talker who is added.
Audio = NDArray[np.float32]
Canceller = Callable[[Audio, Audio], Audio]


def ours(mic: Audio, played: Audio) -> Audio:
    return Chain(Denoise(echo=True)).render(mic, RATE_HZ, side=played)


def webrtcs(mic: Audio, played: Audio) -> Audio:
    processor = AudioProcessor(RATE_HZ, echo_cancellation=True, noise_suppression=True)
    output: Audio = processor.process(*(np.pad(each, (0, WEBRTC_LAG_FRAMES)) for each in (mic, played)))
    return output[WEBRTC_LAG_FRAMES:]


CANCELLERS: dict[str, Canceller] = {"unprocessed": lambda mic, played: mic, "sordino": ours, "WebRTC": webrtcs}


def recordings(folder: Path) -> Iterator[tuple[Audio, Audio]]:
    for path in sorted(folder.glob("mic/*.flac")):
        mic = soundfile.read(path, dtype="float32")[0]
        yield mic, soundfile.read(folder / "loudspeaker" / path.name, len(mic), dtype="float32", fill_value=0)[0]


def far_scores(cancel: Canceller, data: Path) -> Iterator[tuple[float, float, float]]:
    talkers = sorted(data.glob("clean/*.flac"))
    for index, (mic, played) in enumerate(recordings(data / "echo/far")):
        echo = mic / np.float32(HEADROOM)
        removed_db, late = min(ratio_db(echo, cancel(echo, played)), MOST_DB), echo[TALKER_START_FRAMES:]
        for path in talkers[TALKERS * index :][:TALKERS]:
            talker = np.resize(soundfile.read(path, dtype="float32")[0], len(late))
            talker *= np.linalg.norm(late) / np.linalg.norm(talker)
            output = cancel(echo + np.pad(talker, (TALKER_START_FRAMES, 0)), played)[TALKER_START_FRAMES:]
            yield removed_db, pesq(RATE_HZ, talker, output, "wb"), stoi(talker, output, RATE_HZ)


def double_talk_scores(cancel: Canceller, data: Path) -> Iterator[tuple[float, float]]:
    for mic, played in recordings(data / "echo/both"):
        vote = aecmos.run({"lpb": played, "mic": mic, "enh": cancel(mic, played).clip(-1, 1)}, RATE_HZ, "dt")
        yield vote["echo_mos"], vote["deg_mos"]


def main(data: Path) -> None:
    header("", "echo removed", "a talker over the echo: PESQ / STOI", "real double talk, AECMOS: echo / talker")
    for name, cancel in CANCELLERS.items():
        removed_db, quality, clarity = np.mean(list(far_scores(cancel, data)), axis=0)
        echo_mos, talker_mos = np.mean(list(double_talk_scores(cancel, data)), axis=0)
        row(name, f"{removed_db:.1f} dB", f"{quality:.2f} / {clarity:.3f}", f"{echo_mos:.2f} / {talker_mos:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
