"""What an evaluation found."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sordino.kernels.jit import Floats


class Result(NamedTuple):
    """One tracker in one noise at one SNR. PESQ and STOI are None where they were not scored."""

    tracker: str
    noise: str
    snr_db: float
    mean_db: float
    over_db: float
    under_db: float
    variance_db2: float
    pesq: float | None
    stoi: float | None


class Summary(NamedTuple):
    """One tracker over all noises and SNRs. A step that it did not follow takes an infinite time."""

    tracker: str
    mean_db: float
    over_db: float
    under_db: float
    variance_db2: float
    pesq: float | None
    stoi: float | None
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
