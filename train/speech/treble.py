"""Train the layers for the bands above 8 kHz, on full-band scenes as the product hears them with its weights."""

import argparse
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy import fft
from torch import Tensor, nn

from sordino import Chain, Denoise
from sordino.kernels.jit import Floats
from sordino.kernels.network.enhancer import NetworkEnhancer
from sordino.kernels.network.shape import HIDDEN_UNITS
from sordino.kernels.network.treble import BANDS, INPUTS, SLOPES, TOP_SHARE
from sordino.kernels.spectral.bands import FINE_BINS
from sordino.train.speech import noises
from sordino.train.speech.corpus import Corpus, unit_power
from sordino.train.speech.loss import COMPRESSION, FLOOR

RATE_HZ, HOP_FRAMES, FRAMES = 48_000, 240, 144_000
LEAST_BANDWIDTH_HZ = 15_000
SCENES, BATCH, STEPS, PEAK_RATE = 800, 8, 3000, 6e-3
MUSIC_SHARE, RECORDED_SHARE = 0.08, 0.6
ERROR_WEIGHT, MAGNITUDE_WEIGHT = 30, 8


class TrebleModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(INPUTS, HIDDEN_UNITS, bias=False)
        self.band_bias = nn.Parameter(torch.zeros(BANDS, HIDDEN_UNITS))
        self.second, self.last = nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS), nn.Linear(HIDDEN_UNITS, SLOPES + 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Turn (..., bands, inputs) into shares."""
        with torch.autocast("cpu", torch.bfloat16):
            rule = self.last(self.second((self.first(inputs) + self.band_bias.bfloat16()).relu()).relu())
        odds = (rule[..., :SLOPES] * inputs[..., :SLOPES]).sum(-1) + rule[..., SLOPES]
        return odds.float().sigmoid() * inputs[..., TOP_SHARE]


def coloured(random: Generator, audio: Floats, spread_db: float, tilt_db: float) -> Floats:
    return unit_power(fft.irfft(fft.rfft(audio) * noises.colour(random, FRAMES // 2 + 1, spread_db, tilt_db)))


def scene(random: Generator, speech: Corpus, music: Corpus, noise: Corpus) -> tuple[Floats, Floats]:
    """Return the wanted sound and the noise. Made-up noises are played three times as fast, which fills the band."""
    source = music if random.random() < MUSIC_SHARE else speech
    wanted = coloured(random, source.draw(random, FRAMES), 3, random.uniform(-1, 1))
    wanted[: int(random.uniform(0, 0.8) * RATE_HZ)] = 0
    kinds = noises.steady, noises.gusts, noises.gusts, noises.taps, noises.clinks, noises.machine
    made_up = np.resize(kinds[random.integers(len(kinds))](random), FRAMES).astype(np.float32)
    changing = noise.draw(random, FRAMES) if random.random() < RECORDED_SHARE else made_up
    hiss = noises.log_uniform(random, 0.01, 1) * noises.coloured(random, FRAMES, random.uniform(-6, 0))
    snr_db = random.uniform(-3, 20) if random.random() < 0.8 else random.uniform(22, 50)
    return wanted, 10 ** (-snr_db / 20) * unit_power(coloured(random, changing, 5, random.uniform(-3, 3)) + hiss)


def analysed(wanted: Floats, noise: Floats) -> tuple[Tensor, Tensor]:
    """Return the layers' inputs by hop, and each band's sums: mixture², mixture times target, and target²."""
    stream, inputs = Chain(Denoise()).open(RATE_HZ), []
    state = stream.state_of(Denoise)
    assert isinstance(state.enhancer, NetworkEnhancer)
    latest, window = state.enhancer.treble.layers.first.inputs, torch.tensor(state.stft.analysis)
    for hop in (wanted + noise).reshape(-1, HOP_FRAMES):
        stream.process(hop)
        inputs.append(latest.copy())
    both = nn.functional.pad(
        torch.tensor(np.stack([wanted + noise, wanted + FLOOR * noise])), (len(window) - HOP_FRAMES, 0)
    )
    spectra = torch.fft.rfft(both.unfold(1, len(window), HOP_FRAMES) * window / window.norm())
    mixture, target = torch.view_as_real(spectra[..., FINE_BINS:]).reshape(2, len(inputs), BANDS, -1)
    sums = torch.stack([(mixture * mixture).mean(-1), (mixture * target).mean(-1), (target * target).mean(-1)])
    return torch.tensor(np.stack(inputs)).view(-1, INPUTS, BANDS).mT.bfloat16(), sums


def loss(shares: Tensor, sums: Tensor) -> Tensor:
    """Each scene's error, which minds the sibilants, and that of compressed magnitudes, which minds the pauses."""
    (mixture, product, target), gains = sums.unbind(1), FLOOR + (1 - FLOOR) * shares
    error = (gains * gains * mixture - 2 * gains * product + target).mean((1, 2))
    ours, true = ((power + 1e-9) ** (COMPRESSION / 2) for power in (gains * gains * mixture, target))
    return ERROR_WEIGHT * (error + 1e-9).sqrt().mean() + MAGNITUDE_WEIGHT * (ours - true).square().mean()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sordino.train.speech.treble", description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output", type=Path)
    options, random, model = parser.parse_args(), np.random.default_rng(0), TrebleModel()
    corpora = [Corpus(options.corpus / kind, RATE_HZ, LEAST_BANDWIDTH_HZ) for kind in ("speech", "music", "noise")]
    inputs, sums = map(torch.stack, zip(*(analysed(*scene(random, *corpora)) for _ in range(SCENES)), strict=True))
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, PEAK_RATE, STEPS, pct_start=0.05)
    for _ in range(STEPS):
        scenes, hops = random.integers(SCENES, size=BATCH), slice(random.integers(6), None, 6)  # Frames overlap much.
        optimiser.zero_grad()
        loss(model(inputs[scenes, hops]), sums[scenes, :, hops]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    torch.save(model.state_dict(), options.output)


if __name__ == "__main__":
    main()
