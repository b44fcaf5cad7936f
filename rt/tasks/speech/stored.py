"""The files of a word model and of a voice profile, which has a part for each model that uses it."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.adapt.features import CEPSTRA, FEATURES, STREAMS
from sordino.rt.base.archives import Archive, ArchiveFormat
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.limits import MAX_RATE_HZ
from sordino.rt.tasks.speech.model import LEAST_RATE_HZ, MOST_STATES, WordModel
from sordino.rt.tasks.speech.recogniser import SpeakerTransform

PROFILE_FORMAT = ArchiveFormat("voice profile", version=1, most_bytes=16 << 20)
WORDS = "words"
REMEDY = "make it again with `sordino enroll --words MODEL`"
MODEL_FORMAT = ArchiveFormat("word model", version=1, most_bytes=16 << 20)
MOST_WORDS, MOST_MIXTURES = 200, 8
LARGEST = 1e4  # No mean, and no weight of a transform, comes near it.


@dataclass(frozen=True, eq=False)
class Profile:
    """A speaker, as `sordino enroll` learns one. It holds nothing of the noise in which that was done."""

    model_digests: Mapping[str, str]  # By part.
    arrays: Mapping[str, NDArray[Any]]  # Named like `words.joint`. They are checked as they are taken.
    path: Path = Path("the profile")  # Where it was read from.

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Profile":
        archive = PROFILE_FORMAT.read(Path(path))
        names, digests = archive.texts("parts"), archive.texts("model_digests")
        if len(names) != len(digests):
            raise archive.damaged("a part does not say what it was made for")
        arrays = {key: values for key, values in archive.arrays.items() if key.partition(".")[0] in names}
        return cls(dict(zip(names, digests, strict=True)), arrays, archive.path)

    def save(self, path: str | os.PathLike[str]) -> None:
        names, digests = np.array([*self.model_digests], str), np.array([*self.model_digests.values()], str)
        PROFILE_FORMAT.write(Path(path), {"parts": names, "model_digests": digests, **self.arrays})

    def speaker_for(self, model: WordModel, scheme: str) -> SpeakerTransform:
        """Raise `SordinoError` for a profile that is damaged, or was not made for this model."""
        if self.model_digests.get(WORDS) != digest_of(model):
            made = "for another" if WORDS in self.model_digests else "with no"
            raise SordinoError(f"{self.path}: was made {made} word model; {REMEDY}")
        own = {key.removeprefix(f"{WORDS}."): values for key, values in self.arrays.items()}
        archive = Archive(self.path, PROFILE_FORMAT.kind, PROFILE_FORMAT.version, own)
        transform = archive.numbers(scheme, STREAMS, CEPSTRA, 1 + CEPSTRA)
        if np.abs(transform).max() > LARGEST:
            raise archive.damaged(f"`{scheme}` is out of range")
        return SpeakerTransform(scheme, transform.astype(float))


def save_words(model: WordModel, path: str | os.PathLike[str]) -> None:
    """Write a word model to this very name."""
    numbers = {name: np.float32(getattr(model, name)) for name in ("means", "variances", "weights", "stay")}
    MODEL_FORMAT.write(
        Path(path), {"words": model.words, "rate_hz": [model.rate_hz], "state_counts": model.state_counts, **numbers}
    )


def load_words(path: str | os.PathLike[str]) -> WordModel:
    """Read a word model, or raise `SordinoError` with the cause."""
    archive = MODEL_FORMAT.read(Path(path))
    words, rate_hz = archive.texts("words"), int(archive.numbers("rate_hz", 1)[0])
    counts = archive.numbers("state_counts", len(words))
    if not 0 < len(words) <= MOST_WORDS or counts.min() < 1 or counts.max() > MOST_STATES or (counts % 1).any():
        raise archive.damaged("it has too many or too few words or states")
    states = 1 + int(counts.sum())
    weights, stay = archive.numbers("weights", states, None), archive.numbers("stay", states)
    means, variances = (archive.numbers(name, *weights.shape, FEATURES) for name in ("means", "variances"))
    if not (
        LEAST_RATE_HZ <= rate_hz <= MAX_RATE_HZ
        and 0 < weights.shape[1] <= MOST_MIXTURES
        and all(0 < shares.min() <= shares.max() <= 1 for shares in (weights, stay, 1 - stay))
        and LARGEST**-2 < variances.min() <= variances.max() < LARGEST**2
        and np.abs(means).max() < LARGEST
    ):
        raise archive.damaged("a number is out of range")
    numbers = (values.astype(float) for values in (means, variances, weights, stay))
    return WordModel(tuple(words), rate_hz, counts.astype(np.int64), *numbers)


def digest_of(model: WordModel) -> str:
    """Return a model's identity. Taken at 32 bits, it survives a trip through a file."""
    digest = hashlib.sha256()
    for values in (model.state_counts, model.means, model.variances, model.weights, model.stay):
        numbers = np.asarray(values, "<f4")
        digest.update(repr(numbers.shape).encode() + numbers.tobytes())
    return digest.hexdigest()
