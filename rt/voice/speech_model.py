"""The shipped model of clean speech, and the transform that moves it to one voice."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.jit import Matrix
from sordino.kernels.voice.features import MEL_BANDS
from sordino.kernels.voice.mixture import COMPONENTS, NoisyMixture
from sordino.rt.io.arrays import ArchiveFormat
from sordino.rt.voice.profile import digest_of

FORMAT = ArchiveFormat("speech model", 1)
PATH = Path(__file__).parent / "models" / "speech.npz"  # Frozen: users' profiles fit no other.
REACH = 2  # A band's new mean draws on so many neighbours to each side, which lets formants move.
IDENTITY = np.tile(np.eye(2 * REACH + 2, dtype=np.float32)[REACH], (MEL_BANDS, 1))  # The last column is a bias.
PAUSE_LOG_POWER = -6.0  # A component with no band over this, 26 dB under the speech's level, is no part of a voice.


@dataclass(frozen=True)
class SpeechModel:
    means: Matrix
    variances: Matrix
    transitions: Matrix

    @functools.cached_property
    def digest(self) -> str:
        return digest_of(self.means, self.variances, self.transitions)

    @functools.cached_property
    def is_speech(self) -> NDArray[np.bool_]:
        return np.asarray(self.means.max(axis=0) > PAUSE_LOG_POWER)

    @functools.cached_property
    def regressors(self) -> NDArray[np.float64]:
        """What a transform's rows multiply, shaped (bands, components, columns)."""
        padded = np.pad(self.means, ((REACH, REACH), (0, 0)), "edge")
        neighbours = np.lib.stride_tricks.sliding_window_view(padded, 2 * REACH + 1, axis=0)
        return np.dstack([neighbours, np.ones(self.means.shape)])

    def fill(self, mixture: NoisyMixture, transform: Matrix) -> None:
        """Put the model, moved to a voice, in a mixture that is laid out."""
        mixture.means[:] = np.where(self.is_speech, np.einsum("bmc,bc->bm", self.regressors, transform), self.means)
        mixture.variances[:], mixture.transitions[:] = self.variances, self.transitions


@functools.cache
def speech_model() -> SpeechModel:
    archive = FORMAT.read(PATH)
    means, variances = (archive.numbers(name, MEL_BANDS, COMPONENTS) for name in ("means", "variances"))
    return SpeechModel(means, variances, archive.numbers("transitions", COMPONENTS, COMPONENTS))
