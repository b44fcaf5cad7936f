"""Ephraim and Malah's prior SNR: mostly the speech that the last step found, and a little of this step's excess."""

from sordino.kernels.jit import Arena, Floats, Struct, f32
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import fill


class DecisionDirected(Struct):
    """At each step call `estimate`, work out gains from its result, and give them to `remember`."""

    prior_snr: Floats
    speech_snr: Floats  # The last step's squared gain times its posterior SNR. An owner may write it itself.
    pole: f32
    floor: f32

    def layout(self, arena: Arena, bins: int) -> None:
        self.prior_snr, self.speech_snr = arena.floats(bins), arena.floats(bins)

    def init(self, step_s: float, time_constant_s: float, floor: float) -> None:
        """`floor` is the least prior SNR, as a power ratio."""
        self.pole, self.floor = pole_of(time_constant_s, step_s), floor
        self.start()

    def start(self) -> None:
        fill(self.speech_snr, f32(1))

    def estimate(self, posterior_snr: Floats) -> Floats:
        """Update `prior_snr`, and return it. [audio-thread]"""
        prior_snr, speech_snr, pole, floor = self.prior_snr, self.speech_snr, self.pole, self.floor
        for k in range(len(prior_snr)):
            excess = max(posterior_snr[k] - f32(1), f32(0))
            prior_snr[k] = max(pole * speech_snr[k] + (f32(1) - pole) * excess, floor)
        return prior_snr

    def remember(self, gains: Floats, posterior_snr: Floats) -> None:
        """[audio-thread]"""
        speech_snr = self.speech_snr
        for k in range(len(speech_snr)):
            speech_snr[k] = gains[k] * gains[k] * posterior_snr[k]
