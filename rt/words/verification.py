"""A second look at a word before it is obeyed: was it that word, or only the nearest of the few that are known?"""

import numpy as np

from sordino.kernels.adapt.features import CEPSTRA, STREAMS
from sordino.kernels.adapt.speaker import identity_transform
from sordino.kernels.jit import Floats
from sordino.rt.words.hearing import utterance_frames
from sordino.rt.words.model import WordModel
from sordino.rt.words.recogniser import MISMATCH, Alignment, SpeakerTransform

# The weights of a logistic regression that told taught words from other words and sounds. They count each nat ...
MARGIN_SUPPORT = 1.1  # ... by which the word fits better than a stray sound, ...
RIVAL_DOUBT = 0.4  # ... by which another state fits better still, ...
MISFIT_DOUBT = 0.16  # ... and under the fit that the state expects.
TIMING_DOUBT = 5.0  # For the squared log of a state's duration against its usual one.
EVEN_SUPPORT = 8.2
MOST_MARGIN = 11.0  # Or a clear voice would make up for a wrong vowel.


def certainty_of(model: WordModel, samples: Floats, speaker: SpeakerTransform | None) -> float:
    """Return from 0 to 1 how like the taught word an utterance of one word is.

    Each state counts once, however long it lasted: a stranger's word lingers where it fits and hurries over the rest.
    """
    speaker = speaker or SpeakerTransform("vts", identity_transform(STREAMS, CEPSTRA))
    heard = Alignment(model, utterance_frames(samples, model.rate_hz), speaker)
    times = np.flatnonzero(heard.path)
    if not len(times):
        return 0.0
    states, places, frames = np.unique(heard.path[times], return_inverse=True, return_counts=True)
    gaussians = MISMATCH.compensate(heard.clean, heard.environment) if heard.is_compensated else heard.clean
    entropies = 0.5 * np.log(2 * np.pi * np.e * gaussians.variances).sum(axis=1).reshape(model.weights.shape)
    chosen = heard.scores[times, heard.path[times]]
    rivalry = heard.scores[times].max(axis=1) - chosen
    misfit = -entropies.mean(axis=1)[heard.path[times]] - chosen
    margin = min((np.bincount(places, chosen - heard.stray[times, 0]) / frames).mean(), MOST_MARGIN)
    doubts = np.bincount(places, RIVAL_DOUBT * rivalry + MISFIT_DOUBT * misfit) / frames
    doubts += TIMING_DOUBT * np.log(frames * (1 - model.stay[states])) ** 2
    return float(0.5 + 0.5 * np.tanh((MARGIN_SUPPORT * margin - doubts.mean() - EVEN_SUPPORT) / 2))
