"""The score follower, on chorales that are composed and played here."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import in_blocks, noise

from sordino import Chain, Separate, UsageError, separate
from sordino.rt.contract.events import DRUM_HIT, LOG_EVENTS, NOTE_BEND, NOTE_END, NOTE_START
from sordino.rt.graphs.graph import Graph
from sordino.rt.music.score import BEND, NOTE, Score
from sordino.rt.plugins.follower import Follower

RATE = 16_000
BEAT_S = 0.5
PARTS = ("top", "middle", "bass")
C_MAJOR = np.array([pitch for pitch in range(43, 85) if pitch % 12 in (0, 2, 4, 5, 7, 9, 11)])


def score_of(*notes, **others):
    return Score(PARTS, np.array(sorted(notes), NOTE), **others)


def chorale(beats=24):
    """Three notes to a beat, so that note 3 * beat + part is that part's."""
    steps = np.random.default_rng(1).integers(0, 8, (beats, 3)) + np.array([16, 8, 0])
    pitches = np.ndenumerate(C_MAJOR[steps])
    return score_of(*((BEAT_S * beat, BEAT_S * (beat + 1), part, pitch, 80, False) for (beat, part), pitch in pitches))


def play(notes, starts_s, ends_s, rate=RATE, cents=0, attack_s=0.02):
    """Tones with vibrato, each part with a timbre of its own, and then two seconds of silence."""
    audio = np.zeros(int((max(ends_s) + 2) * rate))
    for note, start_s, end_s in zip(notes, starts_s, ends_s, strict=True):
        time_s = np.arange(int((end_s - start_s) * rate)) / rate
        hz = 440 * 2 ** ((note["pitch"] - 69 + cents / 100 + 0.08 * np.sin(2 * np.pi * 5.5 * time_s)) / 12)
        phase = 2 * np.pi * np.cumsum(hz) / rate
        tone = sum(np.sin(h * phase) / h ** (1.6 - 0.3 * note["part"]) for h in range(1, 8) if h * hz[0] < 0.45 * rate)
        envelope = np.clip(np.minimum(time_s / attack_s, (time_s[-1] - time_s) / 0.02), 0, 1)
        audio[int(start_s * rate) :][: len(tone)] += 0.1 * envelope * tone
    return audio.astype(np.float32)


def perform(score, lengths_s=BEAT_S, beats=None, wait_s=0.5, **options):
    """Play these beats of a chorale, with these lengths. Return the audio and when each note started."""
    notes = score.notes.reshape(-1, 3)[slice(None) if beats is None else beats]
    edges_s = wait_s + np.cumsum([0, *np.broadcast_to(lengths_s, len(notes))])
    starts_s, ends_s = np.repeat(edges_s[:-1], 3), np.repeat(edges_s[1:], 3)
    return play(notes.ravel(), starts_s, ends_s, **options), starts_s


def talk(seconds=4):
    """Syllables whose pitch glides, as a voice's does."""
    random, time_s = np.random.default_rng(2), np.arange(seconds * RATE) / RATE
    turns_s = np.arange(0, seconds + 1, 0.1)
    phase = 2 * np.pi * np.cumsum(np.interp(time_s, turns_s, random.uniform(110, 220, len(turns_s)))) / RATE
    return (0.2 * np.sin(4 * np.pi * time_s) ** 2 * sum(np.sin(h * phase) / h for h in range(1, 20))).astype(np.float32)


def in_bars(score):
    return Score(PARTS, score.notes, bar_starts_s=np.arange(0, score.notes["end_s"].max(), 4 * BEAT_S))


def miswritten(score, part, semitones):
    notes = score.notes.copy()
    notes["pitch"][notes["part"] == part] += semitones
    return replace(score, notes=notes)


def beats_heard(stream, state, score, beats, **options):
    """Play these beats, and return the one that the follower is at halfway through each, or -1."""
    audio, heard = perform(score, beats=beats, wait_s=0, **options)[0][: int(len(beats) * BEAT_S * RATE)], []
    for first_half, second_half in audio.reshape(len(beats), 2, -1):
        stream.process(first_half)
        heard.append(int(state.position_s / BEAT_S) if state.is_playing else -1)
        stream.process(second_half)
    return heard


def open_stream(score, rate=RATE, channels=1):
    graph = Graph()
    graph.output(graph.input, events=graph.add(Follower(score), graph.input))
    stream = graph.open(rate, channels)
    return stream, stream.state_of(Follower)


def follow(score, audio, rate=RATE):
    stream, state = open_stream(score, rate, audio.shape[1] if audio.ndim > 1 else 1)
    stream.process(audio)
    return state.alignment(score).notes


def events_of(stream):
    """Rows of (frame, status, part, pitch, velocity or cents)."""
    log = stream.controller.plan.event_output.events
    assert log.written <= LOG_EVENTS
    frames, words = log.frames[: log.written], log.messages[: log.written]
    return np.column_stack([frames, words & 0xFF, words >> 48, words >> 8 & 0xFF, (words >> 16).astype(np.int32)])


def assert_on_time(heard_s, played_s):
    errors_s = np.abs(heard_s - played_s)
    assert errors_s.max() < 0.1
    assert np.mean(errors_s < 0.05) >= 0.9


@pytest.mark.parametrize(
    "lengths_s",
    [BEAT_S / 2, BEAT_S, 2 * BEAT_S, np.geomspace(0.9, 0.3, 24), np.where(np.arange(24) % 6 == 5, 2.5, BEAT_S)],
    ids=["twice as fast", "as written", "half as fast", "accelerando", "fermatas"],
)
def test_players_keep_their_own_tempo(lengths_s):
    score = chorale()
    audio, starts_s = perform(score, lengths_s)
    assert_on_time(follow(score, audio)["start_s"], starts_s)


@pytest.mark.parametrize(("rate", "cents"), [(8_000, 0), (44_100, -30), (192_000, 30)])
def test_any_rate_and_a_tuning_of_their_own(rate, cents):
    score = chorale(8)
    audio, starts_s = perform(score, 0.4, rate=rate, cents=cents)
    assert_on_time(follow(score, audio, rate)["start_s"], starts_s)


def test_level_and_channel_do_not_matter():
    score = chorale(8)
    audio, _ = perform(score)
    expected = follow(score, audio)
    for variant in (audio / 2**14, audio * 2**6, np.column_stack([0 * audio, 0 * audio, audio])):
        assert np.array_equal(follow(score, variant), expected)


def test_a_dc_offset_does_not_throw_it():
    score = chorale(8)
    audio, _ = perform(score)
    found, expected = follow(score, audio / 100 + 0.3), follow(score, audio)
    np.testing.assert_allclose(found["start_s"], expected["start_s"], atol=0.02)


def test_block_size_does_not_matter_and_nothing_is_delayed():
    score = chorale(8)
    audio, _ = perform(score)
    (whole, _), (pieces, _) = open_stream(score), open_stream(score)
    assert np.array_equal(whole.process(audio), audio)
    in_blocks(pieces, audio, [1, 37, 128, 1500, 127])
    assert whole.latency_frames == 0
    assert np.array_equal(events_of(whole), events_of(pieces))


@pytest.mark.parametrize("room", ["silence", "hiss", "hum"])
def test_an_empty_room_does_not_advance_the_score(room):
    score = chorale(8)
    audio, starts_s = perform(score, wait_s=60)
    if room != "silence":
        audio += noise(len(audio), level=0.003)
    if room == "hum":
        audio += sum(0.003 / h * np.sin(2 * np.pi * 50 * h / RATE * np.arange(len(audio))) for h in range(1, 9))
    stream, state = open_stream(score)
    stream.process(audio[: 60 * RATE])
    assert (state.position_s, state.is_playing, len(events_of(stream))) == (0, False, 0)
    stream.process(audio[60 * RATE :])
    assert_on_time(state.alignment(score).notes["start_s"], starts_s)


def test_it_waits_while_the_players_stop():
    score = chorale(12)
    audio, starts_s = perform(score)
    cut = int(starts_s[18] * RATE)
    stream, state = open_stream(score)
    stream.process(audio[: cut - RATE // 4])
    assert state.is_playing
    assert state.position_s == pytest.approx(5.5 * BEAT_S, abs=0.06)
    stream.process(np.concatenate([audio[cut - RATE // 4 : cut], noise(20 * RATE, level=0.002)]))
    assert (state.position_s, state.is_playing) == (6 * BEAT_S, False)
    stream.process(audio[cut:])
    assert_on_time(state.alignment(score).notes["start_s"][18:], starts_s[18:] + 20)


def test_wrong_notes_do_not_throw_it():
    score = chorale()
    wrong = score.notes.copy()
    wrong["pitch"][[7, 20, 30, 31, 32, 46]] += 1
    audio, starts_s = perform(Score(PARTS, wrong))
    errors_s = np.abs(follow(score, audio)["start_s"] - starts_s)
    assert np.delete(errors_s, [30, 31, 32]).max() < 0.1


def test_it_recovers_from_a_skipped_bar():
    score = chorale()
    audio, starts_s = perform(score, beats=np.r_[:8, 12:24])
    heard = follow(score, audio)
    assert_on_time(heard["start_s"][-24:], starts_s[-24:])
    assert np.all(np.diff(heard["start_s"]) >= 0)
    assert np.all(heard["end_s"] > heard["start_s"])


def test_a_repeated_passage_is_sent_again_and_aligned_to_its_first_time():
    score = chorale()
    audio, starts_s = perform(score, beats=np.r_[:14, 4:24])
    stream, state = open_stream(score)
    stream.process(audio)
    heard_s, events = state.alignment(score).notes["start_s"], events_of(stream)
    assert_on_time(heard_s[:42], starts_s[:42])
    assert_on_time(events[events[:, 1] == NOTE_START][-45:, 0] / RATE, starts_s[-45:])


def test_the_alignment_is_the_events_that_were_sent():
    score = chorale()
    stream, state = open_stream(score)
    stream.process(perform(score)[0])
    heard, events = state.alignment(score).notes, events_of(stream)
    for part, (status, field) in itertools.product(range(3), [(NOTE_START, "start_s"), (NOTE_END, "end_s")]):
        sent, notes = events[(events[:, 1] == status) & (events[:, 2] == part)], heard[heard["part"] == part]
        assert np.array_equal(sent[:, 0] / RATE, notes[field])
        assert np.array_equal(sent[:, 3], notes["pitch"])
    for part, pitch in {(part, pitch) for _, _, part, pitch, _ in events.tolist()}:
        statuses = events[(events[:, 2] == part) & (events[:, 3] == pitch), 1].tolist()
        assert statuses == [NOTE_START, NOTE_END] * (len(statuses) // 2)


def test_later_audio_changes_nothing_and_unreached_notes_lie_at_the_end():
    score = chorale()
    audio, _ = perform(score)
    whole, cut_short = follow(score, audio), follow(score, audio[: int(4.25 * RATE)])
    assert np.array_equal(cut_short["start_s"][:24], whole["start_s"][:24])
    assert np.all(cut_short["start_s"][24:] == 4.25)
    assert np.all(cut_short["end_s"][21:24] == 4.25)
    assert np.all(cut_short["end_s"] > cut_short["start_s"])


def test_rests_bends_and_drums():
    score = score_of(
        (0.0, 0.5, 0, 72, 90, False),
        (0.0, 2.0, 1, 55, 70, False),
        (1.5, 2.0, 0, 74, 90, False),
        (1.5, 1.6, 2, 38, 100, True),
        bends=np.array([(1.0, 1, 55, -20)], BEND),
    )
    tones = score.notes[~score.notes["is_drum"]]
    stream, _ = open_stream(score)
    stream.process(play(tones, tones["start_s"] + 1, tones["end_s"] + 1))
    events = events_of(stream)[:6]
    assert events[:, 1:].tolist() == [
        [NOTE_START, 0, 72, 90],
        [NOTE_START, 1, 55, 70],
        [NOTE_END, 0, 72, 0],
        [NOTE_BEND, 1, 55, -20],
        [DRUM_HIT, 2, 38, 100],
        [NOTE_START, 0, 74, 90],
    ]
    assert events[:, 0] / RATE == pytest.approx([1, 1, 1.5, 2, 2.5, 2.5], abs=0.08)


def test_drums_alone_are_followed():
    hits_s = np.cumsum(np.resize([0.5, 0.25, 0.25], 12))
    score = score_of(*((hit_s, hit_s + 0.1, 0, 38, 100, True) for hit_s in hits_s))
    audio = noise(8 * RATE, level=1e-4)
    for seed, hit_s in enumerate(1.2 * hits_s):
        audio[int(hit_s * RATE) :][:3000] += noise(3000, seed=seed + 1) * np.exp(-np.arange(3000) / 500)
    assert_on_time(follow(score, audio)["start_s"], 1.2 * hits_s)


def test_a_long_score_is_followed():
    score = chorale(7200)
    audio, starts_s = perform(score, 0.3, beats=np.arange(120))
    assert_on_time(follow(score, audio)["start_s"][:360], starts_s)


def test_after_each_stop_the_players_are_found_anywhere_in_a_long_score():
    score = chorale(2000)
    stream, state = open_stream(score)
    for first in (0, 1500, 32, 0):
        stream.process(talk())
        assert not state.is_playing
        beats = list(range(first, first + 14))
        assert beats_heard(stream, state, score, beats)[6:] == beats[6:]


def test_bars_that_were_left_out_and_are_played_after_all_are_aligned():
    score = chorale(60)
    audio, starts_s = perform(score, beats=np.r_[:10, 40:54, 10:60])
    assert_on_time(follow(score, audio)["start_s"][-105:], starts_s[-105:])


def test_talk_and_tuning_pass_untouched_and_leave_it_lost():
    score = chorale()
    tuning, music = play(score_of((0, 5, 0, 69, 80, False)).notes, [0], [5]), perform(score, beats=np.arange(12))[0]
    stream = Chain(Separate(score=score, follow=True, solo=list(PARTS))).open(RATE)
    sounds = talk(), tuning[: 2 * RATE], tuning[2 * RATE :], music, talk(), talk()
    taken = [stream.process(audio).var() / audio.var() for audio in sounds]
    assert taken[3] > 0.6
    assert max(taken[0], taken[2], taken[5]) < 0.02  # At first the tuning note may pass for the opening chord.
    assert stream.state_of(Separate).follower.is_lost


@pytest.mark.parametrize("passes", [1, 2, 3])
def test_a_repeat_may_be_taken_or_not(passes):
    page, written = chorale(16), np.r_[:8, :16]
    notes = page.notes.reshape(-1, 3)[written].ravel()
    notes["start_s"] = BEAT_S * np.repeat(np.arange(len(written)), 3)
    notes["end_s"] = notes["start_s"] + BEAT_S
    score, beats = replace(in_bars(Score(PARTS, notes)), printed_bars=written[::4] // 4), [*range(8)] * passes
    stream, state = open_stream(score)
    heard = beats_heard(stream, state, page, [*beats, *range(8, 16)])
    assert written[heard].tolist() == [*beats, *range(8, 16)]


@pytest.mark.parametrize("attack_s", [0.02, 0.2])
def test_it_holds_its_place_through_repeated_chords_and_slow_attacks(attack_s):
    score = chorale(20)
    score.notes["pitch"] = score.notes["pitch"].reshape(-1, 3)[np.r_[:6, [6] * 5, 11:20]].ravel()
    stream, state = open_stream(score)
    assert beats_heard(stream, state, score, range(20), attack_s=attack_s) == list(range(20))


def test_a_marked_fermata_may_be_very_long():
    score = replace(chorale(16), fermatas_s=np.array([9 * BEAT_S]))
    audio, starts_s = perform(score, np.where(np.arange(16) == 9, 8.0, BEAT_S))
    heard = follow(score, audio)
    assert_on_time(heard["start_s"], starts_s)
    assert_on_time(heard["end_s"][27:30], starts_s[30:33] + 0.02)


def test_a_bar_that_is_set_is_followed_from_its_first_note():
    score = in_bars(chorale(48))
    stream, state = open_stream(score)
    beats_heard(stream, state, score, range(10))
    stream.set("follower.bar", 9)
    stream.process(np.zeros(RATE, np.float32))
    assert (score.bar_at(state.position_s), state.is_playing, stream.get("follower.bar")) == (9, False, -1)
    assert beats_heard(stream, state, score, range(32, 40)) == list(range(32, 40))


@pytest.mark.parametrize(
    ("is_followed", "bar", "cause"), [(True, 7, "bars 1 to 6"), (True, 1.5, "whole"), (False, 2, "follow=on")]
)
def test_a_bar_that_cannot_be_gone_to_is_refused(is_followed, bar, cause):
    settings = {"score": in_bars(chorale()), "follow": is_followed}
    with pytest.raises(UsageError, match=cause):
        Separate(**settings, bar=bar)
    stream = Chain(Separate(**settings)).open(RATE)
    with pytest.raises(UsageError, match=cause):
        stream.change({"separate.top_db": -6, "separate.bar": bar})
    assert stream.get("separate.top_db") == 0


def test_the_follower_itself_refuses_a_bar_that_the_score_lacks():
    stream, _ = open_stream(in_bars(chorale()))
    with pytest.raises(UsageError, match="bars 1 to 6"):
        stream.set("follower.bar", 7)


@pytest.mark.parametrize("a_hz", [415, 428, 452, 466])
def test_the_tuning_is_found_and_told(a_hz, caplog):
    score = chorale()
    audio, _ = perform(score, cents=1200 * np.log2(a_hz / 440))
    residual = separate(audio, RATE, score, follow=True)["residual"]
    assert residual[4 * RATE :].var() < audio[4 * RATE :].var() / 10
    assert caplog.messages in ([f"the players are tuned to A = {hz} Hz"] for hz in (a_hz - 1, a_hz, a_hz + 1))


@pytest.mark.parametrize("semitones", [(0, 0, 0), (-2, 0, 0), (0, -7, 0), (0, 0, -12), (3, 3, 3)])
def test_parts_in_another_key_or_octave_are_found_and_sent_as_they_sound(semitones):
    score = written = chorale(48)
    for part, shift in enumerate(semitones):
        written = miswritten(written, part, -shift)
    stream, state = open_stream(written)
    stream.process(perform(score)[0])
    assert state.pitching().semitones == semitones
    events = events_of(stream)
    assert events[events[:, 1] == NOTE_START][-24:, 3].tolist() == score.notes["pitch"][-24:].tolist()


def test_a_part_that_is_silent_or_was_transposed_by_the_user_keeps_its_key():
    score = chorale(48)
    others = score.notes[score.notes["part"] != 1]
    fixed = miswritten(score, 1, 2).fitted(transpose={"middle": 0})
    for written, audio in ((score, play(others, others["start_s"], others["end_s"])), (fixed, perform(score)[0])):
        stream, state = open_stream(written)
        stream.process(audio)
        assert (state.pitching().semitones, state.position_s) == ((0, 0, 0), 48 * BEAT_S)


def test_another_piece_gets_a_remark(caplog):
    other = chorale(40)
    other.notes["pitch"] = np.random.default_rng(3).integers(50, 80, len(other.notes))
    separate(perform(other)[0], RATE, chorale(), follow=True)
    assert "was not found in the score" in caplog.text


def test_odd_scores_and_a_wild_sample():
    assert len(follow(score_of(), noise(RATE))) == 0
    cluster = score_of(*((0.1 * (pitch // 100), 9.0, pitch % 3, pitch % 128, 80, False) for pitch in range(300)))
    assert len(follow(cluster, perform(chorale(4))[0])) == 300
    score = chorale(8)
    audio, starts_s = perform(score, wait_s=10)
    audio[100] = 1e30
    assert_on_time(follow(score, audio)["start_s"], starts_s)


def test_it_can_be_pickled():
    score = chorale(8)
    audio, _ = perform(score)
    graph = Graph()
    graph.add(pickle.loads(pickle.dumps(Follower(score))), graph.input)
    stream = graph.open(RATE)
    stream.process(audio)
    assert np.array_equal(stream.state_of(Follower).alignment(score).notes, follow(score, audio))
