"""A second look at a word before it is obeyed: was it that word, or only the nearest of the few that are known?"""

import numpy as np

from sordino.kernels.adapt.features import CEPSTRA, STREAMS
from sordino.kernels.adapt.speaker import identity_transform
from sordino.kernels.jit import Doubles, Floats
from sordino.rt.words.hearing import utterance_frames
from sordino.rt.words.model import WordModel
from sordino.rt.words.recogniser import MISMATCH, Alignment, SpeakerTransform

# Of `evidence_for`, fitted to Picovoice's wake words (Apache-2.0) in noise. train/words has the method and the credits.
WEIGHTS = np.array([0.24, -0.42, -0.04, -1.69])
EVEN_SUPPORT, STEEPNESS = 0.95, 1.5  # Stricter than the fit, since a wrong command is worse than a missed one.
MOST_MARGIN = 11.0  # Or a clear voice would make up for a wrong vowel.


def certainty_of(model: WordModel, samples: Floats, speaker: SpeakerTransform | None) -> float:
    """Return from 0 to 1 how like the taught word an utterance of one word is."""
    if (evidence := evidence_for(model, samples, speaker)) is None:
        return 0.0
    return float(0.5 + 0.5 * np.tanh(STEEPNESS * (WEIGHTS @ evidence - EVEN_SUPPORT)))


def evidence_for(model: WordModel, samples: Floats, speaker: SpeakerTransform | None) -> Doubles | None:
    """Return the word's margin, rivalry, misfit and mistiming, or None if there is no word.

    Each state counts once, however long it lasted: a stranger's word lingers where it fits and hurries over the rest.
    """
    speaker = speaker or SpeakerTransform("vts", identity_transform(STREAMS, CEPSTRA))
    heard = Alignment(model, utterance_frames(samples, model.rate_hz), speaker)
    times = np.flatnonzero(heard.path)
    if not len(times):
        return None
    states, places, frames = np.unique(heard.path[times], return_inverse=True, return_counts=True)
    gaussians = MISMATCH.compensate(heard.clean, heard.environment) if heard.is_compensated else heard.clean
    entropies = 0.5 * np.log(2 * np.pi * np.e * gaussians.variances).sum(axis=1).reshape(model.weights.shape)
    chosen = heard.scores[times, heard.path[times]]
    nats = (
        chosen - heard.stray[times, 0],  # By which the word fits better than a stray sound, ...
        heard.scores[times].max(axis=1) - chosen,  # ... by which another state fits better still, ...
        -entropies.mean(axis=1)[heard.path[times]] - chosen,  # ... and under the fit that the state expects.
    )
    margin, rivalry, misfit = ((np.bincount(places, each) / frames).mean() for each in nats)
    mistiming = np.mean(np.log(frames * (1 - model.stay[states])) ** 2)  # Against each state's usual duration.
    return np.array([min(margin, MOST_MARGIN), rivalry, misfit, mistiming])
