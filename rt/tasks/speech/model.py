"""A model of the user's words, and its training from clips: a left-to-right GMM-HMM for each, and silence.

Its frames are brought to one level, over a faint floor of noise that hides digital silence.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sordino.kernels.adapt.features import CEPSTRA, FEATURES, HOP_S, STREAMS, band_powers, features_of
from sordino.kernels.adapt.gaussians import Array, Gaussians, log_sum, posteriors_of
from sordino.kernels.adapt.trellis import IMPOSSIBLE, Trellis
from sordino.rt.base.errors import UsageError
from sordino.rt.compiled.native import load_methods

LEAST_RATE_HZ = 8000
FLOOR = 1e-3  # In each band, against the mean band power of the loudest syllable.
SYLLABLE_FRAMES = 9
PAD_FRAMES = 10  # Of silence around each clip in training.
GAP_FRAMES = 35  # A longer pause parts a word from the clicks and breaths around it.
SPOKEN = 1e-3  # The least power of a word's frames, against its loudest.

MIXTURES = 2
FRAMES_PER_STATE, LEAST_STATES, MOST_STATES = 2.2, 4, 60
SPEEDS = (1.0, 0.93, 1.07)  # Each clip is also heard as from a longer and a shorter vocal tract.
ROUNDS, SPLIT_ROUND = 7, 3
PRIOR_FRAMES = 20.0  # Of the pooled variance in each Gaussian's own, so that a few clips do not make it narrow.
VARIANCE_FLOOR = 1.0  # As a share of the pooled variance. High, for voices that the clips do not hold.
# The last five cepstra tell more of the speaker than of the word, so the variances of words are widened there.
WIDENING = np.tile(np.where(np.arange(CEPSTRA) < 8, 1.0, 2.5), STREAMS)


def utterance_frames(audio: Array, rate_hz: int, padding: int = 0) -> Array:
    """Return the frames of the audio, between `padding` frames of silence on either side."""
    powers = band_powers(_checked(audio, rate_hz, "the audio"), rate_hz)
    powers = np.pad(powers, ((padding, padding), (0, 0)))
    return _levelled(powers, _level(powers)) if len(powers) else features_of(powers)


def training_frames(clip: Array, rate_hz: int, speeds: Iterable[float], label: str) -> Iterator[tuple[Array, Array]]:
    """Yield for each speed the frames of a word with a little silence around it, and which of them are the word."""
    clip = _checked(clip, rate_hz, label)
    if len(clip) < 5 * HOP_S * rate_hz or not np.ptp(clip):
        raise UsageError(f"{label} is silent or shorter than 50 ms; record it again")
    for speed in speeds:
        powers = band_powers(clip, rate_hz * speed)
        first, end = _word_span(powers.mean(axis=1))
        kept = np.pad(powers, ((PAD_FRAMES, PAD_FRAMES), (0, 0)))[first : end + 2 * PAD_FRAMES]
        yield _levelled(kept, _level(kept)), np.pad(np.ones(end - first, bool), PAD_FRAMES)


def _checked(audio: Array, rate_hz: int, label: str) -> Array:
    audio = np.asarray(audio)
    if rate_hz < LEAST_RATE_HZ:
        raise UsageError(f"{label} is at {rate_hz} Hz; words need {LEAST_RATE_HZ} Hz or more")
    if audio.ndim != 1 or audio.dtype.kind not in "iuf":
        raise UsageError(f"{label} holds {audio.dtype} shaped {audio.shape}; give mono samples, shaped (frames,)")
    if not np.isfinite(audio).all():
        raise UsageError(f"{label} holds NaN or infinite samples; repair it or record it again")
    return audio


def _syllables(power: Array) -> Array:
    padded = np.pad(power, SYLLABLE_FRAMES // 2, "edge")
    return np.convolve(padded, np.full(SYLLABLE_FRAMES, 1 / SYLLABLE_FRAMES), "valid")


def _level(powers: Array) -> float:
    """Return the power of the loudest syllable, without the noise under it."""
    syllables = _syllables(powers.mean(axis=1))
    return max(float(syllables.max() - min(np.quantile(syllables, 0.15), syllables.max() / 2)), 1e-30)


def _word_span(power: Array) -> tuple[int, int]:
    """Return the run of frames, with short gaps, that stands out of the room's noise and holds the most energy."""
    room = _syllables(power).min()
    loud = np.flatnonzero(power >= np.clip(4 * room, SPOKEN * power.max(), 0.02 * power.max()))
    word = max(np.split(loud, np.flatnonzero(np.diff(loud) > GAP_FRAMES) + 1), key=lambda run: power[run].sum())
    return int(word[0]), int(word[-1]) + 1


def _levelled(powers: Array, level: float) -> Array:
    floor = _floor()
    return features_of(powers / level + FLOOR * floor[(np.arange(len(powers)) + 37 * len(powers)) % len(floor)])


@functools.cache
def _floor() -> Array:
    return band_powers(np.random.default_rng(0).standard_normal(10 * LEAST_RATE_HZ), LEAST_RATE_HZ)


@dataclass(frozen=True)
class WordModel:
    """State 0 is silence, and the states of each word follow in order."""

    words: tuple[str, ...]
    rate_hz: int
    state_counts: Array  # (words,)
    means: Array  # (states, mixtures, FEATURES)
    variances: Array  # Likewise, as learned and stored.
    weights: Array  # (states, mixtures)
    stay: Array  # (states,), the probability of another frame in the same state.

    @cached_property
    def widened_variances(self) -> Array:
        """What sound is scored with."""
        return np.concatenate([self.variances[:1], WIDENING * self.variances[1:]])

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.means.reshape(-1, FEATURES), self.widened_variances.reshape(-1, FEATURES))

    @property
    def is_speech(self) -> Array:
        """For each of `gaussians`."""
        return np.asarray(np.arange(self.weights.size) >= self.weights.shape[1])

    @property
    def first_states(self) -> Array:
        return np.asarray(1 + np.cumsum(self.state_counts) - self.state_counts)

    @property
    def longest_word_s(self) -> float:
        """How long it usually took in training."""
        return HOP_S * float(np.add.reduceat(1 / (1 - self.stay), self.first_states).max())


class _Examples:
    """The frames of one word's clips end to end, and the state that each is taken to be in."""

    def __init__(self, word: str, clips: Sequence[Array], rate_hz: int, first_state: int) -> None:
        if not len(clips):
            raise UsageError(f"there are no clips of {word!r}; record it a few times")
        heard = [each for clip in clips for each in training_frames(clip, rate_hz, SPEEDS, f"a clip of {word!r}")]
        typical_frames = np.median([spoken.sum() for _, spoken in heard])
        count = int(np.clip(round(typical_frames / FRAMES_PER_STATE), LEAST_STATES, MOST_STATES))
        self.states = np.array([0, *range(first_state, first_state + count), 0])
        self.frames = np.concatenate([frames for frames, _ in heard])
        self.bounds = np.cumsum([0, *(len(frames) for frames, _ in heard)])
        evenly = [np.where(on, first_state + (np.cumsum(on) - 1) * count // on.sum(), 0) for _, on in heard]
        self.path = np.concatenate(evenly)

    def realign(self, model: WordModel) -> None:
        means, variances = (values[self.states].swapaxes(0, 1) for values in (model.means, model.widened_variances))
        densities = np.array(
            [Gaussians(*each).log_densities(self.frames) for each in zip(means, variances, strict=True)]
        )
        scores = log_sum(densities + np.log(model.weights[self.states].T[:, None]), axis=0)
        path = align(scores, self.bounds, model.stay[self.states])
        self.path = np.where(path < 0, self.path, self.states[path])


def train_words(clips: Mapping[str, Sequence[Array]], rate_hz: int) -> WordModel:
    """Learn each word from mono clips that hold it once, in quiet, at any level and with any silence around it."""
    if not clips:
        raise UsageError("there are no words to learn")
    examples: list[_Examples] = []
    for word, recordings in clips.items():
        examples.append(_Examples(word, recordings, rate_hz, examples[-1].states[-2] + 1 if examples else 1))
    state_counts = np.array([len(each.states) - 2 for each in examples])
    frames = np.concatenate([each.frames for each in examples])
    model = None
    for round_number in range(ROUNDS):
        if model:
            for each in examples:
                each.realign(model)
        path = np.concatenate([each.path for each in examples])
        by_state = [frames[path == state] for state in range(1 + state_counts.sum())]
        if model and round_number > SPLIT_ROUND:
            shares = [_shares(model, state, own) for state, own in enumerate(by_state)]
        else:
            shares = [_split(own, MIXTURES if round_number == SPLIT_ROUND else 1) for own in by_state]
        model = WordModel(tuple(clips), rate_hz, state_counts, *_mixtures(by_state, shares), _stay(path, len(by_state)))
    assert model
    return model


def _shares(model: WordModel, state: int, frames: Array) -> Array:
    densities = Gaussians(model.means[state], model.widened_variances[state]).log_densities(frames)
    return posteriors_of(densities + np.log(model.weights[state]))


def _split(frames: Array, parts: int) -> Array:
    """Share the frames out equally along the direction in which they differ most."""
    if parts == 1 or len(frames) < parts:
        return np.full((len(frames), parts), 1 / parts)
    scaled = (frames - frames.mean(axis=0)) / (frames.std(axis=0) + 1e-6)
    ranks = (scaled @ np.linalg.eigh(scaled.T @ scaled)[1][:, -1]).argsort().argsort()
    return np.asarray(np.eye(parts)[ranks * parts // len(frames)])


def _mixtures(by_state: list[Array], shares: list[Array]) -> tuple[Array, Array, Array]:
    """Return means, variances and weights. Each Gaussian gets one frame at its state's mean, so none is empty."""
    counts = np.array([share.sum(axis=0) for share in shares])[..., None] + 1
    centres = np.array([frames.sum(axis=0) / max(len(frames), 1) for frames in by_state])[:, None]
    means = (centres + [share.T @ frames for frames, share in zip(by_state, shares, strict=True)]) / counts
    squares = centres**2 + [share.T @ frames**2 for frames, share in zip(by_state, shares, strict=True)]
    scatter = squares - counts * means**2
    pooled = scatter[1:].sum(axis=(0, 1)) / counts[1:].sum() + 1e-4
    variances = np.maximum((scatter + PRIOR_FRAMES * pooled) / (counts + PRIOR_FRAMES), VARIANCE_FLOOR * pooled)
    return means, variances, (counts / counts.sum(axis=1, keepdims=True))[..., 0]


def _stay(path: Array, states: int) -> Array:
    repeats = np.bincount(path[1:][path[1:] == path[:-1]], minlength=states)
    return np.asarray((repeats + 1) / (np.bincount(path, minlength=states) + 2))


def align(scores: Array, bounds: Array, stay: Array) -> Array:
    """Return each frame's state in a chain whose first and last states, the silences, may be left out."""
    enter, leave = np.full((2, len(stay)), IMPOSSIBLE)
    enter[:2] = leave[-2:] = 0
    return _search(Trellis(bounds=bounds, enter=enter, leave=leave, advance=_advance(stay)), scores, stay)


def decode(scores: Array, first_states: Array, stay: Array, word_cost: float) -> Array:
    """Return each frame's state in the likeliest string of words and silences."""
    enter, leave = np.full((2, len(stay)), IMPOSSIBLE)
    enter[0], enter[first_states] = 0, -word_cost
    last_states = np.append(first_states, len(stay)) - 1
    leave[last_states] = np.log1p(-stay[last_states])
    advance = _advance(stay)
    advance[first_states] = IMPOSSIBLE
    return _search(
        Trellis(bounds=[0, len(scores)], loops=True, enter=enter, leave=leave, advance=advance), scores, stay
    )


def _advance(stay: Array) -> Array:
    return np.append(IMPOSSIBLE, np.log1p(-stay[:-1]))


def _search(trellis: Trellis, scores: Array, stay: Array) -> Array:
    trellis.scores, trellis.origins = scores, np.empty(scores.shape, np.float32)
    trellis.stay, trellis.totals = np.log(stay), np.empty(len(stay))
    trellis.path = np.empty(len(scores), np.int64)
    load_methods(Trellis, ["search"]).functions["search"](trellis.address)
    return trellis.path.copy()
