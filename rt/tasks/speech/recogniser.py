"""Recognition of strings of words, adapted to each utterance's noise and to an enrolled speaker."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from sordino.kernels.adapt.environment import estimate_environment, first_environment
from sordino.kernels.adapt.features import CEPSTRA, HOP_S, STREAMS
from sordino.kernels.adapt.gaussians import Array, Gaussians, Moments, log_sum, posteriors_of
from sordino.kernels.adapt.mismatch import Mismatch
from sordino.kernels.adapt.speaker import (
    estimate_joint,
    estimate_mllr,
    estimate_vts_mllr,
    identity_transform,
    transformed,
)
from sordino.rt.base.errors import UsageError
from sordino.rt.tasks.speech.model import WordModel, decode, utterance_frames

SPEAKER_SCHEMES = ("mllr", "vts-mllr", "joint")
SCHEMES = ("none", "vts", *SPEAKER_SCHEMES)
MISMATCH = Mismatch(exponent=0.5)  # Magnitudes add: it stands in for the cross term of speech and noise.
PASSES, STEPS = 2, 2  # Decodings of an utterance, and steps of the noise estimate before each.
FIRST_TEMPERATURE = 5.0  # Softens the first guess at each frame's state, which rests on a poor guess at the noise.
CHANNEL_PRECISION = np.array([0.25, 1, *[4] * (CEPSTRA - 2)])  # Or else a channel could turn one word into another.
ENROLMENT_PRIORS = (300.0, 80.0, 20.0, 8.0, 4.0, 4.0)  # In frames. Stiff at first, while the labels are at their worst.
HEARD_FRAMES = 4  # Of a state: about two sayings of its word.
WORD_COST = 30.0
STRAY_COST = 7.0  # For each frame that is put down to some other sound: between words ...
MASKED_COST = 10.0  # ... and within one.
TIGHT_FRAMES = 100
TIGHT_MARGIN = 6.0  # For each frame. Noise that is fitted to the word itself can look that much likelier.
MISFIT_SCALE, EVIDENCE_SCALE = 12.0, 6.0  # In log-likelihood for each frame.
MOST_MARGIN = 11.0  # Or a clear voice would make up for a wrong vowel.
# A word's support weighs its `evidence` and its likeness. Most untaught words have less than EVEN_SUPPORT,
# and few right ones do, even in a stranger's voice.
SUPPORT_WEIGHTS, LIKENESS_WEIGHT = np.array([1, -1, -0.3, -3]), 20.0
MOST_EVIDENCE = np.array([np.inf, np.inf, 15, np.inf])  # A clipped word misfits as much as an untaught one.
EVEN_SUPPORT, SUPPORT_SCALE = 14.0, 6.0
# Where noise covers this share of a word's spectrum, a taught word has less support too, and is given some.
COVERED_SHARES, BENEFITS_OF_DOUBT = (0.3, 0.45), (0.0, 10.0)
MOST_JUDGED_SHARE = 0.4


@dataclass(frozen=True)
class HeardWord:
    word: str
    start_s: float
    end_s: float
    confidence: float  # From 0 to 1. It ranks; it is not a probability.
    is_judged: bool = True  # False if noise, too loud or not allowed for, would explain a low confidence.


@dataclass(frozen=True)
class Recognition:
    words: tuple[HeardWord, ...]
    log_likelihood: float  # Of the best path's states, for each frame.

    @property
    def text(self) -> str:
        return " ".join(each.word for each in self.words)


@dataclass(frozen=True)
class SpeakerTransform:
    """A voice, for the model and the scheme that it was enrolled with."""

    scheme: str
    transform: Array  # (STREAMS, CEPSTRA, 1 + CEPSTRA)
    speech_s: float = 0.0  # How much speech it was learnt from.


def recognise(
    model: WordModel,
    audio: Array,
    adapt: str | None = None,
    voice: SpeakerTransform | None = None,
    word_cost: float = WORD_COST,
) -> Recognition:
    """Return the words in one utterance: mono audio at the model's rate, at any level, in one noise.

    `adapt` is one of `SCHEMES`: by default that of `voice`, or else "vts". A speaker scheme with no `voice` learns
    one from this utterance alone. `word_cost` is the log-likelihood that a word must gain to stay in the result.
    """
    scheme = adapt or (voice.scheme if voice else "vts")
    _check_scheme(scheme, SCHEMES)
    if voice and voice.scheme != scheme:
        raise UsageError(f"the voice was enrolled for {voice.scheme}, not {scheme}; adapt with that, or enrol again")
    utterance = _hear(model, audio, voice or anyone(scheme))
    if not utterance:
        return Recognition((), 0.0)
    if scheme in SPEAKER_SCHEMES and not voice:
        _learn(model, [utterance], scheme)
    return utterance.recognition(word_cost)


def enrol(model: WordModel, utterances: Iterable[Array], scheme: str = "joint") -> SpeakerTransform:
    """Learn a speaker from unlabelled utterances of the model's words. Each may have a noise of its own."""
    _check_scheme(scheme, SPEAKER_SCHEMES)
    heard = [each for audio in utterances if (each := _hear(model, audio, anyone(scheme)))]
    if not any(each.path.any() for each in heard):
        raise UsageError("none of the model's words was heard; enrol with a recording of them")
    return _learn(model, heard, scheme)


def _check_scheme(scheme: str, known: tuple[str, ...]) -> None:
    if scheme not in known:
        raise UsageError(f"{scheme!r} is not a scheme for this; choose from {', '.join(known)}")


def anyone(scheme: str) -> SpeakerTransform:
    return SpeakerTransform(scheme, identity_transform(STREAMS, CEPSTRA))


def _hear(model: WordModel, audio: Array, voice: SpeakerTransform) -> "Alignment | None":
    """In a clip cut tight the quietest frames are speech, not noise. So a short one is also tried amid silence."""
    frames = utterance_frames(audio, model.rate_hz)
    if not len(frames):
        return None
    plain = Alignment(model, frames, voice)
    if len(frames) > TIGHT_FRAMES:
        return plain
    padded = Alignment(model, utterance_frames(audio, model.rate_hz, len(frames)), voice, len(frames))
    return padded if padded.log_likelihood > plain.log_likelihood - TIGHT_MARGIN else plain


def _learn(model: WordModel, utterances: list["Alignment"], scheme: str) -> SpeakerTransform:
    """Estimate the speaker, and then each utterance's noise and words, in turn."""
    voice, clean, moved = anyone(scheme), model.gaussians, model.is_speech
    frames = np.bincount(np.concatenate([each.path for each in utterances]), minlength=len(model.stay))[1:]
    unheard_share = 1 - np.minimum(frames / HEARD_FRAMES, 1).mean()  # A free transform would ruin those states.
    for prior in np.maximum(ENROLMENT_PRIORS, ENROLMENT_PRIORS[0] * unheard_share**2).tolist():
        if scheme == "joint":
            # A channel and a bias do the same. What all utterances share goes to the voice.
            shared = np.mean([each.environment.channel for each in utterances], axis=0)
            start = voice.transform.copy()
            start[0, :, 0] += shared
            for each in utterances:
                each.environment = replace(each.environment, channel=each.environment.channel - shared)
            heard = [(each.moments, each.environment) for each in utterances]
            transform = estimate_joint(clean, heard, MISMATCH, start=start, moved=moved, prior_frames=prior, steps=2)
        elif scheme == "vts-mllr":
            heard = [(each.moments, each.environment) for each in utterances]
            transform = estimate_vts_mllr(clean, heard, MISMATCH, moved=moved, prior_frames=prior)
        else:
            plain = [(each.moments, clean) for each in utterances]
            transform = estimate_mllr(plain, STREAMS, moved=moved, prior_frames=prior)
        voice = SpeakerTransform(scheme, transform, HOP_S * sum(int(np.count_nonzero(u.path)) for u in utterances))
        for each in utterances:
            each.adopt(voice)
            each.refine()
    return voice


class Alignment:
    """Frames, with the best guess so far at their environment and their states."""

    def __init__(self, model: WordModel, frames: Array, voice: SpeakerTransform, padding: int = 0) -> None:
        self.model, self.frames = model, frames
        self.recorded = slice(padding, len(frames) - padding)
        self.is_compensated = voice.scheme not in ("none", "mllr")
        self.environment = first_environment(frames, MISMATCH)
        # Any other sound: one Gaussian as broad as the whole utterance, and no narrower than a state.
        spread = np.maximum(frames.var(axis=0), model.widened_variances.mean(axis=(0, 1)))
        self.stray = Gaussians(frames.mean(axis=0)[None], spread[None]).log_densities(frames).astype(np.float32)
        self.adopt(voice)
        if self.is_compensated:
            self._guess_states()
        for _ in range(PASSES if self.is_compensated else 1):
            self.refine()

    def adopt(self, voice: SpeakerTransform) -> None:
        self.voice, self.clean = voice, self.model.gaussians
        if voice.scheme in ("mllr", "joint"):
            self.clean = transformed(self.clean, voice.transform, self.model.is_speech)

    def refine(self) -> None:
        if self.is_compensated:
            self.environment = estimate_environment(
                self.clean, self.moments, self.environment, MISMATCH, steps=STEPS, channel_precision=CHANNEL_PRECISION
            )
        self._decode()

    @property
    def log_likelihood(self) -> float:
        return float(self.scores[np.arange(len(self.path)), self.path][self.recorded].mean())

    def recognition(self, word_cost: float) -> Recognition:
        firsts = self.model.first_states
        path = decode(self.scores, firsts, self.model.stay, word_cost)
        chosen = self.scores[np.arange(len(path)), path]
        misfit = self.scores.max(axis=1) - chosen
        leads = chosen[:, None] - np.hstack([self.scores[:, :1], self.stray])
        changes = np.flatnonzero(np.diff(path, prepend=-1))
        starts = changes[np.isin(path[changes], [0, *firsts])]
        jacobians = MISMATCH(self.clean.means[:, :CEPSTRA], self.environment.channel, self.environment.noise)[1]
        covered_shares = 1 - jacobians.diagonal(axis1=1, axis2=2).reshape(len(self.model.stay), -1).mean(axis=1)
        words = []
        for start, end in zip(starts.tolist(), [*starts[1:].tolist(), len(path)], strict=True):
            if path[start]:
                # A word must fit nearly as well as its sounds in any order, and far better than silence or a stray.
                fit = np.exp(-misfit[start:end].mean() / MISFIT_SCALE)
                likeness = fit * np.tanh(max(leads[start:end].mean(axis=0).min(), 0) / EVIDENCE_SCALE)
                evidence = np.minimum(self.evidence(path, np.arange(start, end)), MOST_EVIDENCE)
                support = SUPPORT_WEIGHTS @ evidence + LIKENESS_WEIGHT * likeness
                covered_share = float(covered_shares[path[start:end]].mean())
                support += np.interp(covered_share, COVERED_SHARES, BENEFITS_OF_DOUBT)
                confidence = float(min(likeness, 0.5 + 0.5 * np.tanh((support - EVEN_SUPPORT) / SUPPORT_SCALE)))
                word = self.model.words[np.searchsorted(firsts, path[start])]
                span = np.clip([start, end], self.recorded.start, self.recorded.stop) - self.recorded.start
                start_s, end_s = (span * HOP_S).tolist()
                is_judged = self.is_compensated and covered_share < MOST_JUDGED_SHARE
                words.append(HeardWord(word, start_s, end_s, confidence, is_judged))
        return Recognition(tuple(words), self.log_likelihood)

    def evidence(self, path: Array, times: Array) -> Array:
        """Return the margin, rivalry, misfit and mistiming of the word that `path` has at `times`.

        Each state counts once: a stranger's word lingers where it fits and hurries over the rest.
        """
        states, places, frames = np.unique(path[times], return_inverse=True, return_counts=True)
        entropies = 0.5 * np.log(2 * np.pi * np.e * self.variances[states]).sum(axis=2).mean(axis=1)
        chosen = self.scores[times, path[times]]
        nats = (
            chosen - self.stray[times, 0],  # By which the word fits better than a stray sound, ...
            self.scores[times].max(axis=1) - chosen,  # ... by which another state fits better still, ...
            -entropies[places] - chosen,  # ... and under the fit that the state expects.
        )
        margin, rivalry, misfit = ((np.bincount(places, each) / frames).mean() for each in nats)
        mistiming = np.mean(np.log(frames * (1 - self.model.stay[states])) ** 2)  # Against each state's usual duration.
        return np.array([min(margin, MOST_MARGIN), rivalry, misfit, mistiming])

    def _densities(self) -> Array:
        """Return each frame's weighted log density under each adapted Gaussian, (frames, states, mixtures)."""
        model, gaussians = self.model, self.clean
        if self.is_compensated:
            gaussians = MISMATCH.compensate(gaussians, self.environment)
        self.variances = gaussians.variances.reshape(*model.weights.shape, -1)
        if self.voice.scheme == "vts-mllr":
            gaussians = transformed(gaussians, self.voice.transform, model.is_speech)
        densities = gaussians.log_densities(self.frames).reshape(len(self.frames), *model.weights.shape)
        return np.asarray(np.add(densities, np.log(model.weights), dtype=np.float32))

    def _guess_states(self) -> None:
        """Share each frame out among all states. A channel that was fitted to one string of words would confirm it."""
        densities = self._densities() / FIRST_TEMPERATURE
        densities[:, 0] += np.log(len(self.model.stay) / 2)  # Silence is a third of everything.
        self.moments = Moments.of(self.frames, posteriors_of(densities.reshape(len(densities), -1)).astype(float))

    def _decode(self) -> None:
        densities, times = self._densities(), np.arange(len(self.frames))
        modelled = log_sum(np.ascontiguousarray(densities.transpose(2, 0, 1)), axis=0)
        self.scores = np.maximum(modelled, self.stray - MASKED_COST)
        self.scores[:, :1] = np.maximum(modelled[:, :1], self.stray - STRAY_COST)
        self.path = decode(self.scores, self.model.first_states, self.model.stay, WORD_COST)
        posteriors = np.zeros(densities.shape)
        posteriors[times, self.path] = posteriors_of(densities[times, self.path])
        self.moments = Moments.of(self.frames, posteriors.reshape(len(times), -1))
