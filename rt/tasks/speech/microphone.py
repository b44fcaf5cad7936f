"""A live run's input as one unbroken channel, for an ordinary thread."""

from sordino.kernels.jit import Floats
from sordino.rt.base.remarks import log
from sordino.rt.live.live import Live
from sordino.rt.tasks.speech.sources import Mixdown


class Microphone:
    """Read it several times a second: the audio thread does not wait, and its tap holds only one."""

    def __init__(self, live: Live, rate_hz: int) -> None:
        self._live, self._rate_hz = live, rate_hz
        self.lost_s, self._frame = 0.0, 0
        self._follow()

    def read(self) -> Floats:
        """Return what has come in since the last call."""
        if self._live.input_tap is not self._tap:  # The device's rate has changed.
            self._follow()
        end_frame = self._tap.end_frame()
        start_frame = max(self._frame, end_frame - self._tap.rings.shape[1])
        audio, gone_frames = self._tap.read(start_frame, end_frame)
        self.lost_s += (start_frame - self._frame + gone_frames) / self._tap.rate_hz
        self._frame = end_frame
        return self._mixdown.process(audio[gone_frames:])

    def tell_of_losses(self) -> None:
        if self.lost_s:
            log.warning(f"the computer was too busy to listen to {self.lost_s:.1f} s of the input")

    def _follow(self) -> None:
        self._tap = self._live.input_tap
        self._frame = self._tap.end_frame()
        self._mixdown: Mixdown = Mixdown(self._tap.rate_hz, self._tap.channels, self._rate_hz)
