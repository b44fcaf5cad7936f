"""The paper's measures of a noise estimate, and PESQ and STOI of speech that one plain enhancer has cleaned with it."""

import warnings
from importlib.util import find_spec

import numpy as np

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.noise.plain_enhancer import PlainEnhancer
from sordino.kernels.noise.trackers.log_error import LogError, Reference
from sordino.rt.compiled.native import load_methods
from sordino.rt.tools.evaluation.material import Mixture, Setup
from sordino.rt.tools.evaluation.report import Scores

EXCERPT_S = 6.0
QUALITY_SNRS_DB = (0.0, 10.0)  # Or the nearest that are evaluated.
NARROW_HZ, WIDE_HZ = 8000, 16_000  # PESQ knows no other rates.
STOI_REFUSAL = 1e-5  # What pystoi returns for too little speech.


def reference_of(noise_periodogram: Matrix) -> Matrix:
    reference = Reference(powers=np.array(noise_periodogram, np.float32))
    load_methods(Reference, ("smooth",)).functions["smooth"](reference.address)
    return reference.powers


def errors_of(estimates: Matrix, reference: Matrix) -> Scores:
    """Score finite estimates of the reference's shape, which holds at least one tile. [thread-safe]"""
    frames, scored_bins = len(reference), reference.shape[1] - 2
    rows = {name: np.zeros(scored_bins) for name in ("errors_db", "sizes_db", "sums_db", "squares_db2")}
    sums = LogError(reference=reference, estimates=estimates, **rows)
    load_methods(LogError, ("add_all",)).functions["add_all"](sums.address)
    mean_db, bias_db = sums.size_sum_db / (frames * scored_bins), sums.signed_sum_db / (frames * scored_bins)
    return Scores(mean_db, (mean_db - bias_db) / 2, (mean_db + bias_db) / 2, sums.variance_sum_db2 / sums.tiles)


# We report that refusal ourselves. `catch_warnings` would not be thread-safe.
warnings.filterwarnings("ignore", "Not enough STFT frames", RuntimeWarning, "pystoi")


def can_score_quality() -> bool:
    return all(find_spec(name) for name in ("pesq", "pystoi"))


def enhancer_gains(powers: Matrix, estimates: Matrix, hop_s: float) -> Matrix:
    posterior_snr, prior_snr, speech_snr = np.zeros((3, powers.shape[1]), np.float32)
    enhancer = PlainEnhancer(powers=powers, estimates=estimates, gains=powers.copy(), posterior_snr=posterior_snr)
    enhancer.prior.prior_snr, enhancer.prior.speech_snr = prior_snr, speech_snr
    load_methods(PlainEnhancer, ("fill_gains",)).functions["fill_gains"](enhancer.address, hop_s)
    return enhancer.gains


class Excerpt:
    """A few seconds of a mixture, since PESQ is slow. `position` runs from 0 to 1 through its scored part."""

    def __init__(self, mixture: Mixture, setup: Setup, position: float) -> None:
        hops = round(EXCERPT_S / setup.hop_s)
        start = setup.skipped_hops + round(position * max(len(mixture.powers) - setup.skipped_hops - hops, 0))
        self._setup, self._hops = setup, slice(start, start + hops)
        self._rate_hz = NARROW_HZ if setup.rate_hz < WIDE_HZ else WIDE_HZ
        self._powers, self._spectra = mixture.powers[self._hops], mixture.spectra(self._hops)
        self._clean = self._audio(mixture.speech.spectra[self._hops])

    def unprocessed(self) -> tuple[float, float] | None:
        return self._scores(self._spectra)

    def enhanced(self, estimates: Matrix) -> tuple[float, float] | None:
        return self._scores(self._spectra * enhancer_gains(self._powers, estimates[self._hops], self._setup.hop_s))

    def _audio(self, spectra: np.ndarray) -> Floats:
        import soxr

        return np.asarray(soxr.resample(self._setup.audio_of(spectra), self._setup.rate_hz, self._rate_hz))

    def _scores(self, spectra: np.ndarray) -> tuple[float, float] | None:
        """Return None if the excerpt holds too little speech to be judged."""
        from pesq import PesqError, pesq
        from pystoi import stoi

        audio, band = self._audio(spectra), "nb" if self._rate_hz == NARROW_HZ else "wb"
        if not self._clean.any():
            return None
        try:
            quality = pesq(self._rate_hz, self._clean, audio, band)
        except PesqError:
            return None
        intelligibility = stoi(self._clean, audio, self._rate_hz)
        return None if intelligibility == STOI_REFUSAL else (float(quality), float(intelligibility))
