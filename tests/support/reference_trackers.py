"""The noise trackers' equations in plain NumPy and float64, with factors as the papers state them.

Each is a generator over the powers that follow the start-up, and yields an estimate for each.
"""

import numpy as np
from scipy.special import exp1

M_TABLE = {1: 0, 2: 0.26, 5: 0.48, 8: 0.58, 10: 0.61, 15: 0.668, 20: 0.705, 30: 0.762, 40: 0.8, 60: 0.841, 80: 0.865}
M_TABLE |= {120: 0.89, 140: 0.9, 160: 0.91, 180: 0.92, 220: 0.93, 260: 0.935, 300: 0.94}


class Setting:
    def __init__(self, rate, window, hop):
        self.step, self.window, self.hop = hop / rate, window, hop
        self.seeds = int(np.ceil(0.064 / self.step))
        self.bin_hz = rate / len(window)
        weights = np.hanning(2 * max(1, round(31.25 * len(window) / rate)) + 3)[1:-1]
        self.weights = weights / weights.sum()

    def pole(self, time_constant):
        return np.exp(-self.step / time_constant)

    def across_bins(self, values):
        return np.convolve(np.pad(values, len(self.weights) // 2, "reflect"), self.weights, "valid")


class Minimum:
    """Keeps every level, and looks back to the start of the oldest whole block."""

    def __init__(self, setting, seconds, blocks, start):
        self.levels, self.blocks, self.length = [start], blocks, round(seconds / blocks / setting.step)

    def __call__(self, level):
        self.levels.append(level)
        whole_blocks = (len(self.levels) - 1) // self.length
        return np.min(self.levels[max(0, whole_blocks - self.blocks) * self.length :], axis=0)


def mix(old, new, pole):
    return pole * old + (1 - pole) * new


def ms(powers, noise, setting):
    stride = int(np.ceil(1.536 / setting.step / 296))
    step = stride * setting.step
    v = round(1.536 / 8 / step)
    c_pole, most, least, b_most = np.exp(-step / np.array([0.0449, 0.392, 0.0133, 0.0717]))

    def bias(length, q):
        m = np.interp(-(length**-0.5), -(np.array(list(M_TABLE)) ** -0.5), list(M_TABLE.values()))
        return 1 + 2 * (length - 1) * (1 - m) / (1 / q - 2 * m)

    level, first, second, low, c = noise, noise, noise**2, noise, 1
    current, sub, ring, flag = np.inf, np.inf, np.full((8, len(noise)), np.inf), False
    for index, power in enumerate(powers, setting.seeds):
        count, skipped = divmod(index, stride)
        if not skipped:
            c = mix(c, max(1 / (1 + (level.sum() / power.sum() - 1) ** 2), c_pole), c_pole)
            floor = min(least, (level.sum() / noise.sum()) ** (-step / 0.064))
            a = np.maximum(most * c / (1 + (level / noise - 1) ** 2), floor)
            level, b = mix(level, power, a), np.minimum(a**2, b_most)
            first, second = mix(first, level, b), mix(second, level**2, b)
            q = np.clip((second - first**2) / (2 * noise**2), 1 / (14 * (count + 1)), 0.5)
            raised = (1 + 2.12 * np.sqrt(q.mean())) * level
            is_new = raised * bias(8 * v, q) < current
            current, sub = (
                np.where(is_new, raised * bias(8 * v, q), current),
                np.where(is_new, raised * bias(v, q), sub),
            )
            if count % v == 0:
                ring = np.vstack([ring[1:], current])
                low = ring.min(axis=0)
                slope = 10 ** ([47, 31.4, 15.7, 4.1][np.digitize(q.mean(), [0.03, 0.05, 0.06])] * v * step / 10)
                rises = flag & ~is_new & (low < sub) & (sub < slope * low)
                low, ring = np.where(rises, sub, low), np.where(rises, sub, ring)
                current, flag = np.inf, False
            elif count % v > 1:
                flag = flag | is_new
                noise = low = np.minimum(low, sub)
        yield noise


def mcra(powers, noise, setting, ratio_after_speech=5, is_enhanced=False):
    level, presence, flags = noise, 0, [np.zeros(len(noise), bool)]
    minimum = Minimum(setting, 1, 8 if is_enhanced else 1, noise)
    for power in powers:
        level = mix(level, setting.across_bins(power), setting.pole(0.0359))
        least = minimum(level)
        is_speech = level > np.where(flags[-1], ratio_after_speech, 5) * least
        was_speech = np.any(flags[-round(0.05 / setting.step) :], axis=0)
        flags.append(is_speech)
        if is_enhanced:
            is_speech = is_speech | (was_speech | (setting.across_bins(1.0 * is_speech) > 0)) & (level > 2.5 * noise)
        presence = mix(presence, is_speech, setting.pole(0.00497))
        noise = mix(noise, power, mix(1, presence, setting.pole(0.156)))
        noise = np.maximum(noise, least) if is_enhanced else noise
        yield noise


def imcra_minimum_bias(setting):
    window, weights, a = setting.window, setting.weights, setting.pole(0.0759)
    correlations = np.correlate(window, window, "full")[len(window) - 1 :: setting.hop] / (window @ window)
    overlap = 2 * np.sum(a ** np.arange(len(correlations)) * correlations**2) - 1
    variance = (weights @ weights + 8 / 9 * weights[1:] @ weights[:-1]) * overlap * (1 - a) / (1 + a)
    return 1.66 ** (np.sqrt(variance) / 0.25)


def imcra(powers, noise, setting):
    level = quiet_level = setting.across_bins(noise)
    minimum, quiet_minimum = Minimum(setting, 0.96, 8, np.inf * noise), Minimum(setting, 0.96, 8, np.inf * noise)
    average, speech, bias = noise / 1.4685, 1, imcra_minimum_bias(setting)
    for power in powers:
        posterior = power / noise
        prior = np.maximum(mix(speech, np.maximum(posterior - 1, 0), setting.pole(0.156)), 10**-1.8)
        v = posterior * prior / (1 + prior)
        speech = (prior / (1 + prior)) ** 2 * np.exp(exp1(v)) * posterior
        level = mix(level, setting.across_bins(power), setting.pole(0.0759))
        rough = bias * minimum(level)
        quiet = 1.0 * ((power < 4.6 * rough) & (level < 1.67 * rough))
        weights = setting.across_bins(quiet)
        mean = np.divide(setting.across_bins(quiet * power), weights, out=quiet_level.copy(), where=weights > 0)
        quiet_level = mix(quiet_level, mean, setting.pole(0.0759))
        rough = bias * quiet_minimum(quiet_level)
        absence = np.clip((3 - power / rough) / 2, 0, 1) * (level < 1.67 * rough)
        presence = (1 - absence) / (1 - absence + absence * (1 + prior) * np.exp(-v))
        average = mix(average, power, mix(1, presence, setting.pole(0.0492)))
        noise = 1.4685 * average
        yield noise


def mmse(powers, noise, setting, expected, time_constant):
    speech, minimum = 1, Minimum(setting, 0.8, 8, noise)
    for power in powers:
        prior = np.maximum(mix(speech, np.maximum(power / noise - 1, 0), setting.pole(0.792)), 10**-2.5)
        speech = (prior / (1 + prior)) ** 2 * power / noise
        noise = np.maximum(mix(noise, expected(power, noise, prior), setting.pole(time_constant)), minimum(power))
        yield noise


def expected_by_yu(power, noise, prior):
    return np.minimum(power / (1 + prior) ** 2 + noise * prior / (1 + prior), 4.6 * noise) / (1 - np.exp(-4.6))


def expected_by_hendriks(power, noise, prior):
    likeliest = np.maximum(power / noise - 1, 0)
    expected = power / (1 + likeliest) ** 2 + noise * likeliest / (1 + likeliest)
    return expected / ((1 + prior) * -np.expm1(-1 / (1 + prior)))


def spp(powers, noise, setting):
    mean_presence, snr = 0.5, 10**1.5
    for power in powers:
        presence = 1 / (1 + (1 + snr) * np.exp(-power / noise * snr / (1 + snr)))
        mean_presence = mix(mean_presence, presence, setting.pole(0.152))
        presence = np.where(mean_presence > 0.99, np.minimum(presence, 0.99), presence)
        noise = mix(noise, mix(noise, power, presence), setting.pole(0.0717))
        yield noise


def gaps(powers, noise, setting):
    stride = int(0.0099 / setting.step) + 1
    poles = setting.pole(np.array([0.14, 0.79, 0.15, 0.14, 0.48, 0.36])) ** stride
    a_noise, a_spectrum, a_dip, a_swell, a_recent, a_usual = poles

    def over_band(values):
        for hz in (62.5, 187.5):
            taps = np.zeros(2 * round(hz / setting.bin_hz) + 1)
            taps[[0, len(taps) // 2, -1]] = 1
            values = np.convolve(values, taps, "same") / np.convolve(np.ones_like(values), taps, "same")
        return values

    def overall(values):
        return values[: int(4000 / setting.bin_hz) + 1].mean()

    spectrum, swell = noise, 1
    p = usual = recent = band = np.zeros_like(noise)
    for count, power in enumerate(powers, setting.seeds + 1):
        if count % stride == 0:
            snr = np.minimum(power / (spectrum * swell), 49)
            log_snr, loud = np.log(snr + 0.006), snr / (snr + 1.42)
            odds = -4.58 + 0.675 * overall(log_snr) + 5.77 * overall(loud) - 3.44 * overall(p) - 0.626 * band
            odds += (2.75 - 1.2 * over_band(loud)) * recent + 1.38 * p + 2.24 * over_band(p) - 6.5 * usual
            band, near = over_band(log_snr), np.convolve(np.pad(log_snr, 1, "reflect"), [0.25, 0.5, 0.25], "valid")
            p = 1 / (1 + np.exp(-odds - (0.7 - 0.563 * band) * log_snr - 2.15 * near - 2.9 * band))
            recent, usual = mix(recent, near, a_recent), mix(usual, p, a_usual)
            q = np.maximum(1 - p, 0.006 * (usual > 0.997))
            swell = swell * (1.2 * over_band(q * snr) + 77 * overall(q * snr) + 1.4 * 1.335)
            swell /= over_band(q) + 77 * overall(q) + 1.4
            expected = q * power + 0.665 * p * spectrum * swell
            spectrum = mix(spectrum, expected, np.where(expected < 0.154 * spectrum, a_dip, a_spectrum))
            noise, swell = mix(noise, expected, a_noise), mix(swell, 1, a_swell)
        yield noise


REFERENCES = {
    "ms": ms,
    "mcra": mcra,
    "imcra": imcra,
    "emcra": lambda *arguments: mcra(*arguments, is_enhanced=True),
    "mcra-map": lambda *arguments: mcra(*arguments, ratio_after_speech=3),
    "mmse-yu": lambda *arguments: mmse(*arguments, expected_by_yu, 0.392),
    "mmse-hendriks": lambda *arguments: mmse(*arguments, expected_by_hendriks, 0.0717),
    "spp": spp,
    "gaps": gaps,
}


def track(name, powers, setting):
    means = np.cumsum(powers[: setting.seeds], axis=0) / np.arange(1, setting.seeds + 1)[:, None]
    return np.vstack([means, *REFERENCES[name](powers[setting.seeds :], means[-1], setting)])
