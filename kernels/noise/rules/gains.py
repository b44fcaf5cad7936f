"""The classic spectral gains, from a bin's prior and posterior SNR. Loops over them vectorise.

Both of Ephraim and Malah's are the Wiener gain times sqrt(1 + r(v) / v), where v is the Wiener gain times the posterior
SNR and r is smooth and bounded. A fitted rational r stands in for the special functions, within 2e-5 of the gain.
They pass 1 where the posterior SNR is small.
"""

import math

from sordino.kernels.jit import f32, kernel
from sordino.kernels.spectral.fastmath import fast_exp
from sordino.kernels.vectors import clamp

LEAST_V, MOST_V = f32(1e-30), f32(1e6)  # Keep the quotients finite.


@kernel
def wiener_gain(prior_snr: f32) -> f32:
    return prior_snr / (f32(1) + prior_snr)


@kernel
def stsa_gain(prior_snr: f32, posterior_snr: f32) -> f32:
    """Return the gain with the least squared error of the amplitude (Ephraim and Malah, 1984)."""
    wiener = wiener_gain(prior_snr)
    v = clamp(wiener * posterior_snr, LEAST_V, MOST_V)
    above = f32(0.2854089) + v * (f32(0.007972925) + v * f32(0.009440562))
    below = f32(1) + v * (f32(0.7813534) + v * (f32(0.2685017) + v * f32(0.06323035)))
    return wiener * f32(math.sqrt(f32(1) + (above + f32(0.5) * below) / (below * v)))


@kernel
def lsa_gain(prior_snr: f32, posterior_snr: f32) -> f32:
    """Return the gain with the least squared error of the log amplitude (Ephraim and Malah, 1985)."""
    wiener = wiener_gain(prior_snr)
    v = clamp(wiener * posterior_snr, LEAST_V, MOST_V)
    above = f32(0.5614486) + v * (f32(-0.1208161) + v * f32(0.006579492))
    below = f32(1) + v * (f32(0.5650374) + v * (f32(0.2084625) + v * (f32(0.03742254) + v * f32(0.01196196))))
    return wiener * f32(math.sqrt(f32(1) + above / (below * v)))


@kernel
def speech_presence(absence: f32, prior_snr: f32, posterior_snr: f32) -> f32:
    """Return the probability of speech in a bin, given `absence`: that of none, before the bin was seen."""
    presence = f32(1) - absence
    against = absence * (f32(1) + prior_snr) * fast_exp(-wiener_gain(prior_snr) * posterior_snr)
    return presence / (presence + against + LEAST_V)
