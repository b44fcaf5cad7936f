"""Berg-Kirkpatrick, Andreas and Klein's transcription: notes and the piano that played them, found by turns."""

from collections.abc import Iterable, Iterator

import numpy as np

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.kernels.pitch.piano.events import AGES, ENVELOPE_FRAMES, SHORTEST
from sordino.kernels.pitch.piano.fit import ATOMS
from sordino.kernels.pitch.piano.live import ENVELOPE_PRIOR, LEAST_LEVEL, LEVEL_POLE, ONSET_HOPS, velocity_of
from sordino.kernels.pitch.piano.runs import PianoRun
from sordino.kernels.pitch.piano.spectrum import BANDS
from sordino.rt.compiled.native import load_methods, new_run
from sordino.rt.music.note_network import HeardNote
from sordino.rt.music.piano import Piano

ROUNDS = 2
PASSES = "layout", "init", "run", "transform", "activate", "decode", "learn_spectra"
Event = tuple[int, int, int]  # A key from 0, its first frame, and the frame after its last.


class Passes:
    """A `PianoRun` and its code."""

    def __init__(self, rate_hz: float) -> None:
        self._functions = load_methods(PianoRun, PASSES).functions
        self.state = new_run(PianoRun, rate_hz)[0]
        self.hop_s = self.state.live.hop_frames / rate_hz

    def call(self, name: str) -> None:
        self._functions[name](self.state.address)

    def whole_hops(self, blocks: Iterable[Floats]) -> Iterator[Matrix]:
        size, left = self.state.live.hop_frames, np.zeros(0, np.float32)
        for block in blocks:
            joined = np.concatenate([left, block], dtype=np.float32)
            whole, left = np.split(joined, [len(joined) // size * size])
            yield whole.reshape(-1, size)

    def spectrogram(self, blocks: Iterable[Floats]) -> Matrix:
        parts = [np.zeros((0, BANDS), np.float32)]
        for hops in self.whole_hops(blocks):
            parts.append(np.zeros((len(hops), BANDS), np.float32))
            self.state.hops, self.state.magnitudes = hops, parts[-1]
            self.call("transform")
        return np.concatenate(parts)

    def events(self) -> list[Event]:
        """Return the best path through `state.loudness`."""
        self.state.ended_frames = np.zeros((len(self.state.loudness) + 1, KEYS), np.float32)
        self.call("decode")
        events = []
        for key, lengths in enumerate(self.state.ended_frames.T):
            free = len(lengths)
            for end in np.flatnonzero(lengths)[::-1].tolist():
                if end <= free:
                    free = end - int(lengths[end])
                    events.append((key, free, end))
        return events


def transcribe_piano(
    blocks: Iterable[Floats], rate_hz: float, start: Piano | None = None, rounds: int = ROUNDS
) -> tuple[list[HeardNote], Piano]:
    """Return the notes in finite mono `blocks`, in order of time, and the piano after `rounds` of learning."""
    start, passes = start or Piano.starting(), Passes(rate_hz)
    state = passes.state
    start.fill(state.live)
    state.magnitudes = passes.spectrogram(blocks)
    frames = len(state.magnitudes)
    if frames < SHORTEST:
        return [], start
    state.levels = _levels(state.magnitudes)
    state.activations = np.zeros((frames, ATOMS), np.float32)
    state.loudness, state.rises = np.zeros((2, frames, KEYS), np.float32)
    passes.call("activate")
    for _ in range(rounds):
        events = passes.events()
        _learn_envelopes(state, events, start)
        state.ages = _ages(events, frames)
        state.live.fit.heard_sums[:] = state.live.fit.weight_sums[:] = 0
        passes.call("learn_spectra")
        passes.call("activate")
    hop_s, events = passes.hop_s, passes.events()
    gains = np.sqrt(state.levels / state.levels.max())
    notes = [
        HeardNote(max(first + ONSET_HOPS, 0) * hop_s, end * hop_s, LOWEST_KEY + key, velocity_of(strength))
        for (key, first, end), strength in zip(events, _strengths(state, events, gains), strict=True)
    ]
    return sorted(notes), Piano.learned_by(state.live)


def _levels(magnitudes: Matrix) -> Floats:
    """The peak level, falling away from each loud frame in both directions."""
    logs = np.log(np.maximum(np.sqrt(np.einsum("fb,fb->f", magnitudes, magnitudes)), LEAST_LEVEL))
    fall = np.arange(len(logs)) * np.log(float(LEVEL_POLE))
    after = np.maximum.accumulate(logs - fall) + fall
    before = np.maximum.accumulate((logs + fall)[::-1])[::-1] - fall
    return np.asarray(np.exp(np.maximum(after, before)), np.float32)


def _strengths(state: PianoRun, events: list[Event], gains: Floats) -> Iterator[float]:
    loudness, envelopes = state.loudness, state.live.lattice.envelopes
    for key, first, end in events:
        envelope = envelopes[: min(end - first, AGES), key]
        yield float(gains[first] * loudness[first : first + len(envelope), key] @ envelope / (envelope @ envelope))


def _learn_envelopes(state: PianoRun, events: list[Event], start: Piano) -> None:
    """Least squares. The attack stays as it started, which pins both the scale and the onsets."""
    sums, weights = ENVELOPE_PRIOR * start.envelopes, np.full_like(start.envelopes, ENVELOPE_PRIOR)
    loudness, strengths = state.loudness, _strengths(state, events, np.ones_like(state.levels))
    for (key, first, end), strength in zip(events, strengths, strict=True):
        heard = loudness[first : min(end, first + ENVELOPE_FRAMES), key]
        sums[key, : len(heard)] += strength * heard
        weights[key, : len(heard)] += strength**2
    state.live.lattice.envelopes[SHORTEST:] = (sums / weights).T[SHORTEST:]


def _ages(events: list[Event], frames: int) -> Matrix:
    ages = np.zeros((frames, KEYS), np.float32)
    for key, first, end in events:
        ages[first:end, key] = np.arange(1, end - first + 1)
    return ages
