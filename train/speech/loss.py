"""From the network's shares to audio, through the product's synthesis window, and how far that is from the target."""

import numpy as np
import torch
from torch import Tensor

from sordino.kernels.network.cells import FOURS, PAIRS, SINGLES
from sordino.kernels.noise.enhancer import WINDOW_S
from sordino.kernels.spectral.bands import FINE_BINS
from sordino.kernels.spectral.windows import fill_low_delay_pair
from sordino.train.speech.analysis import FFT_SIZE, HOP_FRAMES, RATE_HZ
from sordino.train.speech.loudness import disturbance

FLOOR = 0.02  # The gain where there is no speech. The target keeps as much of the noise.
COMPRESSION = 0.3
WEIGHTS = {"magnitude": 6.0, "complex": 1.2, "snr": 0.005, "envelope": 3.5, "loudness": 0.5}
ENVELOPE_STEPS, PAUSE_POWER, MOST_EXCESS = 24, 0.2, 6.6  # 384 ms, about 40 dB under the vowels, and 16 dB.

_HZ = torch.arange(FINE_BINS) * RATE_HZ / FFT_SIZE
_THIRDS = torch.round(3 * torch.log2(_HZ.clamp(min=1) / 150))[:, None].eq(torch.arange(15)).float()
_EMPHASIS = (1 + _HZ / 2000) ** -0.7 / ((1 + _HZ / 2000) ** -0.7).mean()  # Hearing has fewer bands to a hertz up high.


def _synthesis_matrix() -> Tensor:
    """Return the inverse transform, cut to its last two hops and windowed, for real and then imaginary parts."""
    analysis, synthesis = np.zeros(FFT_SIZE, np.float32), np.zeros(2 * HOP_FRAMES, np.float32)
    fill_low_delay_pair(analysis, synthesis, WINDOW_S * RATE_HZ, 0)
    units = np.concatenate([np.eye(FINE_BINS), 1j * np.eye(FINE_BINS)])
    return torch.from_numpy(np.fft.irfft(units, norm="forward")[:, -len(synthesis) :] * synthesis).float()


_SYNTHESIS = _synthesis_matrix()


def synthesise(spectra: Tensor, shares: Tensor, filtered: Tensor) -> Tensor:
    """Return (scenes, frames), in step with the input and without its last hop."""
    singles, pairs, fours = shares.split([SINGLES, PAIRS, FOURS], -1)
    by_bin = torch.cat([singles, pairs.repeat_interleave(2, -1), fours.repeat_interleave(4, -1), fours[..., -1:]], -1)
    kept = torch.cat([filtered, spectra[..., SINGLES:]], -1) * by_bin[:, :, None]
    earlier, later = ((FLOOR * spectra + (1 - FLOOR) * kept).flatten(2) @ _SYNTHESIS).chunk(2, -1)
    return (earlier[1:] + later[:-1]).transpose(0, 1).flatten(1)


def _spectrum(audio: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    frames = audio.unfold(1, FFT_SIZE, FFT_SIZE // 2) * (torch.hann_window(FFT_SIZE) / (0.375 * FFT_SIZE) ** 0.5)
    real, imaginary = (part.contiguous() for part in torch.view_as_real(torch.fft.rfft(frames)).unbind(-1))
    return real, imaginary, real * real + imaginary * imaginary + 1e-6


def _envelope_error(power: Tensor, true_power: Tensor) -> Tensor:
    """One less the correlation of third-octave envelopes outside pauses, with their excess clipped, after STOI."""
    ours, true = ((each @ _THIRDS + 1e-4).sqrt().unfold(1, ENVELOPE_STEPS, 4) for each in (power, true_power))
    is_speech = (true.square().sum(2, keepdim=True) > PAUSE_POWER).float()
    steps = is_speech.sum(-1, keepdim=True)
    ours, true = ours * is_speech, true * is_speech
    scale = ((true.square().sum(-1, keepdim=True) + 1e-6) / (ours.square().sum(-1, keepdim=True) + 1e-6)).sqrt()
    ours = torch.minimum(scale * ours, MOST_EXCESS * true)
    ours, true = (each - is_speech * each.sum(-1, keepdim=True) / steps.clamp(min=1) for each in (ours, true))
    correlation = ((ours * true).sum(-1) + 1e-3) * (
        (ours.square().sum(-1) + 1e-3) * (true.square().sum(-1) + 1e-3)
    ).rsqrt()
    return ((1 - correlation) * steps[..., 0]).mean() / ENVELOPE_STEPS


def losses(output: Tensor, target: Tensor) -> dict[str, Tensor]:
    """Return each term before its weight. The scenes are scaled so that speech has a power of about 1."""
    (real, imaginary, power), (true_real, true_imaginary, true_power) = _spectrum(output), _spectrum(target)
    magnitude, true_magnitude = ((COMPRESSION / 2 * p.log()).exp() for p in (power, true_power))
    cosine = (real * true_real + imaginary * true_imaginary + 1e-6) * (power * true_power).rsqrt()
    magnitude_error = (magnitude - true_magnitude).square()
    return {
        "magnitude": (magnitude_error @ _EMPHASIS).mean() / FINE_BINS,
        "complex": ((magnitude_error + 2 * magnitude * true_magnitude * (1 - cosine)) @ _EMPHASIS).mean() / FINE_BINS,
        "snr": 10 * ((output - target).square().mean(1) + 2e-4).log10().mean(),
        "loudness": disturbance(power, true_power),
        "envelope": _envelope_error(power, true_power),
    }
