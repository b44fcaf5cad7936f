"""The weights and tables that ship in the package. Users' files go through `archives.py`, which trusts none."""

import functools
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.jit import Struct
from sordino.rt.base.errors import SordinoError


def fill_fields(struct: Struct, path: Path, version: int) -> None:
    """Fill a struct that has been laid out. An array's name is the path of its field, as in `memory.gates.weights`."""
    for name, values in _arrays(path, version).items():
        attrgetter(name)(struct)[: len(values)] = values  # A field may be padded.


@functools.cache
def _arrays(path: Path, version: int) -> dict[str, NDArray[Any]]:
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    if (found := arrays.pop("version")) != version:
        raise SordinoError(f"{path}: holds weights of version {found}, not {version}; install sordino again")
    return arrays
