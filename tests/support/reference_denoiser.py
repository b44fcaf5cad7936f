"""The denoiser's equations in plain float64 NumPy, with its constants stated again."""

import numpy as np


def blur(values):
    return np.convolve(np.pad(values, 1, "reflect"), [0.25, 0.5, 0.25], "valid")


def windows(rate, size, hop):
    def ramp(x):
        return np.sin(np.pi / 2 * np.clip(x, 0, 1))

    age = (size - 0.5 - np.arange(size)) / (0.028 * rate)
    analysis = ramp((1 - age) / (1 - 0.268)) ** 2 * ramp(age / 0.268) ** 0.25
    hops = (np.arange(2 * hop) + 0.5) / hop
    return analysis, (ramp(hops / 0.6) ** 2 - ramp((hops - 1) / 0.6) ** 2) / analysis[-2 * hop :]


class Tracker:
    def __init__(self, step_s):
        self.step_s, self.updates = step_s, 0
        self.level, self.presence, self.minima = 0, 0.5, (np.inf, np.inf)

    def rate(self, time_s):
        return 1 - np.exp(-self.step_s / time_s)

    def update(self, power):
        self.updates += 1
        self.level = self.level + max(self.rate(0.015), 1 / self.updates) * (blur(power) - self.level)
        if self.updates * self.step_s < 0.025:
            self.noise = self.level
            return
        present = 1 / (1 + 10.5 * np.exp(-blur(power) / self.noise * 9.5 / 10.5))
        self.presence = self.presence + self.rate(0.45) * (present - self.presence)
        present = np.where(self.presence > 0.99, np.minimum(present, 0.99), present)
        self.minima = np.minimum(self.minima[0], self.level), self.minima[1]
        followed = self.noise + self.rate(0.04) * (1 - present) * (power - self.noise)
        self.noise = np.minimum(followed, 4 * np.minimum(*self.minima))
        if self.updates % round(0.63 / self.step_s) == 0:
            self.minima = self.level, self.minima[0]


class Cepstrum:
    def __init__(self, hz, step_s):
        self.quefrency, self.smooth = np.arange(257) / (512 * hz[1]), 0
        detail = self.quefrency**2 / (self.quefrency**2 + 0.0014**2)
        self.poles = np.exp(-step_s / (0.085 * detail**2 + 1e-20))
        self.tilt = np.log(np.maximum(hz, 200) / 1000)

    def steady_part(self, posterior):
        cepstrum = np.fft.irfft(np.log(np.maximum((posterior - 2.8) / 0.05, 1)), 512)[:257]
        peaks = blur(cepstrum) * (self.quefrency >= 0.002)
        self.smooth = cepstrum + self.poles * (1 - np.clip((peaks - 0.13) / 0.19, 0, 1)) * (self.smooth - cepstrum)
        log_snr = np.fft.hfft(self.smooth)[: len(posterior)] - 0.34 * self.smooth[0] + 0.66 * np.log(0.05)
        voicing = np.clip(peaks.max() / 0.059 - 1, 0, 1)
        return -0.48 - 0.34 * self.tilt + 0.15 * np.exp(-0.7 * self.tilt) * log_snr + 0.69 * voicing


def gains(powers, rate, size, hop, reduce_db):
    """Yield a gain per bin for each power spectrum of audio that is never muted."""
    fine, every = min(257, size // 2 + 1), max(round(0.010 * rate / hop), 1)
    starts = np.r_[:fine, fine : size // 2 + 1 : 16]
    widths, hz, step_s = np.diff(starts, append=size // 2 + 1), starts * rate / size, every * hop / rate
    tracker, cepstrum = Tracker(step_s), Cepstrum(hz[:fine], step_s)
    margin = np.where(starts < fine, 1.5 * (np.maximum(hz, 200) / 1000) ** 0.39, 2)
    rumble, in_speech = (120 / np.maximum(hz, hz[1] / 2)) ** 4, (hz >= 250) & (hz < 4000)
    wanted = 10 ** (-reduce_db / 20)
    noise_share = min(0.086, 0.55 * wanted)
    bed, steepness = (wanted - noise_share) / (1 - noise_share), 1 + 0.7 * np.log(0.086 / noise_share)
    relief = 0.65 * (hz > 80) / (1 + (hz / 150) ** 2)
    deepest = np.where(starts < fine, bed * np.exp(relief * min(-np.log(bed), 2.53)), wanted)
    levels, speech, snr, shares = [0] * 8, 0, 0, 0
    for count, bins in enumerate(powers):
        power = np.add.reduceat(bins, starts) / widths
        if count % every == 0:
            tracker.update(power)
            noise = tracker.noise * margin * (1 - np.exp(-tracker.updates * step_s / 0.051) + rumble)
            levels.append(power[in_speech].sum())
            speech = max(speech * np.exp(-step_s / 4), min(levels[-8:]))
            snr = max(snr * np.exp(-step_s / 4), min(levels[-8:]) / tracker.noise[in_speech].sum())
            floor = np.clip(bed * np.sqrt(min(snr, speech / tracker.noise[in_speech].sum()) / 10**3.2), deepest, 1)
            steady = cepstrum.steady_part((power / noise)[:fine])
        posterior = power / noise
        prior = np.exp(0.3 + steepness * (steady + 0.3 * np.log(posterior[:fine] + 0.01) - 0.3))
        now = np.r_[(prior / (1 + prior)) ** 2, np.maximum(1 - 1 / posterior[fine:], 0)]
        shares = now + np.exp(-hop / rate / 0.011) * np.maximum(shares - now, 0)
        yield np.repeat(floor + (1 - floor) * shares, widths)


def denoise(audio, rate, latency_ms, reduce_db):
    """Take (frames, channels), and return all but the last two hops, with the delay removed."""
    hop = int(latency_ms * rate / 2000)
    size = min(n for a in range(10) for n in (128 << a, 384 << a) if n >= 0.028 * rate)
    analysis, synthesis = windows(rate, size, hop)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(audio.T, ((0, 0), (size - hop, 0))), size, axis=1)
    spectra = np.fft.rfft(frames[:, ::hop] * analysis)
    energies = np.cumsum(analysis[::-1] ** 2)[np.minimum(hop * np.arange(1, spectra.shape[1] + 1), size) - 1]
    powers = np.mean(np.abs(spectra) ** 2, axis=0) / energies[:, None]
    ends = np.fft.irfft(spectra * list(gains(powers, rate, size, hop, reduce_db)))[..., -2 * hop :] * synthesis
    return (ends[:, :-1, hop:] + ends[:, 1:, :hop]).reshape(len(frames), -1).T
