"""The denoiser's part of a voice profile: how it is learned, and how it is read.

It is the Joint estimate of Wang and Gales, carried over to log-mel bands: a transform of the clean means, fitted
through the compensation for the recording's noise, so that it holds nothing of that noise.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Matrix
from sordino.kernels.noise.estimators import UPDATE_S
from sordino.kernels.voice.recording import Frames
from sordino.rt.errors import UsageError
from sordino.rt.io.audiofile.formats import check_limits
from sordino.rt.noise.running import check_positive
from sordino.rt.voice.hearing import hear, statistics_of
from sordino.rt.voice.profile import DENOISER, Part, Profile
from sordino.rt.voice.speech_model import IDENTITY, speech_model

ITERATIONS = 4
SHORTEST_S = 1
PRIOR_FRAMES = 20.0  # Each component counts as heard unchanged for a share of this, which keeps masked bands in place.
RIDGE = 10.0  # Neighbouring means are nearly collinear.
MOST_WEIGHT = 100  # No estimate comes near it.


def enrol_voice(utterances: Iterable[ArrayLike], rate_hz: float) -> Part:
    """Return the part `DENOISER` of a profile, from one speaker's unlabelled mono speech, in noise if need be."""
    check_positive("rate_hz", rate_hz)
    check_limits("the speech", int(rate_hz), 1)
    clips = [np.asarray(utterance, np.float32) for utterance in utterances]
    if any(clip.ndim != 1 for clip in clips):
        raise UsageError("a voice is learned from a list of mono utterances, each shaped (frames,)")
    frames = hear(np.concatenate([[], *clips], dtype=np.float32), rate_hz)
    if len(frames.observed) * UPDATE_S < SHORTEST_S:
        raise UsageError(f"the speech holds under {SHORTEST_S} s of sound; give 10 to 30 s")
    return part_of(estimate_transform(frames))


def estimate_transform(frames: Frames) -> Matrix:
    """Take Gauss-Newton steps from the identity. The Jacobians are diagonal, so each band has its own small system."""
    model, transform = speech_model(), IDENTITY
    regressors = model.regressors[:, model.is_speech]
    prior = PRIOR_FRAMES / regressors.shape[1] * regressors.transpose(0, 2, 1) @ regressors
    prior += RIDGE * np.eye(IDENTITY.shape[1])
    for _ in range(ITERATIONS):
        statistics = statistics_of(frames, transform)
        slopes, curvatures = statistics.slopes[:, model.is_speech], statistics.curvatures[:, model.is_speech]
        information = np.einsum("bm,bmi,bmj->bij", curvatures, regressors, regressors) + prior
        gradient = np.einsum("bm,bmi->bi", slopes, regressors) - np.einsum("bij,bj->bi", prior, transform - IDENTITY)
        transform = (transform + np.linalg.solve(information, gradient[..., None])[..., 0]).astype(np.float32)
    return transform


def part_of(transform: Matrix) -> Part:
    return Part(speech_model().digest, {"transform": transform})


def transform_in(profile: Profile) -> Matrix:
    """Raise `SordinoError` for a profile that is damaged, or was made for another speech model."""
    part = profile.part_for(DENOISER, speech_model().digest)
    transform = part.numbers("transform", *IDENTITY.shape)
    if np.abs(transform).max() > MOST_WEIGHT:
        raise part.damaged("`transform` is out of range")
    return transform
