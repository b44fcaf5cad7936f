"""A noise tracker that Python drives, on spectra of the caller's own making."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.kernels.jit import Floats
from sordino.kernels.jit.audit import UnsafeCode
from sordino.kernels.noise.trackers.table import TRACKERS
from sordino.kernels.noise.trackers.tracker import CORRELATED_STEPS, LEAST_POWER, Frames, Framing, Tracker
from sordino.rt.base.errors import SordinoError, UsageError, check_positive
from sordino.rt.base.limits import MAX_CHANNELS
from sordino.rt.base.short_time import Reals, mean_power
from sordino.rt.compiled.native import laid_out, load_methods
from sordino.rt.contract.parameters import look_up

TrackerChoice: TypeAlias = str | type[Tracker]
LEAST_BINS, MOST_BINS = 5, 2**16 + 1
PLAIN_POWERS = 1e-12, 1e14  # Peaks outside these are rescaled, since trackers square powers in float32.


def tracker_class(tracker: TrackerChoice) -> type[Tracker]:
    if isinstance(tracker, str):
        return TRACKERS[look_up("tracker", tracker, TRACKERS)]
    if not (isinstance(tracker, type) and issubclass(tracker, Tracker)):
        raise UsageError(f"a tracker is a name, or a subclass of Tracker that is not called; got {tracker!r}")
    return tracker


def tracker_name(tracker: TrackerChoice) -> str:
    """Return the name that the class itself declares, or else the class's."""
    cls = tracker_class(tracker)
    return str(vars(cls).get("name", cls.__name__))


def root_hann(window_frames: int) -> Floats:
    """Return the square root of a periodic Hann window, with unit energy."""
    window = np.sin(np.pi * np.arange(window_frames) / window_frames)
    return np.asarray(window * math.sqrt(2 / window_frames), np.float32)


def check_count(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise UsageError(f"{name} must be a whole number from {least} to {most}, not {value}")


class NoiseTracker:
    """Follows the noise in spectra that the caller makes, a frame or many at a time. The estimate has their scale.

    Give the `window`'s samples, the number of `bins` from 0 Hz to half the rate, or both if the FFT is zero-padded.
    Without a window a square-root Hann is assumed, and without `hop_frames`, half overlap.
    """

    def __init__(
        self,
        tracker: TrackerChoice,
        rate_hz: float,
        window: ArrayLike | None = None,
        hop_frames: int | None = None,
        channels: int = 1,
        *,
        bins: int | None = None,
    ) -> None:
        self._class = tracker_class(tracker)
        samples, bins = _window_and_bins(window, bins)
        hop_frames = len(samples) // 2 if hop_frames is None else hop_frames
        self._framing = _framing(rate_hz, samples, bins, hop_frames, channels)
        least_hop = math.ceil(len(samples) / CORRELATED_STEPS)  # A `Framing` then tells of all frames that overlap.
        if self._class.window_steps and hop_frames < least_hop:
            raise UsageError(f"{tracker_name(tracker)} needs a hop of at least {least_hop} with this window")
        self.freqs_hz = self._framing.bin_hz * np.arange(self._framing.bins)
        self._functions = _compiled(self._class)
        self.reset()

    def reset(self) -> None:
        """Forget everything that was heard."""
        self.state = laid_out(self._class(), self._functions["reserve"], self._framing.address)
        self._functions["init"](self.state.address, self._framing.address)
        self._unit = 1.0  # The caller's power that the tracker sees as 1.

    def follow(self, spectra: ArrayLike) -> Reals:
        """Return the noise power after each frame, shaped (frames, bins), or (bins,) for a single frame.

        Takes powers in those shapes, or complex values in those or as (frames, channels, bins). A frame that is
        silent, or has a value that is not finite, leaves the estimate as it is: zero, until the first sound.
        """
        values = np.asarray(spectra)
        if values.shape == self.freqs_hz.shape:
            return self.follow(values[None]).reshape(-1)
        values = self._checked(values)
        is_complex = np.iscomplexobj(values)
        powers = mean_power(values) if is_complex else values
        if not np.isfinite(powers).all():
            values = values.copy()
            values[~np.isfinite(powers).all(axis=1)] = 0
            return self.follow(values)
        if not len(powers):
            return powers
        if powers.min() < 0:
            raise UsageError("a power is negative; pass squared magnitudes or complex values, not decibels")
        self._choose_unit(float(powers.max()))
        frames = Frames(powers=np.maximum(self._scaled(powers, 1), LEAST_POWER), estimates=np.empty(powers.shape, "f4"))
        if is_complex:
            parts = np.stack([values.real, values.imag], axis=2)
            frames.spectra = self._scaled(parts, 0.5).reshape(-1, len(self.freqs_hz))
        self._functions["follow_all"](self.state.address, frames.address)
        return self._scaled(frames.estimates.astype(powers.dtype, copy=False), -1)

    def _checked(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return powers shaped (frames, bins) or complex values shaped (frames, channels, bins)."""
        bins, channels, shape = self._framing.bins, self._framing.channels, values.shape
        if values.dtype.kind not in "iufc":
            raise UsageError(f"expected spectra of numbers, not of {values.dtype}")
        if values.dtype.kind == "c":
            if shape[1:] != (channels, bins) and (channels, shape[1:]) != (1, (bins,)):
                raise UsageError(f"expected complex spectra shaped (frames, {channels}, {bins}), not {shape}")
            return values.reshape(len(values), channels, bins)
        if self._class.window_steps:
            raise UsageError(f"{tracker_name(self._class)} works on phases; give it complex spectra, not powers")
        if shape[1:] != (bins,):
            raise UsageError(f"expected powers shaped (frames, {bins}), not {shape}")
        return values.astype(np.result_type(values.dtype, np.float32), copy=False)

    def _choose_unit(self, peak: float) -> None:
        """The first sound sets the unit. One too loud for that unit starts the tracker afresh."""
        least, most = PLAIN_POWERS
        if peak > most * self._unit:
            self.reset()
        if self.state.steps == 0 and peak > 0:
            self._unit = 1.0 if least <= peak <= most else peak

    def _scaled(self, values: Reals, exponent: float) -> Reals:
        if self._unit == 1:
            return values
        return np.asarray(values / np.float64(self._unit) ** exponent, values.dtype)


def _window_and_bins(window: ArrayLike | None, bins: int | None) -> tuple[Floats, int]:
    if bins is not None:
        check_count("bins", bins, LEAST_BINS, MOST_BINS)
    if window is None:
        if bins is None:
            raise UsageError("say how the spectra are made, with their window or their number of bins")
        return root_hann(2 * (bins - 1)), bins
    samples = np.asarray(window, np.float64)
    if samples.ndim != 1 or not np.isfinite(samples).all() or not samples.any():
        raise UsageError("a window is a row of finite samples, not all zero, such as np.hanning(512)")
    check_count("the window's length", len(samples), 2 * (LEAST_BINS - 1), 2 * (bins or MOST_BINS) - 1)
    return np.asarray(samples / np.abs(samples).max(), np.float32), bins or len(samples) // 2 + 1


def _framing(rate_hz: float, window: Floats, bins: int, hop_frames: int, channels: int) -> Framing:
    check_positive("rate_hz", rate_hz)
    check_count("hop_frames", hop_frames, 1, 2 * MOST_BINS)
    check_count("channels", channels, 1, MAX_CHANNELS)
    bin_hz = rate_hz / max(len(window), 2 * (bins - 1))
    framing = Framing(bins=bins, channels=channels, bin_hz=bin_hz, step_s=hop_frames / rate_hz)
    framing.frequencies_hz = (bin_hz * np.arange(bins)).astype(np.float32)
    lags = hop_frames * np.arange(CORRELATED_STEPS)
    products = np.array([window[lag:] @ window[: max(len(window) - lag, 0)] for lag in lags])
    framing.correlations = products / products[0]
    return framing


def _compiled(cls: type[Tracker]) -> dict[str, Callable[..., Any]]:
    try:
        return load_methods(cls, ("reserve", "init", "follow_all")).functions
    except UnsafeCode as fault:
        raise SordinoError(f"tracker {tracker_name(cls)} is refused: it {fault}") from fault
