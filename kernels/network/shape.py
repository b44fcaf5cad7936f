"""The sizes of the network, which training and inference share."""

from sordino.kernels.network.cells import CELLS
from sordino.kernels.network.features import FEATURES, LOUDNESS, SNR

ZONES = 16  # Runs of neighbouring cells. They share their weights, so that each is a training example for all.
ZONE_CELLS = CELLS // ZONES
ZONE_UNITS, WHOLE_UNITS = 32, 80
FIRST_INPUT, INPUTS = SNR, FEATURES - SNR  # The features that the layers see.
SLOPES = LOUDNESS  # The features before this one enter the log odds of speech directly, each by a predicted slope.
