"""A second look at a word before it is obeyed: was it that word, or only the nearest of the few that are known?"""

import numpy as np

from sordino.kernels.adapt.features import CEPSTRA, STREAMS
from sordino.kernels.adapt.speaker import identity_transform
from sordino.kernels.jit import Doubles, Floats
from sordino.rt.tasks.speech.hearing import utterance_frames
from sordino.rt.tasks.speech.model import WordModel
from sordino.rt.tasks.speech.recogniser import Alignment, SpeakerTransform

# Of `evidence_for`, fitted to Picovoice's wake words (Apache-2.0) in noise. train/words has the method and the credits.
WEIGHTS = np.array([0.24, -0.42, -0.04, -1.69])
EVEN_SUPPORT, STEEPNESS = 0.95, 1.5  # Stricter than the fit, since a wrong command is worse than a missed one.


def certainty_of(model: WordModel, samples: Floats, speaker: SpeakerTransform | None) -> float:
    """Return from 0 to 1 how like the taught word an utterance of one word is."""
    if (evidence := evidence_for(model, samples, speaker)) is None:
        return 0.0
    return float(0.5 + 0.5 * np.tanh(STEEPNESS * (WEIGHTS @ evidence - EVEN_SUPPORT)))


def evidence_for(model: WordModel, samples: Floats, speaker: SpeakerTransform | None) -> Doubles | None:
    """Return `Alignment.evidence` for the word, or None if there is no word."""
    speaker = speaker or SpeakerTransform("vts", identity_transform(STREAMS, CEPSTRA))
    heard = Alignment(model, utterance_frames(samples, model.rate_hz), speaker)
    times = np.flatnonzero(heard.path)
    return heard.evidence(heard.path, times) if len(times) else None
