"""The voice profile: what was learned of one speaker, in a part for each model that uses it."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.rt.errors import SordinoError
from sordino.rt.io.arrays import Archive, ArchiveFormat

FORMAT = ArchiveFormat("voice profile", version=1, most_bytes=16 << 20)
DENOISER, WORDS = "denoiser", "words"
MODELS = {  # What each part is made for, and the command that makes it.
    DENOISER: ("speech model of the denoiser", "sordino enroll"),
    WORDS: ("word model", "sordino enroll --words MODEL"),
}


class Part(NamedTuple):
    model_digest: str  # From `digest_of`.
    arrays: Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Profile:
    """A speaker, as `sordino enroll` learns one. It holds nothing of the noise in which that was done."""

    parts: Mapping[str, Part]
    path: Path | None = None  # Where it was read from.

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Profile":
        archive = FORMAT.read(Path(path))
        names, digests = archive.texts("parts"), archive.texts("model_digests")
        if len(names) != len(digests):
            raise archive.damaged("a part does not say what it was made for")
        parts = {}
        for name in MODELS.keys() & names:
            keys = [key for key in archive.arrays if key.startswith(f"{name}.")]
            parts[name] = Part(digests[names.index(name)], {key.partition(".")[2]: archive.arrays[key] for key in keys})
        return cls(parts, archive.path)

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {f"{name}.{key}": values for name, part in self.parts.items() for key, values in part.arrays.items()}
        digests = [part.model_digest for part in self.parts.values()]
        FORMAT.write(
            Path(path), {"parts": np.array([*self.parts], str), "model_digests": np.array(digests, str), **arrays}
        )

    def part_for(self, name: str, model_digest: str) -> Archive:
        """Return a part's arrays, to be checked as they are taken, or raise if it was not made for this model."""
        (model, command), path = MODELS[name], self.path or Path("the profile")
        if name not in self.parts:
            raise SordinoError(f"{path}: was made with no {model}; make it again with `{command}`")
        if self.parts[name].model_digest != model_digest:
            raise SordinoError(f"{path}: was made for another {model}; make it again with `{command}`")
        return Archive(path, FORMAT.kind, FORMAT.version, dict(self.parts[name].arrays))


def digest_of(*arrays: ArrayLike) -> str:
    """Return the identity of a model with these numbers. Taken at 32 bits, it survives a trip through a file."""
    digest = hashlib.sha256()
    for values in arrays:
        numbers = np.asarray(values, "<f4")
        digest.update(repr(numbers.shape).encode() + numbers.tobytes())
    return digest.hexdigest()
