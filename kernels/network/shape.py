"""The sizes of the network, which training and inference share."""

from sordino.kernels.network.cells import CELLS
from sordino.kernels.network.features import FEATURES, LOUDNESS, SNR
from sordino.kernels.network.phases import PHASES

ZONES = 16  # Runs of neighbouring cells. They share their weights, so that each is a training example for all.
ZONE_CELLS = CELLS // ZONES
ZONE_UNITS, WHOLE_UNITS = 48, 128
FIRST_INPUT, INPUTS = SNR, FEATURES - SNR  # The features that the layers see.
SLOPES = LOUDNESS  # The features before this one enter the log odds of speech directly, each by a predicted slope.
HINTS = 2  # What the layers tell the filter of each cell, beside its share.
RULE_ROWS = SLOPES + 1 + HINTS

# The filter sees a bin's phases, features and hints, and the shares of the bins this far to either side.
REACH = 2
FILTER_INPUTS = PHASES + FEATURES + HINTS + 2 * REACH + 1
HIDDEN_UNITS = 32  # Of the filter's layers, and of the treble's.
