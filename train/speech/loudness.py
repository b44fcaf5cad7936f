"""A loss on loudness in critical bands, which minds added sound more than lost sound, and bad moments most.

It follows the outline of PESQ's perceptual model, with bands and thresholds of our own. It is no PESQ score.
"""

import torch
from torch import Tensor

from sordino.kernels.spectral.bands import FINE_BINS
from sordino.train.speech.analysis import FFT_SIZE, RATE_HZ

BANDS, SYLLABLE_STEPS = 40, 20
SPEECH_LEVEL = 1e6  # A power of 1 in a bin, over the threshold of hearing.

_HZ = torch.arange(FINE_BINS) * RATE_HZ / FFT_SIZE
_BARKS = 6 * torch.asinh(_HZ / 600)
_MEMBERS = (_BARKS * (BANDS + 1) / _BARKS[-1]).floor().clamp(max=BANDS)[:, None].eq(torch.arange(1, BANDS + 1)).float()
_CENTRES_HZ = _HZ @ _MEMBERS / _MEMBERS.sum(0)
_THRESHOLDS = 0.4 + (400 / _CENTRES_HZ) ** 5
_SUMS = SPEECH_LEVEL * _MEMBERS * (_HZ**4 / (_HZ**4 + 100**4))[:, None]


def _loudness(bands: Tensor) -> Tensor:
    return 0.187 * ((0.23 * (bands + _THRESHOLDS).log()).exp() - (2 * _THRESHOLDS) ** 0.23).relu()


def _over_time(values: Tensor) -> Tensor:
    syllables = (values.clamp(max=45).pow(6).unfold(1, SYLLABLE_STEPS, SYLLABLE_STEPS // 2).mean(-1) + 1e-6) ** (1 / 3)
    return syllables.mean(1).sqrt().mean()


def disturbance(power: Tensor, true_power: Tensor) -> Tensor:
    """Take powers shaped (scenes, steps of 16 ms, bins)."""
    bands, true_bands = power @ _SUMS, true_power @ _SUMS
    true_total = true_bands.sum(-1, keepdim=True)
    bands = bands * ((true_total + 5e3) / (bands.sum(-1, keepdim=True) + 5e3)).clamp(1e-2, 3)  # The shape counts here.
    loudness, true_loudness = _loudness(bands), _loudness(true_bands)
    audible = ((loudness - true_loudness).abs() - 0.25 * torch.minimum(loudness, true_loudness)).relu()
    excess = ((bands + 50) / (true_bands + 50)) ** 1.2
    added = audible * excess.clamp(max=12) * (excess / 2 - 1).clamp(0, 1)
    weight = 21 * ((true_total[..., 0] + 1e5) / 1e7) ** -0.04
    either = (0.5 * audible.square().mean(-1) + 1e-8).sqrt()
    return 0.1 * _over_time(weight * either) + 0.03 * _over_time(weight * added.mean(-1))
