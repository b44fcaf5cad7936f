"""Spectra and features of whole scenes, from the kernels that the product runs."""

from typing import NamedTuple

import torch
from torch import Tensor

from sordino.kernels.jit import Arena, Floats, Matrix, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.matrices import flat
from sordino.kernels.network.cells import CELLS, SINGLES
from sordino.kernels.network.enhancer import GapsEstimator
from sordino.kernels.network.features import FEATURES, Features
from sordino.kernels.network.phases import PHASES, TAPS, Phases
from sordino.kernels.noise.enhancer import WINDOW_S
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.spectral.bands import FINE_BINS, Bands
from sordino.kernels.spectral.stft import Stft
from sordino.rt.compiled.native import laid_out, load_methods

RATE_HZ, HOP_FRAMES, HOPS_PER_UPDATE, FFT_SIZE = 16_000, 80, 2, 512


class Batch(Struct):
    audio: Matrix  # A row for each scene.
    spectra: Matrix  # These have a row for each hop of each scene, scenes running fastest.
    features: Matrix
    taps: Matrix
    phases: Matrix


class Analyser(Struct):
    stft: Stft
    bands: Bands
    estimator: GapsEstimator
    features: Features
    phases: Phases
    power: Floats

    def layout(self, arena: Arena, bins: int) -> None:
        self.stft.layout(arena, 1, WINDOW_S * RATE_HZ, HOP_FRAMES, 1, 1)
        self.bands.layout(arena, 2 * (bins - 1), RATE_HZ * (bins - 1) / (FINE_BINS - 1))
        self.estimator.reserve(arena, self.bands, self.stft, HOP_FRAMES / RATE_HZ)
        self.features.layout(arena, self.bands)
        self.phases.layout(arena, HOPS_PER_UPDATE)
        self.power = arena.floats(bins)

    def run(self, batch: Batch, scene: int) -> None:
        stft, features, audio = self.stft, self.features, batch.audio[scene]
        stft.init()
        self.estimator.init(self.bands, stft)
        features.init(self.bands, self.estimator.framing.step_s)
        self.phases.init(HOP_FRAMES / RATE_HZ, self.bands.bin_hz)
        for hop in range(len(audio) // HOP_FRAMES):
            stft.push(0, audio[hop * HOP_FRAMES : (hop + 1) * HOP_FRAMES])
            stft.transform(0)
            scale, row = stft.power_scale((hop + 1) * HOP_FRAMES), hop * len(batch.audio) + scene
            self.bands.measure(stft.spectra, scale, LEAST_POWER, self.power)
            is_update = hop % HOPS_PER_UPDATE == 0
            if is_update:
                self.estimator.follow(self.power, stft.spectra, scale)
            features.measure(self.power, self.estimator.tracker.noise, stft.spectra, scale, is_update)
            self.phases.measure(stft.spectra, features.inverse_noise, scale)
            copy(stft.spectra[0][:FINE_BINS], batch.spectra[row])
            copy(stft.spectra[1][:FINE_BINS], batch.spectra[row][FINE_BINS:])
            copy(flat(features.rows), batch.features[row])
            copy(flat(self.phases.taps), batch.taps[row])
            copy(flat(self.phases.rows), batch.phases[row])


class Analysis(NamedTuple):
    """Each is shaped (hops, scenes, rows, bins or cells)."""

    spectra: Tensor
    features: Tensor
    taps: Tensor
    phases: Tensor


def analyse(audio: Matrix, is_narrow: list[bool]) -> Analysis:
    """Narrow scenes are seen as at 8 kHz."""
    scenes, hops = len(audio), audio.shape[1] // HOP_FRAMES
    shapes = (2, FINE_BINS), (FEATURES, CELLS), (2 * TAPS, SINGLES), (PHASES, SINGLES)
    result = Analysis(*(torch.empty(hops, scenes, *shape) for shape in shapes))
    batch = Batch(audio=audio, **{name: each.view(hops * scenes, -1) for name, each in result._asdict().items()})
    functions = load_methods(Analyser, ["layout", "run"]).functions
    for scene, narrow in enumerate(is_narrow):
        analyser = laid_out(Analyser(), functions["layout"], FINE_BINS // 2 + 1 if narrow else FINE_BINS)
        functions["run"](analyser.address, batch.address, scene)
    return result
