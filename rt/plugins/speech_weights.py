"""The speech network's weights, which ship in the package."""

from pathlib import Path

from sordino.kernels.network.network import Network
from sordino.rt.base.weights import fill_fields

WEIGHTS_PATH = Path(__file__).with_name("models") / "speech_network.npz"
FORMAT_VERSION = 1


def load_weights(network: Network) -> None:
    fill_fields(network, WEIGHTS_PATH, FORMAT_VERSION)
