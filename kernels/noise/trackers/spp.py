"""The speech-presence-probability noise tracker of Gerkmann and Hendriks (IEEE TASLP, 2012).

Each bin's estimate moves towards its power as far as speech is probably absent. On white noise it settles 1.2 dB low.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, f32
from sordino.kernels.noise.trackers.tracker import Framing, Tracker
from sordino.kernels.spectral.fastmath import fast_exp
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import fill

SPEECH_SNR, NOISE_S, PRESENCE_S = 10**1.5, 0.0717, 0.152
STUCK = f32(0.99)  # Once a bin's mean presence passes this, its presence is capped here, so a rise is never locked out.


class Spp(Tracker):
    name = "spp"

    mean_presence: Floats
    speech_snr: f32
    noise_rate: f32
    presence_rate: f32

    def layout(self, arena: Arena, framing: Framing) -> None:
        self.mean_presence = arena.floats(framing.bins)

    def init(self, framing: Framing) -> None:
        self.tune(SPEECH_SNR, NOISE_S, PRESENCE_S)

    def tune(self, speech_snr: float, noise_s: float, presence_s: float) -> None:
        """`speech_snr` is the power ratio assumed wherever speech is present."""
        self.speech_snr = speech_snr
        self.noise_rate, self.presence_rate = 1 - pole_of(noise_s, self.step_s), 1 - pole_of(presence_s, self.step_s)

    def start(self) -> None:
        fill(self.mean_presence, f32(0.5))

    def update(self, power: Floats, spectra: Matrix) -> None:
        self.update_on(power, power)

    def update_on(self, power: Floats, evidence: Floats) -> None:
        """Follow `power`, judging presence by `evidence`: that power, or a smoothed one. [audio-thread]"""
        noise, mean_presence = self.noise, self.mean_presence
        noise_rate, presence_rate = self.noise_rate, self.presence_rate
        odds, slope = f32(1) + self.speech_snr, -self.speech_snr / (f32(1) + self.speech_snr)
        for k in range(len(noise)):
            presence = f32(1) / (f32(1) + odds * fast_exp(slope * evidence[k] / noise[k]))
            mean = mean_presence[k] = mean_presence[k] + presence_rate * (presence - mean_presence[k])
            presence = STUCK if (mean > STUCK) & (presence > STUCK) else presence
            noise[k] += noise_rate * (f32(1) - presence) * (power[k] - noise[k])
