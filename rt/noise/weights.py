"""The speech network's weights, which ship in the package."""

import functools
import operator
from pathlib import Path

import numpy as np

from sordino.kernels.jit import Floats
from sordino.kernels.network.network import Network
from sordino.rt.errors import SordinoError

WEIGHTS_PATH = Path(__file__).with_name("speech_network.npz")
FORMAT_VERSION = 1


@functools.cache
def _arrays() -> dict[str, Floats]:
    with np.load(WEIGHTS_PATH, allow_pickle=False) as archive:
        arrays = dict(archive)
    if arrays.pop("version") != FORMAT_VERSION:
        raise SordinoError(f"{WEIGHTS_PATH} is from another version of sordino; install it again")
    return arrays


def load_weights(network: Network) -> None:
    """Fill a network that has been laid out. An array's name is the path of its field."""
    for name, values in _arrays().items():
        operator.attrgetter(name)(network)[:] = values
