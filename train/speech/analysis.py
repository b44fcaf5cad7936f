"""Spectra and features of whole scenes, from the kernels that the product runs."""

import numpy as np
import torch
from torch import Tensor

from sordino.kernels.jit import Arena, Floats, Matrix, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.network.enhancer import GapsEstimator
from sordino.kernels.network.features import FEATURES, Features
from sordino.kernels.network.shape import ZONE_CELLS, ZONES
from sordino.kernels.noise.enhancer import WINDOW_S
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.spectral.bands import FINE_BINS, Bands
from sordino.kernels.spectral.stft import Stft
from sordino.rt.compiled.native import laid_out, load_methods

RATE_HZ, HOP_FRAMES, HOPS_PER_UPDATE, FFT_SIZE = 16_000, 80, 2, 512


class Batch(Struct):
    audio: Matrix  # A row for each scene.
    spectra: Matrix  # These two have a row for each hop of each scene, scenes running fastest.
    features: Matrix


class Analyser(Struct):
    stft: Stft
    bands: Bands
    estimator: GapsEstimator
    features: Features
    power: Floats

    def layout(self, arena: Arena, bins: int) -> None:
        self.stft.layout(arena, 1, WINDOW_S * RATE_HZ, HOP_FRAMES, 1, 1)
        self.bands.layout(arena, 2 * (bins - 1), RATE_HZ * (bins - 1) / (FINE_BINS - 1))
        self.estimator.reserve(arena, self.bands, self.stft, HOP_FRAMES / RATE_HZ)
        self.features.layout(arena, self.bands)
        self.power = arena.floats(bins)

    def run(self, batch: Batch, scene: int) -> None:
        stft, features, audio = self.stft, self.features, batch.audio[scene]
        stft.init()
        self.estimator.init(self.bands, stft)
        features.init(self.bands, self.estimator.framing.step_s)
        for hop in range(len(audio) // HOP_FRAMES):
            stft.push(0, audio[hop * HOP_FRAMES : (hop + 1) * HOP_FRAMES])
            stft.transform(0)
            scale, row = stft.power_scale((hop + 1) * HOP_FRAMES), hop * len(batch.audio) + scene
            self.bands.measure(stft.spectra, scale, LEAST_POWER, self.power)
            is_update = hop % HOPS_PER_UPDATE == 0
            if is_update:
                self.estimator.follow(self.power, stft.spectra, scale)
            features.measure(self.power, self.estimator.tracker.noise, stft.spectra, scale, is_update)
            spectrum, by_zone, rows = batch.spectra[row], batch.features[row], features.rows
            copy(stft.spectra[0][:FINE_BINS], spectrum)
            copy(stft.spectra[1][:FINE_BINS], spectrum[FINE_BINS:])
            for zone in range(ZONES):
                for feature in range(FEATURES):
                    for cell in range(ZONE_CELLS):
                        by_zone[(zone * FEATURES + feature) * ZONE_CELLS + cell] = rows[
                            feature, zone * ZONE_CELLS + cell
                        ]


def analyse(audio: Matrix, is_narrow: list[bool]) -> tuple[Tensor, Tensor]:
    """Return (hops, scenes, 2, bins) spectra and the model's features. Narrow scenes are seen as at 8 kHz."""
    scenes, hops = len(audio), audio.shape[1] // HOP_FRAMES
    spectra = np.empty((hops * scenes, 2 * FINE_BINS), np.float32)
    features = np.empty((hops * scenes, ZONES * FEATURES * ZONE_CELLS), np.float32)
    batch = Batch(audio=audio, spectra=spectra, features=features)
    functions = load_methods(Analyser, ["layout", "run"]).functions
    for scene, narrow in enumerate(is_narrow):
        analyser = laid_out(Analyser(), functions["layout"], FINE_BINS // 2 + 1 if narrow else FINE_BINS)
        functions["run"](analyser.address, batch.address, scene)
    return (
        torch.from_numpy(spectra).view(hops, scenes, 2, FINE_BINS),
        torch.from_numpy(features).view(-1, HOPS_PER_UPDATE, scenes, ZONES, FEATURES, ZONE_CELLS),
    )
