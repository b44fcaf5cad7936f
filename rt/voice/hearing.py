"""Recordings as the denoiser's speech model hears them."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Matrix
from sordino.kernels.noise.estimators import UPDATE_S
from sordino.kernels.voice.features import MEL_BANDS
from sordino.kernels.voice.mixture import TEMPERATURE
from sordino.kernels.voice.recording import Frames, Listener, Statistics
from sordino.rt.compiled.native import laid_out, load_methods
from sordino.rt.voice.speech_model import speech_model

Reader = TypeVar("Reader", Listener, Statistics)


def hear(samples: ArrayLike, rate_hz: float) -> Frames:
    """Return the features of mono samples every 10 ms. Digital silence is left out, and so is what is not finite."""
    audio, hop_frames = np.nan_to_num(np.asarray(samples, np.float32), posinf=0, neginf=0), int(UPDATE_S * rate_hz)
    hops = audio[: len(audio) // hop_frames * hop_frames].reshape(-1, hop_frames)
    hops = hops[hops.any(axis=1)]
    hops /= np.abs(hops).max(initial=0)
    observed, noise_means = np.zeros((2, len(hops), MEL_BANDS), np.float32)
    frames = Frames(hops=hops, observed=observed, noise_means=noise_means, noise_variances=np.zeros(MEL_BANDS))
    _run(_laid_out(Listener(rate_hz=rate_hz)), frames)
    return frames


def statistics_of(frames: Frames, transform: Matrix, temperature: float = TEMPERATURE) -> Statistics:
    """Return how the speech model, moved to a voice, explains the frames."""
    statistics = _laid_out(Statistics(temperature=temperature))
    speech_model().fill(statistics.mixture, transform)
    _run(statistics, frames)
    return statistics


def _laid_out(header: Reader) -> Reader:
    return laid_out(header, load_methods(type(header), ("layout", "run")).functions["layout"])


def _run(reader: Reader, frames: Frames) -> None:
    load_methods(type(reader), ("layout", "run")).functions["run"](reader.address, frames.address)
