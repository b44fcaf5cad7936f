import functools

import numpy as np
import pytest
from helpers import DATA
from scipy.signal import lfilter

from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.kernels.pitch.piano import events
from sordino.kernels.pitch.piano.fit import FLOOR
from sordino.rt.base.errors import SordinoError
from sordino.rt.music.piano import Piano, unit_rows
from sordino.rt.music.piano_learning import Passes, transcribe_piano
from sordino.rt.music.piano_synthesis import resynthesise
from sordino.rt.music.score import NOTE, Score

RATE = 16_000
TUNE = [(0.2, 3.4, 48), (0.6, 1.0, 64), (1.2, 1.3, 69), (1.36, 1.46, 69), (1.52, 1.62, 69), (2.0, 2.6, 74)]


def play(tune, piano=None, rate=RATE):
    score = Score(("piano",), np.array([(start, end, 0, key, 90, False) for start, end, key in tune], NOTE))
    return np.concatenate([*resynthesise(score, piano or Piano.starting(), rate), np.zeros(rate // 2, np.float32)])


def started(rate=RATE):
    passes = Passes(rate)
    Piano.starting().fill(passes.state.live)
    return passes, passes.state


def listen(audio, rate=RATE):
    """Return the strikes as (time, key), how many notes were released, and the piano learned."""
    passes, state = started(rate)
    state.hops = next(passes.whole_hops([audio]))
    state.velocities, state.released = np.zeros((2, len(state.hops), KEYS))
    passes.call("run")
    ages = state.live.ages_hops
    strikes = [((hop + 1 - ages[key]) * passes.hop_s, LOWEST_KEY + key) for hop, key in np.argwhere(state.velocities)]
    return strikes, state.released.sum(), Piano.learned_by(state.live)


@pytest.mark.parametrize(("rate", "gain"), [(8_000, 1), (22_050, 1e-3), (96_000, 3e4)])
def test_long_short_and_repeated_notes_are_found_at_any_rate_and_level(rate, gain):
    audio, truth = gain * play(TUNE, rate=rate), [(start, key) for start, _, key in TUNE]
    notes, _ = transcribe_piano(np.array_split(audio, 37), rate)
    np.testing.assert_allclose([(note.start_s, note.key) for note in notes], truth, atol=0.05)
    assert notes[0].end_s > 2.5
    strikes, releases, _ = listen(audio, rate)
    np.testing.assert_allclose(strikes, truth, atol=0.05)
    assert releases == len(TUNE)


@pytest.mark.parametrize(("gain", "pole"), [(0, 0), (0.1, 0), (0.01, 0.9), (0.01, 0.995)])
def test_silence_and_steady_noise_give_no_notes(gain, pole):
    noise = gain * lfilter([1], [1, -pole], np.random.default_rng(0).normal(size=5 * RATE))
    assert transcribe_piano([noise], RATE)[0] == listen(noise)[0] == []


def test_nothing_at_all_gives_no_notes():
    assert transcribe_piano([], RATE)[0] == []


def test_the_decoder_finds_the_best_of_all_paths():
    random, (passes, state), frames = np.random.default_rng(1), started(), 40
    state.loudness = random.random((frames, KEYS)) * np.repeat(random.random((4, KEYS)) ** 2, frames // 4, axis=0)
    state.rises = 0.4 * random.random((frames, KEYS)) ** 4
    found, rises = passes.events(), np.pad(state.rises, [(0, 0), (19, 0)])

    def gain(key, first, end):
        heard = state.loudness[first:end, key].astype(float)
        attack, rise = heard[: events.AGES], rises[first + events.SHORTEST - 1, key:]
        envelope = state.live.lattice.envelopes[: len(attack), key]
        growth = np.maximum(heard[3:] - heard[:-3], 0)[events.AGES - 3 :]
        fit = (attack @ envelope) ** 2 / (envelope @ envelope) + np.sum(heard[events.AGES :] ** 2 - growth**2)
        needed = events.LEAST_RISE + 0.1 * (rise[0] + rise[7]) + 0.002 * (max(key, 16) - 40)
        needed += events.SPLASH_SHARE * np.pad(state.loudness[first + events.SHORTEST - 1], 1)[[key, key + 2]].max()
        needed += events.FALL_WEIGHT * max(rises[first + events.SHORTEST - 2, 19 + key] - rise[19], 0)
        return fit + events.RISE_WEIGHT * (rise[19] - needed) - events.START_COST - events.FRAME_COST * len(heard)

    @functools.cache
    def best(key, first):
        plays = [gain(key, first, end) + best(key, end) for end in range(first + events.SHORTEST, frames + 1)]
        return max([best(key, first + 1), *plays]) if plays else 0

    assert max(end - first for _, first, end in found) > events.AGES
    for key in range(0, KEYS, 7):
        assert sum(gain(*event) for event in found if event[0] == key) == pytest.approx(best(key, 0), abs=1e-4)


def test_learning_moves_played_keys_towards_the_piano_and_lowers_the_divergence():
    start = Piano.starting()
    other = Piano(unit_rows(start.spectra * np.linspace(0.5, 3, 256)), start.envelopes)
    audio, played = play([(0.4 * n, 0.4 * n + 0.3, (55, 62)[n % 2]) for n in range(1, 13)], other), [34, 41]

    def divergence(piano):
        passes, state = started()
        piano.fill(state.live)
        state.magnitudes = passes.spectrogram([audio])
        frames = len(state.magnitudes)
        state.levels, state.activations = np.full(frames, state.magnitudes.max()), np.zeros((frames, 96))
        state.loudness, state.rises = np.zeros((2, frames, KEYS))
        passes.call("activate")
        heard, model = state.magnitudes / state.levels[0] + FLOOR, state.activations @ state.live.fit.spectra + FLOOR
        return np.sum((np.sqrt(heard) - np.sqrt(model)) ** 2 / np.sqrt(model))

    learned = [transcribe_piano([audio], RATE, rounds=rounds)[1] for rounds in range(3)]
    before, once, twice = map(divergence, learned)
    assert before > once >= 0.999 * twice
    for piano in (learned[-1], listen(audio)[2]):
        assert np.linalg.norm((piano.spectra - other.spectra)[played]) < np.linalg.norm(
            (start.spectra - other.spectra)[played]
        )
        np.testing.assert_allclose(piano.spectra[70:], start.spectra[70:], atol=1e-6)


@pytest.mark.parametrize("name", ["piano", "guitar"])
def test_an_instrument_plays_in_tune(name):
    audio = play([(0, 1, 57)], Piano.named(name))
    spectrum = np.abs(np.fft.rfft(audio, 10 * RATE))
    assert 2000 + spectrum[2000:2400].argmax() == pytest.approx(2200, abs=3)
    assert 0.02 < np.abs(audio).max() < 1


def test_a_version_1_file_opens_and_survives_saving(tmp_path):
    frozen = Piano.load(DATA / "frozen_piano_1.npz")
    np.testing.assert_array_equal(frozen.spectra, np.eye(KEYS, 256))
    frozen.save(tmp_path / "mine.npz")
    np.testing.assert_array_equal(Piano.named(str(tmp_path / "mine.npz")).envelopes, np.full((KEYS, 100), 0.5))
    Piano(0 * frozen.spectra, frozen.envelopes).save(tmp_path / "mute.npz")
    with pytest.raises(SordinoError, match="unit length"):
        Piano.load(tmp_path / "mute.npz")
