"""What only listens hears the same whatever the polarity of the channels, and despite a click."""

import numpy as np
import pytest
from helpers import in_blocks, level_db, noise
from made_up_words import WORDS, say, spaced

from sordino import Chain, Follower, Graph, ScorePlayer, learn_words, recognize, separate, track_pitches, transcribe
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.io.midi.outbox import score_of
from sordino.rt.music.piano import Piano
from sordino.rt.music.piano_synthesis import resynthesise
from sordino.rt.plugins.mono import Mono

RATE = 16_000
SCORE = quartet()
MUSIC = np.pad(sum(perform(SCORE, RATE).values()), (RATE // 2, 0)).astype(np.float32)
PLAYED = score_of((0.5 * n + 0.3, 0.5 * n + 0.7, 0, key, 90) for n, key in enumerate([55, 64, 72, 60, 67]))
PIANO = np.concatenate(list(resynthesise(PLAYED, Piano.starting(), RATE)))
CANCELLING = [(1, -1), (-1, 1, 1, -1)]


def wired(audio, signs):
    return audio[:, None] * np.float32(signs)


def events_of(plugin, audio):
    graph = Graph()
    graph.output(graph.input, events=graph.add(plugin, graph.input))
    stream = graph.open(RATE, audio.size // len(audio))
    stream.process(audio)
    return stream.receive()


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("signs", CANCELLING)
def test_notes_and_pitches_of_channels_that_cancel(signs, offline):
    notes = transcribe(wired(PIANO, signs), RATE, offline=offline).notes
    assert notes["pitch"].tolist() == PLAYED.notes["pitch"].tolist()
    mono, found = (track_pitches(audio, RATE, offline=offline)[1] for audio in (MUSIC, wired(MUSIC, signs)))
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(mono), rtol=1e-3)


@pytest.mark.parametrize("plugin", [lambda: Follower(SCORE), lambda: ScorePlayer(SCORE, start="sound")])
def test_a_score_is_started_and_followed_in_channels_that_cancel(plugin):
    expected = events_of(plugin(), MUSIC)
    assert len(expected) > len(SCORE.notes)
    assert events_of(plugin(), wired(MUSIC, (1, -1))) == expected


@pytest.mark.parametrize("offline", [False, True])
def test_voices_are_split_in_channels_that_cancel(offline):
    same, opposed = (separate(wired(MUSIC, signs), RATE, voices=4, offline=offline) for signs in ((1, 1), (1, -1)))
    for name, stem in same.items():
        assert level_db(opposed[name] * [1, -1] - stem) < level_db(stem) - 20


def test_words_are_learned_and_recognised_in_channels_that_cancel():
    clips = {word: [wired(say(vowels, seed), (1, -1)) for seed in range(4)] for word, vowels in WORDS.items()}
    model, audio = learn_words(clips, RATE), spaced([say(vowels, 9) for vowels in WORDS.values()], 0.3)
    expected = recognize(audio, RATE, words=model)
    assert [each.word for each in expected] == list(WORDS)
    assert recognize(wired(audio, (1, -1)), RATE, words=model) == expected
    assert [each.word for each in recognize(spiked(audio), RATE, words=model)] == list(WORDS)


def spiked(audio):
    return np.where(np.arange(len(audio)) == RATE // 4, np.float32(1e4), audio)


@pytest.mark.parametrize("offline", [False, True])
def test_a_wild_sample_deafens_no_listener(offline):
    assert transcribe(spiked(PIANO), RATE, offline=offline).notes["pitch"].tolist() == PLAYED.notes["pitch"].tolist()
    assert events_of(Follower(SCORE), spiked(MUSIC)) == events_of(Follower(SCORE), MUSIC)


def test_ordinary_stereo_gives_its_mean_even_where_one_note_is_out_of_phase():
    left, right = MUSIC + noise(len(MUSIC), level=1e-3), 0.7 * MUSIC
    right[5 * RATE : 5 * RATE + RATE // 2] *= -1
    mixed = Chain(Mono()).render(np.stack([left, right], axis=1), RATE)[:, 0]
    np.testing.assert_allclose(mixed[RATE:], (left + right)[RATE:] / 2, atol=1e-6)


def test_a_channel_is_turned_despite_offsets_and_noise_and_turned_back_when_it_is_rewired():
    sound = np.r_[np.zeros(RATE), noise(11 * RATE)].astype(np.float32)
    audio = wired(sound, (1, 1)) + noise(len(sound), 2, level=1e-4, seed=1) + np.float32(0.2)
    audio[: 4 * RATE, 1] -= 2 * sound[: 4 * RATE]
    stream = Chain(Mono()).open(RATE, 2)
    mixed = in_blocks(stream, audio, [1, 1000, 37])[stream.latency_frames :, 0]
    for span in (slice(RATE, 4 * RATE), slice(9 * RATE, 11 * RATE)):
        assert np.std(mixed[span] - sound[span]) < 1e-3
