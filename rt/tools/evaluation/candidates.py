"""The trackers under test, behind one call: built-in ones, users' classes and files, and plain functions."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Matrix
from sordino.kernels.noise.trackers.tracker import Tracker
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.contract.plugin_file import classes_in_source, read_source
from sordino.rt.tasks.noise.tracker import NoiseTracker, tracker_class, tracker_name
from sordino.rt.tools.evaluation.material import Mixture, Setup, unused_name

Function: TypeAlias = Callable[[Matrix], ArrayLike]  # From a periodogram, shaped (frames, bins), to its noise.
Choice: TypeAlias = str | os.PathLike[str] | type[Tracker] | Function
Choices: TypeAlias = Choice | Iterable[Choice] | Mapping[str, Choice]

_function_lock = threading.Lock()  # Users' functions need not be thread-safe.


class Candidate:
    def __init__(self, name: str, method: type[Tracker] | Function, setup: Setup) -> None:
        self.name, self.method, self._setup = name, method, setup
        if isinstance(method, type):
            NoiseTracker(method, setup.rate_hz, setup.window)  # Compiles it, or refuses it, before the work.

    def estimate(self, mixture: Mixture) -> Matrix:
        """Return the noise estimate from a fresh start, in the shape of the mixture's periodogram. [thread-safe]"""
        estimates = self._run(mixture)
        if estimates.shape != mixture.powers.shape:
            raise UsageError(f"tracker {self.name} gave the shape {estimates.shape}, not {mixture.powers.shape}")
        if not (estimates.min() >= 0 and np.isfinite(estimates.max())):
            raise SordinoError(f"tracker {self.name} gave powers that are negative, infinite or NaN")
        return estimates

    def _run(self, mixture: Mixture) -> Matrix:
        if not isinstance(self.method, type):
            with _function_lock:
                return np.array(self.method(mixture.powers.copy()), np.float32)
        if tracker_class(self.method).window_steps:  # It gets the overlap that it wants, and is scored on our frames.
            return self._setup.track(mixture.audio(), self.method)
        return NoiseTracker(self.method, self._setup.rate_hz, self._setup.window).follow(mixture.powers)


def candidates_of(choices: Choices, setup: Setup) -> list[Candidate]:
    if isinstance(choices, Mapping):
        named = [(name, method) for name, choice in choices.items() for method in _methods(choice)]
    else:
        listed = [choices] if isinstance(choices, str | os.PathLike) or callable(choices) else choices
        methods = dict.fromkeys(method for choice in listed for method in _methods(choice))
        named = [(_name_of(method), method) for method in methods]
    if not named:
        raise UsageError("there are no trackers to evaluate; name at least one")
    candidates: dict[str, Candidate] = {}
    for name, method in named:
        unique = unused_name(name, candidates)
        candidates[unique] = Candidate(unique, method, setup)
    return list(candidates.values())


def _name_of(method: type[Tracker] | Function) -> str:
    return tracker_name(method) if isinstance(method, type) else getattr(method, "__name__", "function")


def _methods(choice: Choice) -> list[type[Tracker] | Function]:
    if isinstance(choice, str | os.PathLike):
        return [*_trackers_in(Path(choice))] if Path(choice).suffix == ".py" else [tracker_class(str(choice))]
    return [choice if callable(choice) and not isinstance(choice, type) else tracker_class(choice)]


def _trackers_in(path: Path) -> list[type[Tracker]]:
    if trackers := classes_in_source(path, read_source(path), Tracker):
        return trackers
    raise UsageError(f"{path}: defines no subclass of sordino.Tracker")
