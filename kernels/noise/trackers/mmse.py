"""What the MMSE trackers share: each smooths the noise power that it expects, given the power and a prior SNR."""

from sordino.kernels.jit import Arena, Floats, Matrix, f32
from sordino.kernels.noise.rules.decision_directed import DecisionDirected
from sordino.kernels.noise.rules.gains import wiener_gain
from sordino.kernels.noise.trackers.minimum import BLOCKS, SlidingMinimum, raise_to
from sordino.kernels.noise.trackers.smoothing import rate_of
from sordino.kernels.noise.trackers.tracker import Framing, Tracker
from sordino.kernels.vectors import divide

PRIOR_S, LEAST_PRIOR_SNR = 0.792, 10**-2.5
FLOOR_S = 0.8  # The least power over this long is a floor, which frees an estimate that a rise has left far behind.


class Mmse(Tracker):
    """A subclass calls `tune` in `init`, and writes `move`."""

    prior: DecisionDirected
    posterior_snr: Floats
    minimum: SlidingMinimum
    noise_rate: f32

    def layout(self, arena: Arena, framing: Framing) -> None:
        self.prior.layout(arena, framing.bins)
        self.minimum.layout(arena, framing.bins, BLOCKS)
        self.posterior_snr = arena.floats(framing.bins)

    def tune(self, noise_s: float) -> None:
        self.prior.init(self.step_s, PRIOR_S, LEAST_PRIOR_SNR)
        self.minimum.init(self.step_s, FLOOR_S)
        self.noise_rate = rate_of(noise_s, self.step_s)

    def start(self) -> None:
        self.prior.start()
        self.minimum.restart()
        self.minimum.include(self.noise)

    def move(self, prior_snr: Floats, posterior_snr: Floats) -> None:
        """Move `noise` towards the expected noise power, by `noise_rate`. [audio-thread]"""

    def update(self, power: Floats, spectra: Matrix) -> None:
        posterior_snr, speech_snr = self.posterior_snr, self.prior.speech_snr
        divide(power, self.noise, posterior_snr)
        prior_snr = self.prior.estimate(posterior_snr)
        for k in range(len(prior_snr)):
            gain = wiener_gain(prior_snr[k])
            speech_snr[k] = gain * gain * posterior_snr[k]
        self.move(prior_snr, posterior_snr)
        raise_to(self.noise, self.minimum.follow(power))
