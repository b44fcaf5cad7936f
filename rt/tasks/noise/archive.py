"""A noise estimate of any length as an .npz file, in little memory."""

import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from shutil import copyfileobj

import numpy as np

from sordino.rt.base.short_time import Reals
from sordino.rt.tasks.noise.analysis import Analysis

VERSION = 1


def write_archive(estimates: Iterable[Reals], analysis: Analysis, tracker: str, path: Path) -> None:
    """Write `psd`, `times_s`, `freqs_hz`, `tracker` and `version`."""
    # An array's header comes first and states its length, which a pipe tells only at its end.
    with tempfile.TemporaryFile(dir=path.parent) as rows:
        count = 0
        for part in estimates:
            rows.write(np.asarray(part, "<f4").tobytes())
            count += len(part)
        with path.open("wb") as file:
            np.savez(
                file, times_s=analysis.times_s(count), freqs_hz=analysis.freqs_hz, tracker=tracker, version=VERSION
            )
        with zipfile.ZipFile(path, "a") as archive, archive.open("psd.npy", "w", force_zip64=True) as member:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, len(analysis.freqs_hz))}
            np.lib.format.write_array_header_1_0(member, header)
            rows.seek(0)
            copyfileobj(rows, member)
