"""A second look at a word before it is obeyed: was it that word, or only the nearest of the few that are known?"""

import numpy as np

from sordino.kernels.adapt.features import CEPSTRA, STREAMS
from sordino.kernels.adapt.speaker import identity_transform
from sordino.kernels.jit import Floats
from sordino.rt.words.hearing import utterance_frames
from sordino.rt.words.model import WordModel
from sordino.rt.words.recogniser import MISMATCH, Alignment, SpeakerTransform

# The doubt for each nat by which another state fits better, for each nat under the fit that a state expects, and for
# the squared log of each state's duration against its usual one.
RIVAL_DOUBT, MISFIT_DOUBT, TIMING_DOUBT = 0.75, 0.15, 5.0
EVEN_DOUBT = 4.1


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
    doubts = np.bincount(places, RIVAL_DOUBT * rivalry + MISFIT_DOUBT * misfit) / frames
    doubts += TIMING_DOUBT * np.log(frames * (1 - model.stay[states])) ** 2
    return float(0.5 - 0.5 * np.tanh((doubts.mean() - EVEN_DOUBT) / 2))
