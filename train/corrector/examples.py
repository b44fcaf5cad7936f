"""What the product's own separator shows its corrector in a scene, and what each part then truly held."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from sordino.kernels.harmonic.atoms import WINDOW_S
from sordino.kernels.harmonic.corrector import TRUSTED
from sordino.kernels.harmonic.evidence import BINS, OWN_INPUTS
from sordino.kernels.harmonic.separator import TRUST
from sordino.kernels.jit import Floats
from sordino.rt.engine.stream import Stream
from sordino.rt.graphs.chain import Chain
from sordino.rt.plugins.separate import Separate
from sordino.rt.tasks.music.passes import open_pass
from sordino.train.corrector.scenes import Scene
from sordino.train.notes.bank import RATE_HZ

MOST_ROWS, EXAMPLES_A_SCENE, FRAMES_A_LOOK = 7, 8192, 3
LOUDNESS_POWER = 0.8  # Loud bins make most of the error, so they are drawn more often, and each counts less.


class Examples(NamedTuple):
    """Each is one bin of one frame. After the first, all have `MOST_ROWS` rows; those that are asleep have no share."""

    common_inputs: NDArray[np.float16]
    own_inputs: NDArray[np.float16]
    shares: Floats  # The model's.
    tones: NDArray[np.complex64]  # What the Kalman filter gave each row.
    truths: NDArray[np.complex64]


def forward_examples(scene: Scene, random: Generator) -> Examples:
    return examples_of(Chain(Separate(score=scene.score)).open(RATE_HZ), scene.stems, random)


def backward_examples(scene: Scene, random: Generator) -> Examples:
    first = open_pass(scene.score, RATE_HZ, 1, None, None, has_others=False)
    first.process(scene.stems.sum(axis=0))
    length_s = scene.stems.shape[1] / RATE_HZ
    second = open_pass(scene.score, RATE_HZ, 1, first.state_of(Separate), length_s, has_others=False)
    return examples_of(second, scene.stems[:, ::-1], random)


def examples_of(stream: Stream, stems: Floats, random: Generator) -> Examples:
    separator, mixture = stream.state_of(Separate).separator, stems.sum(axis=0)
    corrector, hop_frames, frame_hops = separator.corrector, separator.hop_frames, separator.hops_per_frame
    corrector.layers.last.weights[:] = corrector.layers.last.biases[:] = 0  # It only watches.
    corrector.layers.last.biases.reshape(-1, BINS)[TRUSTED] = 30
    tones, looks, centres = [], [], []
    for hop, samples in enumerate(sliding_window_view(mixture, hop_frames)[::hop_frames], 1):
        stream.process(samples)
        tones.append(TRUST * separator.due_tones)
        if hop % (FRAMES_A_LOOK * frame_hops) == frame_hops // 3:
            looks.append(
                (corrector.common.inputs.copy(), corrector.own_inputs.copy(), separator.masks.shares[:, :BINS].copy())
            )
            centres.append(max(int((hop - 1 + frame_hops / 2) * hop_frames) - separator.latency_frames, 0))
    size = separator.atoms.fft.size
    tone_spectra = spectra_at(np.hstack(tones)[:, separator.latency_frames :], centres, size)
    truths = spectra_at(stems, centres, size)
    chances = np.sum(np.abs(truths) ** 2 + np.abs(tone_spectra) ** 2, axis=1, dtype=float) ** LOUDNESS_POWER
    chances /= chances.sum()
    frames, bins = np.divmod(random.choice(chances.size, EXAMPLES_A_SCENE, p=chances.ravel()), BINS)
    common, own, shares = (np.stack(each) for each in zip(*looks, strict=True))
    weights = (chances[frames, bins, None] * chances.size).astype(np.float32) ** -0.5
    by_row = (
        own.reshape(len(own), -1, OWN_INPUTS, BINS)[frames, :, :, bins].astype(np.float16),
        shares[frames, :, bins],
        weights * tone_spectra[frames, :, bins],
        weights * truths[frames, :, bins],
    )
    return Examples(common.reshape(len(common), -1, BINS)[frames, :, bins].astype(np.float16), *map(padded, by_row))


def spectra_at(stems: Floats, centres: list[int], size: int) -> NDArray[np.complex64]:
    """Return (frames, stems, bins). This window sees the future too, as it only judges."""
    window = np.hanning(WINDOW_S * RATE_HZ).astype(np.float32)
    frames = sliding_window_view(np.pad(stems, ((0, 0), (len(window) // 2, size))), len(window), axis=1)[:, centres]
    return np.asarray(fft.rfft(frames * window, size)[..., :BINS].swapaxes(0, 1))


def padded(by_row: NDArray[Any]) -> NDArray[Any]:
    """Put empty rows first, so that the others and the noise are always the last two."""
    return np.pad(by_row, [(0, 0), (MOST_ROWS - by_row.shape[1], 0), *[(0, 0)] * (by_row.ndim - 2)])
