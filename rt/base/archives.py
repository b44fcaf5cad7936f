"""Versioned archives of arrays: .npz files that say what they hold, and are checked before they are believed."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.rt.base.atomic import whole_or_nothing
from sordino.rt.base.errors import SordinoError

HEADER_READERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}
BAD_HEADER = (SyntaxError, tokenize.TokenError, TypeError, OverflowError)  # NumPy reads it as a Python literal.
DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, KeyError, EOFError, RuntimeError, *BAD_HEADER)


@dataclass(frozen=True)
class Archive:
    """What a file held."""

    path: Path
    kind: str
    version: int
    arrays: dict[str, NDArray[Any]]

    def numbers(self, name: str, *shape: int | None) -> NDArray[np.float32]:
        """Return an array of finite numbers, in which a size of None may be anything."""
        array = self._shaped(name, "fiub", shape)
        with np.errstate(over="ignore"):
            values = np.asarray(array, np.float32, order="C")
        if not np.isfinite(values).all():
            raise self.damaged(f"`{name}` is not finite")
        return values

    def texts(self, name: str) -> list[str]:
        return [str(text) for text in self._shaped(name, "U", (None,))]

    def damaged(self, cause: str) -> SordinoError:
        return SordinoError(f"{self.path}: this {self.kind} is damaged ({cause}); make it again")

    def _shaped(self, name: str, dtype_kinds: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        if name not in self.arrays:
            raise self.damaged(f"`{name}` is missing")
        array = self.arrays[name]
        if array.dtype.kind not in dtype_kinds:
            raise self.damaged(f"`{name}` has the wrong type")
        if array.ndim != len(shape) or any(want not in (None, n) for want, n in zip(shape, array.shape, strict=True)):
            raise self.damaged(f"`{name}` has the shape {array.shape}")
        return array


@dataclass(frozen=True)
class ArchiveFormat:
    """A kind of file, such as "piano model". Versions count from 1, and all up to `version` are read."""

    kind: str
    version: int
    most_bytes: int = 64 << 20  # Packed or unpacked.

    def write(self, path: Path, arrays: Mapping[str, ArrayLike]) -> None:
        """Write to this very name, whole or not at all."""
        members = {**arrays, "kind": self.kind, "version": self.version}
        with whole_or_nothing(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, values in members.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)

    def read(self, path: Path) -> Archive:
        """Raise `SordinoError`, with the cause, for a file that is missing, damaged, foreign, huge or newer."""
        try:
            arrays = self._unpack(path)
        except OSError as error:
            raise SordinoError(f"{path}: cannot be read ({error.strerror or error}); name a {self.kind}") from error
        except DAMAGE as error:
            raise SordinoError(f"{path}: is damaged, or is not a {self.kind} (no sound .npz of arrays)") from error
        kind, version = arrays.pop("kind", np.zeros(0)), arrays.pop("version", np.zeros(0))
        if kind.shape or kind.dtype.kind != "U" or version.shape or version.dtype.kind not in "iu" or version < 1:
            raise SordinoError(f"{path}: holds arrays, but is not a {self.kind}")
        if kind != self.kind:
            raise SordinoError(f"{path}: is a {str(kind)[:40]!r}, not a {self.kind}")
        if version > self.version:
            raise SordinoError(
                f"{path}: is a {self.kind} of version {version}, and this sordino reads up to {self.version}; upgrade"
            )
        return Archive(path, self.kind, int(version), arrays)

    def _unpack(self, path: Path) -> dict[str, NDArray[Any]]:
        too_large = SordinoError(f"{path}: is too large for a {self.kind}, which is at most {self.most_bytes >> 20} MB")
        if path.stat().st_size > self.most_bytes:
            raise too_large
        if not path.is_file():
            raise SordinoError(f"{path}: is not a file; name a {self.kind}")
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > self.most_bytes:
                raise too_large
            return {entry.filename.removesuffix(".npy"): _read_member(archive, entry) for entry in archive.infolist()}


def _read_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(entry) as member:
        # NumPy allocates what a header claims before it reads any data.
        shape, _, dtype = HEADER_READERS[np.lib.format.read_magic(member)](member)
        if math.prod(shape) * max(dtype.itemsize, 1) > entry.file_size:
            raise ValueError("an array is cut short")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
