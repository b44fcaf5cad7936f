"""A word model in its file, and its part of a voice profile."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sordino.kernels.adapt.features import CEPSTRA, FEATURES, STREAMS
from sordino.rt.base.archives import ArchiveFormat
from sordino.rt.base.limits import MAX_RATE_HZ
from sordino.rt.tasks.speech.hearing import LEAST_RATE_HZ
from sordino.rt.tasks.speech.model import MOST_STATES, WordModel
from sordino.rt.tasks.speech.profile import Part, Profile, digest_of
from sordino.rt.tasks.speech.recogniser import SpeakerTransform

FORMAT = ArchiveFormat("word model", version=1, most_bytes=16 << 20)
MOST_WORDS, MOST_MIXTURES = 200, 8
LARGEST = 1e4  # No mean, and no weight of a transform, comes near it.


def save_words(model: WordModel, path: str | os.PathLike[str]) -> None:
    """Write a word model to this very name."""
    numbers = {name: np.float32(getattr(model, name)) for name in ("means", "variances", "weights", "stay")}
    FORMAT.write(
        Path(path), {"words": model.words, "rate_hz": [model.rate_hz], "state_counts": model.state_counts, **numbers}
    )


def load_words(path: str | os.PathLike[str]) -> WordModel:
    """Read a word model, or raise `SordinoError` with the cause."""
    archive = FORMAT.read(Path(path))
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


def words_part(model: WordModel, speakers: Iterable[SpeakerTransform]) -> Part:
    return Part(_digest(model), {each.scheme: each.transform.astype(np.float32) for each in speakers})


def speaker_in(profile: Profile, model: WordModel, scheme: str) -> SpeakerTransform:
    """Raise `SordinoError` for a profile that is damaged, or was not made for this model."""
    part = profile.part_for(_digest(model))
    transform = part.numbers(scheme, STREAMS, CEPSTRA, 1 + CEPSTRA)
    if np.abs(transform).max() > LARGEST:
        raise part.damaged(f"`{scheme}` is out of range")
    return SpeakerTransform(scheme, transform.astype(float))


def _digest(model: WordModel) -> str:
    return digest_of(model.state_counts, model.means, model.variances, model.weights, model.stay)
