"""Made-up echoes: a room, a delay, a drifting clock and a loudspeaker that clips."""

import numpy as np
import soxr
from numpy.typing import NDArray

Sound = NDArray[np.float64]


def room(seed: int, rate_hz: int, delay_s: float, reverberation_s: float = 0.25) -> Sound:
    """Return an impulse response of unit energy: a direct sound, and a tail 6 dB under it that falls by 60 dB."""
    random, times_s = np.random.default_rng(seed), np.arange(int(reverberation_s * rate_hz)) / rate_hz
    tail = random.standard_normal(len(times_s)) * 10 ** (-3 * times_s / reverberation_s)
    direct = random.standard_normal(len(times_s)) * np.exp(-times_s / 0.0005)
    response = direct / np.linalg.norm(direct) + 0.5 * tail / np.linalg.norm(tail)
    return np.pad(response / np.linalg.norm(response), (int(delay_s * rate_hz), 0))


def echo_of(played: Sound, response: Sound, *, drift_ppm: float = 0, clipped_at: float = 1) -> Sound:
    """`clipped_at` is a share of the peak."""
    limit, size = clipped_at * np.abs(played).max(), 1 << (len(played) + len(response)).bit_length()
    echo = np.fft.irfft(np.fft.rfft(played.clip(-limit, limit), size) * np.fft.rfft(response, size))
    return np.asarray(soxr.resample(echo, 1e6, 1e6 + drift_ppm) if drift_ppm else echo)[: len(played)]


def scenes(played: Sound, rate_hz: int, seed: int = 0) -> dict[str, Sound]:
    """Return the echoes of one sound by name. Whatever changes does so halfway."""
    usual, is_late = room(seed, rate_hz, 0.06), np.arange(len(played)) >= len(played) // 2
    plain = echo_of(played, usual)
    return {
        "a plain room": plain,
        "a delay of 500 ms": echo_of(played, room(seed + 1, rate_hz, 0.5)),
        "a reverberation of 0.6 s": echo_of(played, room(seed + 2, rate_hz, 0.03, 0.6)),
        "a drift of 150 ppm": echo_of(played, usual, drift_ppm=150),
        "clipping at a quarter of the peak": echo_of(played, usual, clipped_at=0.25),
        "the laptop is moved": np.where(is_late, echo_of(played, room(seed + 3, rate_hz, 0.061)), plain),
        "the volume rises by 12 dB": np.where(is_late, plain, plain / 4),
        "the delay jumps by 140 ms": np.where(is_late, echo_of(played, room(seed, rate_hz, 0.2)), plain),
        "headphones are unplugged": plain * is_late,
    }


def ratio_db(sound: NDArray[np.floating], rest: NDArray[np.floating]) -> float:
    return float(10 * np.log10((np.sum(np.square(sound)) + 1e-20) / (np.sum(np.square(rest)) + 1e-20)))
