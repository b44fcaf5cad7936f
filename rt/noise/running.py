"""A noise tracker that Python drives, on spectra of the caller's own making."""

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Arena, Floats, Matrix
from sordino.kernels.noise.tracker import CORRELATED_STEPS, LEAST_POWER, Frames, Framing, Tracker
from sordino.kernels.noise.trackers import TRACKERS
from sordino.rt.errors import UsageError
from sordino.rt.native import load_methods
from sordino.rt.parameters import look_up


def tracker_class(tracker: str | type[Tracker]) -> type[Tracker]:
    return TRACKERS[look_up("tracker", tracker, TRACKERS)] if isinstance(tracker, str) else tracker


class NoiseTracker:
    """Follows spectra that are `hop_frames` apart, made with `window`, with `len(window) // 2 + 1` bins."""

    def __init__(
        self, tracker: str | type[Tracker], rate_hz: float, window: Floats, hop_frames: int, channels: int = 1
    ) -> None:
        cls, bins, bin_hz = tracker_class(tracker), len(window) // 2 + 1, rate_hz / len(window)
        framing = Framing(bins=bins, channels=channels, bin_hz=bin_hz, step_s=hop_frames / rate_hz)
        framing.frequencies_hz = (bin_hz * np.arange(bins)).astype(np.float32)
        framing.correlations = np.zeros(CORRELATED_STEPS, np.float32)
        framing.correlate(np.asarray(window, np.float32), hop_frames)
        self._functions = load_methods(cls, ("reserve", "init", "follow_all")).functions
        header = cls()
        arena = Arena(start=header.address, end=header.address + header.header_bytes)
        self._functions["reserve"](header.address, arena.address, framing.address)
        self.state = header.grown(arena.end - arena.start)
        self._functions["init"](self.state.address, framing.address)

    def follow(self, spectra: ArrayLike) -> Matrix:
        """Take powers shaped (frames, bins), or complex values shaped so or (frames, channels, bins)."""
        values = np.asarray(spectra)
        bins = values.shape[-1]
        parts = np.zeros((0, bins), np.float32)
        if np.iscomplexobj(values):
            values = values.reshape(len(values), -1, bins)
            parts = np.stack([values.real, values.imag], axis=2).reshape(-1, bins)
            values = np.mean(values.real**2 + values.imag**2, axis=1)
        elif self.state.window_steps:
            raise UsageError(f"{self.state.name} needs complex spectra, since it works on their phases")
        frames = Frames(powers=np.maximum(values, LEAST_POWER), spectra=parts, estimates=np.empty(values.shape, "f4"))
        self._functions["follow_all"](self.state.address, frames.address)
        return frames.estimates
