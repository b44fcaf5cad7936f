"""The speech network's weights, which ship in the package."""

from pathlib import Path

from sordino.kernels.network.enhancer import NetworkEnhancer
from sordino.rt.base.weights import fill_fields

WEIGHTS_PATH = Path(__file__).with_name("models") / "speech_network.npz"
FORMAT_VERSION = 2


def load_weights(enhancer: NetworkEnhancer) -> None:
    fill_fields(enhancer, WEIGHTS_PATH, FORMAT_VERSION)
