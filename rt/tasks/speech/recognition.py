"""The words in recordings of any length, and the commands among live sounds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from sordino.kernels.jit import Doubles, Floats
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.parameters import look_up
from sordino.rt.tasks.speech.endpoints import MARGINS_S, Utterance, passages_in
from sordino.rt.tasks.speech.model import WordModel, utterance_frames
from sordino.rt.tasks.speech.recogniser import (
    SCHEMES,
    SPEAKER_SCHEMES,
    WORD_COST,
    Alignment,
    HeardWord,
    SpeakerTransform,
    anyone,
    recognise,
)
from sordino.rt.tasks.speech.sources import Recording, mono_blocks
from sordino.rt.tasks.speech.stored import Profile

CONFIDENCE = 0.5
RECORDED_WORD_COST = 120.0  # Keeps clatter out of a transcript. Live, such a stray word rightly vetoes a command.
FAINTEST_DB = -45  # In dBFS. The recogniser ignores level, and would obey a voice from across the room.
SLOWEST = 2.5  # A command may take so many times as long as the longest word did in training.
SLACK_S = 0.3  # Of other sound around a command, such as a breath or the room's echo.
# Of `evidence_for`, fitted to Picovoice's wake words (Apache-2.0) in noise. train/words has the method and the credits.
WEIGHTS = np.array([0.24, -0.42, -0.04, -1.69])
EVEN_SUPPORT, STEEPNESS = 0.95, 1.5  # Stricter than the fit, since a wrong command is worse than a missed one.


class Decoder:
    """A word model, how it is adapted, and how sure of a word it must be."""

    def __init__(self, model: WordModel, voice: Profile | None, adapt: str | None, confidence: float | None) -> None:
        self.scheme = look_up("scheme", adapt, SCHEMES) if adapt else "joint" if voice else "vts"
        self.model, self._trusts_unjudged = model, confidence is None
        self.confidence = confidence = CONFIDENCE if confidence is None else confidence
        if not 0 <= confidence <= 1:
            raise UsageError(f"confidence must be from 0 to 1, not {confidence:g}")
        if voice and self.scheme not in SPEAKER_SCHEMES:
            raise UsageError(f"{adapt} makes no use of a voice; leave one out, or adapt with joint, vts-mllr or mllr")
        self.speaker = voice.speaker_for(model, self.scheme) if voice else None

    def all_words_in(self, recording: Recording, rate_hz: float | None = None) -> Iterator[HeardWord]:
        blocks = mono_blocks(recording, rate_hz, self.model.rate_hz)
        for passage in passages_in(blocks, self.model.rate_hz):
            yield from self.decode(passage, RECORDED_WORD_COST)

    def decode(self, utterance: Utterance, word_cost: float = WORD_COST) -> list[HeardWord]:
        words = recognise(self.model, utterance.samples, self.scheme, self.speaker, word_cost).words
        start_s = utterance.start_s
        return [replace(word, start_s=start_s + word.start_s, end_s=start_s + word.end_s) for word in words]

    def sure(self, words: Iterable[HeardWord]) -> list[HeardWord]:
        trusts = self._trusts_unjudged
        return [word for word in words if word.confidence >= self.confidence or (trusts and not word.is_judged)]

    def may_be_command(self, utterance: Utterance) -> bool:
        """Tell, without decoding, whether a sound is near and short enough to be one word."""
        longest_s = SLOWEST * self.model.longest_word_s
        return self._sound_s(utterance) <= longest_s + SLACK_S and utterance.peak_db(self.model.rate_hz) > FAINTEST_DB

    def command_in(self, utterance: Utterance, words: list[HeardWord]) -> HeardWord | None:
        """Return what was decoded, if it is one word with a pause on both sides that stands a second look."""
        if len(words) != 1 or not self.may_be_command(utterance):
            return None
        (word,) = words
        if self._sound_s(utterance) > word.end_s - word.start_s + SLACK_S:
            return None
        evidence = evidence_for(self.model, utterance.samples, self.speaker)
        likeness = 0.0 if evidence is None else 0.5 + 0.5 * np.tanh(STEEPNESS * (WEIGHTS @ evidence - EVEN_SUPPORT))
        confidence = min(word.confidence, float(likeness))
        return replace(word, confidence=confidence) if confidence >= self.confidence else None

    def _sound_s(self, utterance: Utterance) -> float:
        return len(utterance.samples) / self.model.rate_hz - MARGINS_S


def recognize(
    recording: Recording,
    rate_hz: float | None = None,
    *,
    words: WordModel,
    voice: Profile | None = None,
    adapt: str | None = None,
    confidence: float | None = None,
) -> list[HeardWord]:
    """Return the words in a file, or in samples at `rate_hz`, each with its times and a confidence from 0 to 1.

    `adapt` is "none", "vts", "mllr", "vts-mllr" or "joint": by default "vts", or "joint" with a `voice`.
    Words under `confidence` are left out, and with them most that were never taught. By default it is 0.5,
    and applies only to words that `is_judged`: not in loud noise, nor with "none" or "mllr".
    """
    decoder = Decoder(words, voice, adapt, confidence)
    return decoder.sure(decoder.all_words_in(recording, rate_hz))


def evidence_for(model: WordModel, samples: Floats, speaker: SpeakerTransform | None) -> Doubles | None:
    """Return `Alignment.evidence` for the word, or None if there is no word."""
    speaker = speaker or anyone("vts")
    heard = Alignment(model, utterance_frames(samples, model.rate_hz), speaker)
    times = np.flatnonzero(heard.path)
    return heard.evidence(heard.path, times) if len(times) else None
