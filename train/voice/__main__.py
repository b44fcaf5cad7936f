"""Fit the clean-speech model: python -m sordino.train.voice OUTPUT.npz FOLDER ... --credit TEXT ..."""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.voice.mixture import COMPONENTS
from sordino.rt.voice.hearing import hear
from sordino.rt.voice.speech_model import FORMAT

RATE_HZ = 16_000
FILES_PER_FOLDER, LONGEST_S = 200, 8
ITERATIONS, CHUNK_FRAMES = 25, 4096
LEAST_LOG_POWER = -14.0  # 60 dB under the speech's level. What is fainter tells only of the recording.
LEAST_VARIANCE = 0.1


def clean_frames(folders: list[Path], random: np.random.Generator) -> Matrix:
    """Return the frames of a random choice of files. Each is heard twice, so that its level is known throughout."""
    parts = []
    for folder in folders:
        paths = sorted(folder.iterdir())
        for index in random.permutation(len(paths))[:FILES_PER_FOLDER]:
            audio, rate_hz = soundfile.read(paths[index], dtype="float32", always_2d=True)
            audio = soxr.resample(audio[: LONGEST_S * rate_hz, 0], rate_hz, RATE_HZ)
            observed = hear(np.tile(audio, 2), RATE_HZ).observed
            parts.append(observed[len(observed) // 2 :])
    return np.maximum(np.concatenate(parts), np.float32(LEAST_LOG_POWER))


def posteriors_of(moments: Matrix, weights: Floats, means: Matrix, variances: Matrix) -> Matrix:
    """`moments` has each frame's values, then their squares."""
    offsets = np.log(weights) - 0.5 * np.sum(means**2 / variances + np.log(variances), axis=1)
    scores = moments @ np.hstack([means / variances, -0.5 / variances]).T + offsets
    posteriors: Matrix = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    return posteriors


def fit(frames: Matrix, random: np.random.Generator) -> dict[str, Matrix]:
    """Run expectation-maximisation from random frames, then count which component follows which."""
    chunks = np.array_split(np.hstack([frames, frames**2]), len(frames) // CHUNK_FRAMES + 1)
    weights, means = np.ones(COMPONENTS, np.float32), random.choice(frames, COMPONENTS, replace=False)
    variances = np.full_like(means, 2)
    for _ in range(ITERATIONS):
        counts, sums = np.full_like(weights, 1e-3), np.zeros((COMPONENTS, chunks[0].shape[1]), np.float32)
        for chunk in chunks:
            posteriors = posteriors_of(chunk, weights, means, variances)
            counts += posteriors.sum(axis=0)
            sums += posteriors.T @ chunk
        means, squares = np.hsplit(sums / counts[:, None], 2)
        weights, variances = counts, np.maximum(squares - means**2, LEAST_VARIANCE)
    pairs = np.tile(5 * weights / weights.sum(), (COMPONENTS, 1))  # As if five more frames led anywhere.
    for chunk in chunks:
        posteriors = posteriors_of(chunk, weights, means, variances)
        pairs += posteriors[:-1].T @ posteriors[1:]
    return {"means": means.T, "variances": variances.T, "transitions": pairs / pairs.sum(axis=1, keepdims=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="of clean speech at 16 kHz or more")
    parser.add_argument("--credit", nargs="+", required=True, help="each source, with its makers and licence")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    frames = clean_frames(options.folders, random)
    arrays = {name: values.astype(np.float16) for name, values in fit(frames, random).items()}
    FORMAT.write(options.output, {**arrays, "credits": options.credit})
    print(f"{options.output}: {COMPONENTS} components from {len(frames)} frames")


if __name__ == "__main__":
    main()
