"""The voice profile: what was learned of one speaker, in a part for each model that uses it."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.rt.base.archives import Archive, ArchiveFormat
from sordino.rt.base.errors import SordinoError

FORMAT = ArchiveFormat("voice profile", version=1, most_bytes=16 << 20)
WORDS = "words"
REMEDY = "make it again with `sordino enroll --words MODEL`"


class Part(NamedTuple):
    model_digest: str  # From `digest_of`.
    arrays: dict[str, NDArray[Any]]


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
        parts = {name: Part(digest, {}) for name, digest in zip(names, digests, strict=True)}
        for key, values in archive.arrays.items():
            name, _, array_name = key.partition(".")
            if name in parts:
                parts[name].arrays[array_name] = values
        return cls(parts, archive.path)

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {f"{name}.{key}": values for name, part in self.parts.items() for key, values in part.arrays.items()}
        digests = [part.model_digest for part in self.parts.values()]
        FORMAT.write(
            Path(path), {"parts": np.array([*self.parts], str), "model_digests": np.array(digests, str), **arrays}
        )

    def part_for(self, model_digest: str) -> Archive:
        """Return the arrays for a word model, to be checked as they are taken, or raise if it has none for this one."""
        path = self.path or Path("the profile")
        if WORDS not in self.parts:
            raise SordinoError(f"{path}: was made with no word model; {REMEDY}")
        if self.parts[WORDS].model_digest != model_digest:
            raise SordinoError(f"{path}: was made for another word model; {REMEDY}")
        return Archive(path, FORMAT.kind, FORMAT.version, self.parts[WORDS].arrays)


def digest_of(*arrays: ArrayLike) -> str:
    """Return the identity of a model with these numbers. Taken at 32 bits, it survives a trip through a file."""
    digest = hashlib.sha256()
    for values in arrays:
        numbers = np.asarray(values, "<f4")
        digest.update(repr(numbers.shape).encode() + numbers.tobytes())
    return digest.hexdigest()
