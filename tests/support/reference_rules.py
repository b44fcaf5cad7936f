"""The classic gain rules and both prior SNRs, from their equations in plain NumPy and SciPy."""

import numpy as np
import scipy.signal
import scipy.special

LEAST_PRIOR = 10**-2.5


def gain(rule, prior, posterior):
    wiener = prior / (1 + prior)
    v = wiener * posterior
    if rule == "stsa":
        bessel = (1 + v) * scipy.special.i0e(v / 2) + v * scipy.special.i1e(v / 2)
        return np.sqrt(np.pi * v) / (2 * posterior) * bessel
    return wiener if rule == "wiener" else wiener * np.exp(scipy.special.exp1(v) / 2)


def directed_priors(rule, posteriors, step_s):
    pole, speech = np.exp(-step_s / 0.396), 1
    for posterior in posteriors:
        prior = np.maximum(pole * speech + (1 - pole) * np.maximum(posterior - 1, 0), LEAST_PRIOR)
        speech = gain(rule, prior, posterior) ** 2 * posterior
        yield prior


def cepstral_priors(posteriors, noises, step_s):
    """For 257 bins at 16 kHz."""
    steps, quefrency = step_s / 0.016, np.arange(257)
    poles = base = np.select([quefrency <= 2, quefrency <= 20], [0.5, 0.7], 0.97) ** steps
    hamming, smoothed = np.hamming(8) / np.hamming(8).sum(), None
    for posterior, noise in zip(posteriors, noises, strict=True):
        cepstrum = np.fft.irfft(np.log(noise * np.maximum(posterior - 1, 0.001)))[:257]
        poles = base + 0.96**steps * (poles - base)
        peaks = scipy.signal.filtfilt(hamming, 1, cepstrum)[53:230]
        if peaks.max() > 0.2 and cepstrum[1] > 0:
            poles[abs(quefrency - 53 - peaks.argmax()) <= 2] = 0.2**steps
        smoothed = cepstrum if smoothed is None else poles * smoothed + (1 - poles) * cepstrum
        yield np.maximum(np.exp(np.fft.hfft(smoothed)[:257] + 0.5 * np.euler_gamma) / noise, LEAST_PRIOR)


def absences(priors, step_s):
    """For bins of 31.25 Hz."""

    def likelihood(snr):
        return np.interp(10 * np.log10(snr), [-10, -5], [0.005, 1])

    pole, smoothed, last, peak, hann = np.exp(-step_s / 0.0224), 0, 0, 1, np.hanning(33)[1:-1]
    for prior in priors:
        smoothed = pole * smoothed + (1 - pole) * prior
        local = np.convolve(np.pad(smoothed, 1, "reflect"), [0.25, 0.5, 0.25], "valid")
        wide, mean = np.convolve(smoothed, hann / hann.sum(), "same"), smoothed[2:].mean()
        if mean < 0.1:
            frame = 0.005
        elif mean > last:
            frame, peak = 1, np.clip(mean, 1, 10)
        else:
            frame = likelihood(mean / peak)
        last = mean
        yield 1 - frame * likelihood(local) * likelihood(wide)


def gains(rule, prior_name, powers, noises, step_s, floor):
    posteriors = np.maximum(powers / noises, 0.001)
    is_cepstral = prior_name == "cepstral"
    rows = cepstral_priors(posteriors, noises, step_s) if is_cepstral else directed_priors(rule, posteriors, step_s)
    priors = np.array(list(rows))
    result = gain(rule, priors, posteriors)
    if rule == "om-lsa":
        absence = np.array(list(absences(priors, step_s)))
        against = absence * (1 + priors) * np.exp(-posteriors * priors / (1 + priors))
        presence = np.where(absence < 0.9, (1 - absence) / (1 - absence + against), 0)
        result = result**presence * floor ** (1 - presence)
    else:
        result **= max(-20 * np.log10(floor) / 16, 1)
    return np.clip(result, floor, 1)
