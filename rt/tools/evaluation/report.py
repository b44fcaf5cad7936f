"""What an evaluation found."""

from dataclasses import dataclass, fields
from statistics import fmean
from typing import NamedTuple

from sordino.kernels.jit import Floats


@dataclass(frozen=True)
class Scores:
    mean_db: float  # The sum of the next two.
    over_db: float  # An estimate that is too high damages the speech ...
    under_db: float  # ... and one that is too low leaves noise.
    variance_db2: float
    pesq: float | None = None  # None where it was not scored.
    stoi: float | None = None


MEASURES = tuple(field.name for field in fields(Scores))


@dataclass(frozen=True, kw_only=True)
class Result(Scores):
    """One tracker in one noise at one SNR."""

    tracker: str
    noise: str
    snr_db: float


@dataclass(frozen=True, kw_only=True)
class Summary(Scores):
    """One tracker over all noises and SNRs. A step that it did not follow takes an infinite time."""

    tracker: str
    rise_s: float
    fall_s: float
    cost_us: float  # For each spectrum, of which it takes ...
    frames_per_s: float  # ... so many.


class Trace(NamedTuple):
    """The powers of one bin over time."""

    snr_db: float
    frequency_hz: float
    times_s: Floats
    noisy: Floats
    reference: Floats
    estimates: dict[str, Floats]


@dataclass(frozen=True)
class Evaluation:
    rate_hz: int
    frame_size: int
    speech_s: float
    results: list[Result]
    summaries: dict[str, Summary]  # By tracker, in the order given.
    traces: dict[str, Trace]  # By noise.
    unprocessed: tuple[float, float] | None  # The mean PESQ and STOI of the mixtures themselves.

    def select(self, tracker: str | None = None, noise: str | None = None, snr_db: float | None = None) -> list[Result]:
        return [
            each
            for each in self.results
            if tracker in (None, each.tracker) and noise in (None, each.noise) and snr_db in (None, each.snr_db)
        ]


def mean_of(results: list[Result], measure: str) -> float | None:
    values = [value for result in results if (value := getattr(result, measure)) is not None]
    return fmean(values) if values else None
