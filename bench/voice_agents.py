"""The speech probability beside its peers', and the cost of a stream: python -m bench.voice_agents DATA

DATA is as for bench.quality. Silero's row needs `pip install onnxruntime` and `pip install --no-deps silero-vad`.
"""

import argparse
import ctypes
import importlib.metadata
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from pywebrtc_audio import VoiceDetector
from scipy import ndimage, stats

import sordino

from .peers import RNNOISE_FRAME, Audio, rnnoise_library
from .quality import evaluation_sets, resampled
from .tables import header, row

RATE_HZ, FRAME = 16_000, 160
SPEECH_DB, BRIDGED_FRAMES = -30, 20  # Under the loudest frame; shorter gaps lie within a phrase.
SILERO_FRAME, SILERO_CONTEXT = 512, 64
STREAMS = 200
CHAIN = sordino.Chain(sordino.Denoise(music="remove"))


def frames_of(audio: Audio, size: int) -> Audio:
    return audio[: len(audio) // size * size].reshape(-1, size)


def ours(audio: Audio) -> Iterator[float]:
    stream = CHAIN.open(RATE_HZ)
    for frame in frames_of(resampled(audio, 48_000, RATE_HZ), FRAME):
        stream.process(frame)
        yield stream.state_of(sordino.Denoise).speech_probability


def webrtc(audio: Audio) -> Iterator[float]:
    yield from map(VoiceDetector(RATE_HZ).process, frames_of(resampled(audio, 48_000, RATE_HZ), FRAME))


def rnnoise(audio: Audio) -> Iterator[float]:
    library = rnnoise_library()
    state = library.rnnoise_create(None)
    for frame in frames_of(32767 * audio, RNNOISE_FRAME):
        yield library.rnnoise_process_frame(state, frame.ctypes.data, frame.ctypes.data)
    library.rnnoise_destroy(ctypes.c_void_p(state))


def silero(audio: Audio) -> Iterator[float]:
    """Its frames are longer, so each answer stands until the next."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    path = importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    session, state = onnxruntime.InferenceSession(str(path), options), np.zeros((2, 1, 128), np.float32)
    samples, done, probability = np.pad(resampled(audio, 48_000, RATE_HZ), (SILERO_CONTEXT, 0)), 0, 0.0
    for end in range(FRAME, len(samples) - SILERO_CONTEXT + 1, FRAME):
        if end >= done + SILERO_FRAME:
            window = samples[None, done : done + SILERO_CONTEXT + SILERO_FRAME]
            output, state = session.run(None, {"input": window, "state": state, "sr": np.array(RATE_HZ)})
            done, probability = done + SILERO_FRAME, output.item()
        yield probability


DETECTORS: dict[str, Callable[[Audio], Iterator[float]]] = {
    "sordino": ours,
    "WebRTC": webrtc,
    "RNNoise": rnnoise,
    "Silero": silero,
}


def speech_frames(clean: Audio) -> NDArray[np.bool_]:
    power = np.mean(frames_of(clean, RNNOISE_FRAME) ** 2, axis=1)
    is_loud = np.pad(power > power.max() * 10 ** (SPEECH_DB / 10), BRIDGED_FRAMES)
    return np.asarray(ndimage.binary_closing(is_loud, np.ones(BRIDGED_FRAMES))[BRIDGED_FRAMES:-BRIDGED_FRAMES])


def resident_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0])


def measure_cost(audio: Audio) -> None:
    blocks = [(32767 * block).astype("<i2").tobytes() for block in frames_of(audio, 2 * FRAME)]
    CHAIN.open(RATE_HZ)
    before_bytes, times_s = resident_bytes(), [time.process_time()]
    streams = [CHAIN.open(RATE_HZ) for _ in range(STREAMS)]
    times_s.append(time.process_time())
    for block in blocks:
        for stream in streams:
            stream.process(block)
            _ = stream.state_of(sordino.Denoise).speech_probability
    times_s.append(time.process_time())
    megabytes = (resident_bytes() - before_bytes) / STREAMS / 1e6
    for stream in streams:
        stream.reset()
    open_s, busy_s, reset_s = np.diff([*times_s, time.process_time()]) / STREAMS
    load = busy_s * RATE_HZ / len(audio)
    header("to open", "to reset", "memory", "share of a core")
    row(f"{1000 * open_s:.1f} ms", f"{1000 * reset_s:.1f} ms", f"{megabytes:.1f} MB", f"{load:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    pairs = evaluation_sets(parser.parse_args().data)["hard"]
    truths = [speech_frames(clean) for clean, _, _ in pairs]
    is_speech = np.concatenate(truths)
    header("detector", "area under the ROC curve", "speech found at 0.5", "false alarms at 0.5")
    for name, detect in DETECTORS.items():
        runs = [list(detect(noisy))[: len(truth)] for (_, noisy, _), truth in zip(pairs, truths, strict=True)]
        speech, rest = (np.concatenate(runs)[which] for which in (is_speech, ~is_speech))
        area = stats.mannwhitneyu(speech, rest).statistic / (len(speech) * len(rest))
        row(name, f"{area:.3f}", f"{np.mean(speech > 0.5):.0%}", f"{np.mean(rest > 0.5):.0%}")
    print()
    measure_cost(resampled(pairs[0][1], 48_000, RATE_HZ)[:RATE_HZ])


if __name__ == "__main__":
    main()
