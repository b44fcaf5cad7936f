"""The whole-file aligner, on trios that are composed and played here."""

import functools
import itertools
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import level_db, messages, noise, noisy_speech, sordino
from matplotlib.image import imread
from stems import mean_sdr_db

from sordino import Score, SordinoError, align, read_score, separate
from sordino.rt.demo.quartet import perform
from sordino.rt.io.midi.writer import write_score
from sordino.rt.music.alignment import name_bars
from sordino.rt.music.score import BEND, NOTE
from sordino.rt.tasks.music.aligning import onsets
from sordino.rt.tasks.music.aligning.aligner import align_spool
from sordino.rt.tasks.music.spool import open_spool

RATE = 16_000
BEAT_S, BEATS, BARS = 0.4, 4, 10
PARTS = ("violin", "clarinet", "cello")
C_MAJOR = np.array([pitch for pitch in range(43, 85) if pitch % 12 in (0, 2, 4, 5, 7, 9, 11)])


def trio(pages=range(BARS), seed=1):
    """These printed bars in a row, with a note for each part on each beat. The first printed bar is number 11."""
    steps = np.random.default_rng(seed).integers(0, 8, (max(pages) + 1, BEATS, 3)) + np.array([16, 8, 0])
    pitches = np.ndenumerate(C_MAJOR[steps[pages]].reshape(-1, 3))
    rows = [(BEAT_S * beat, BEAT_S * (beat + 1) - 0.03, part, pitch, 80, False) for (beat, part), pitch in pitches]
    starts_s, pages = BEATS * BEAT_S * np.arange(len(pages)), np.array(pages)
    return Score(PARTS, np.array(rows, NOTE), bar_starts_s=starts_s, bar_numbers=pages + 11, printed_bars=pages)


def shifted(score, semitones):
    notes = score.notes.copy()
    notes["pitch"] += np.broadcast_to(semitones, 3)[notes["part"]]
    return replace(score, notes=notes)


def played(pages=range(BARS), stretch=1.15):
    notes = trio(pages).notes
    for edge in ("start_s", "end_s"):
        notes[edge] = 0.5 + stretch * notes[edge] + 0.3 * np.sin(notes[edge] / 2)
    return Score(PARTS, notes)


def sound(score, rate=RATE):
    return sum(perform(score, rate).values())


@functools.cache
def whole():
    return sound(played())


def bars_of(alignment):
    """The first and the last printed bar of each take."""
    return [tuple(map(alignment.score.bar_at, take[[0, -2], 1] + 0.01)) for take in alignment.takes_s]


def assert_played(alignment, notes):
    found, notes = (np.sort(each, order=["part", "start_s"]) for each in (alignment.played.notes, notes))
    assert found["pitch"].tolist() == notes["pitch"].tolist()
    assert np.percentile(np.abs(found["start_s"] - notes["start_s"]), 95) < 0.05


@pytest.mark.parametrize("stretch", [0.6, 1, 2])
def test_every_note_is_found_at_any_tempo_and_nothing_is_remarked(stretch):
    truth = played(stretch=stretch)
    alignment = align(sound(truth), RATE, trio())
    assert_played(alignment, truth.notes)
    assert (bars_of(alignment), alignment.findings()) == ([(11, 20)], [])


def test_each_part_has_its_own_onsets():
    truth = played()
    truth.notes["start_s"] += np.array([0, 0.08, 0])[truth.notes["part"]]
    starts_s = np.sort(align(sound(truth), RATE, trio()).played.notes, order="part")["start_s"].reshape(3, -1)
    assert np.median(starts_s[1] - starts_s[0]) > 0.04


@pytest.mark.parametrize("pages", [[0, 1, 2, 3, 0, 1, 2, 4, 5, 6, 5, 6], [0, 1, 2, 4, 5, 6]], ids=["taken", "not"])
def test_repeats_with_two_endings(pages):
    alignment = align(sound(played(pages)), RATE, trio([0, 1, 2, 3, 0, 1, 2, 4, 5, 6, 5, 6]))
    assert_played(alignment, played(pages).notes)
    assert alignment.unheard_bars == [14] * (3 not in pages)
    assert len(alignment.first_passes.notes) == len(alignment.score.notes)


def test_a_rehearsal_is_muted_and_its_talk_tuning_and_applause_pass():
    claps = noise(3 * RATE) * np.resize(np.exp(-np.arange(1100) / 200), 3 * RATE)
    tuning = sound(Score(PARTS, np.array([(0, 3, 0, 69, 80, False), (1, 3, 2, 57, 80, False)], NOTE)))
    takes = [sound(played(pages)) for pages in (range(6), range(2, 5), range(7, 10), range(3))]
    others = [tuning, noisy_speech(RATE), noisy_speech(RATE)[::-1], claps]
    pieces = list(itertools.chain(*zip(others, takes, strict=True)))
    audio = np.concatenate(pieces)
    alignment = align(audio, RATE, trio())
    assert bars_of(alignment) == [(11, 16), (13, 15), (18, 20), (11, 13)]
    assert alignment.findings() == ["bar 17 could not be found in the recording"]
    stems = separate(audio, RATE, trio(), follow=True, offline=True)
    np.testing.assert_allclose(sum(stems.values()), audio, atol=1e-5)
    left = np.split(stems["residual"], np.cumsum([len(piece) for piece in pieces[:-1]]))
    for other, kept, take, muted in zip(others, left[::2], takes, left[1::2], strict=True):
        assert level_db(other) - level_db(other - kept) > 20
        assert level_db(take) - level_db(muted) > 15


@pytest.mark.parametrize("tuning_hz", [415, 428, 466])
def test_the_tuning_is_found_said_and_used(tuning_hz):
    parts = perform(played(), round(RATE * 440 / tuning_hz))
    audio = sum(parts.values())
    alignment = align(audio, RATE, trio())
    assert alignment.pitching.tuning_cents == pytest.approx(1200 * np.log2(tuning_hz / 440), abs=5)
    assert [line[:30] for line in alignment.findings()] == ["the players are tuned to A = 4"]
    assert mean_sdr_db(parts, separate(audio, RATE, alignment.played, offline=True)) > 10


@pytest.mark.parametrize(
    ("semitones", "finding"),
    [
        (5, "the music: heard 5 semitones below"),
        (-12, "the music: heard an octave above"),
        ((0, 2, 0), "clarinet: heard 2 semitones below"),
        ((0, 0, 12), "cello: heard an octave below"),
    ],
)
def test_another_key_and_a_transposed_part_are_found_and_said(semitones, finding):
    alignment = align(whole(), RATE, shifted(trio(), semitones))
    assert_played(alignment, played().notes)
    assert alignment.findings() == [f"{finding} the written notes"]


@pytest.mark.parametrize("absent", PARTS)
def test_a_part_that_nobody_plays_is_not_moved_onto_the_others(absent):
    audio = whole() - perform(played(), RATE)[absent]
    assert align(audio, RATE, trio()).pitching.semitones == (0, 0, 0)


def test_a_part_that_the_user_transposed_stays():
    score = replace(shifted(trio(), (0, 0, 12)), fixed_parts=frozenset({2}))
    assert align(whole(), RATE, score).pitching.semitones == (0, 0, 0)


def test_a_bar_of_wrong_notes_is_named_by_its_printed_number():
    truth = played()
    truth.notes["pitch"].reshape(BARS, -1)[4] += 1
    [finding] = align(sound(truth), RATE, trio()).findings()
    assert finding.startswith("bar 15 ")


def test_bends_move_with_their_notes_and_drums_are_struck_once():
    score = trio()
    notes = np.sort(np.append(score.notes, np.array([(3.2, 6, 3, 36, 80, True)], NOTE)), order="start_s")
    bends = np.array([(3.4, 0, score.notes["pitch"][24], 10)], BEND)
    found = align(whole(), RATE, replace(score, parts=(*PARTS, "drums"), notes=notes, bends=bends)).played
    start_s, end_s, *_ = played().notes[24].tolist()
    assert found.bends["time_s"] == pytest.approx([np.interp(3.4, (3.2, 3.57), (start_s, end_s))], abs=0.08)
    assert found.notes["start_s"][found.notes["is_drum"]] == pytest.approx([start_s], abs=0.05)


@pytest.mark.parametrize("then_a_trio", [False, True])
def test_drums_alone_are_aligned_by_their_strokes(then_a_trio):
    written_s, audio = np.cumsum(np.resize([0.4, 0.2, 0.2, 0.6], 16)), noise(7 * RATE, level=1e-4)
    for start_s in 1.15 * written_s:
        audio[int(start_s * RATE) :][:3000] += noise(3000) * np.exp(-np.arange(3000) / 500)
    notes = np.array([(start_s, start_s + 0.1, 3, 38, 80, True) for start_s in written_s], NOTE)
    if then_a_trio:
        notes, audio = np.append(notes, trio().fitted(offset_s=6.5).notes), np.append(audio, whole())
    found = align(audio, RATE, Score((*PARTS, "drums"), notes)).played.notes
    assert found["start_s"][found["is_drum"]] == pytest.approx(1.15 * written_s, abs=0.05)


def test_a_drummer_who_plays_between_the_beats_too_does_not_shift_them():
    truth, strokes_s = played(stretch=1), BEAT_S / 2 * np.arange(2 * BEATS * BARS - 1)
    audio = sound(truth)
    for index, start_s in enumerate(0.5 + strokes_s + 0.3 * np.sin(strokes_s / 2)):
        audio[int(start_s * RATE) :][:2000] += noise(2000, level=0.2 if index % 2 else 0.8) * np.geomspace(
            1, 0.01, 2000
        )
    drums = np.array([(start_s, start_s + 0.1, 3, 38, 80, True) for start_s in strokes_s], NOTE)
    score = Score((*PARTS, "drums"), np.sort(np.append(trio().notes, drums), order="start_s"))
    notes = align(audio, RATE, score).played.notes
    assert np.sort(notes["start_s"][~notes["is_drum"]]) == pytest.approx(truth.notes["start_s"], abs=0.1)


def test_talk_does_not_pass_for_drums():
    notes = [(start_s, start_s + 0.1, 0, 38, 80, True) for start_s in np.cumsum(np.resize([0.4, 0.2, 0.2, 0.6], 32))]
    with pytest.raises(SordinoError, match="not found in the audio"):
        align(np.tile(noisy_speech(RATE), 3), RATE, Score(("drums",), np.array(notes, NOTE)))


@pytest.mark.parametrize(("rate", "level"), [(8_000, 1e-4), (96_000, 100)])
def test_rate_level_and_channel_do_not_matter(rate, level):
    audio = level * sound(played(range(4)), rate)
    assert_played(align(np.column_stack([0 * audio, audio]), rate, trio(range(4))), played(range(4)).notes)


@pytest.mark.parametrize("seed", range(2, 8))
def test_another_piece_in_the_same_key_is_refused(seed):
    with pytest.raises(SordinoError, match="check that the score is this piece's"):
        align(whole(), RATE, trio(seed=seed))


@pytest.mark.parametrize(
    "audio",
    [np.zeros(0), np.zeros(100), np.zeros(5 * RATE), noise(5 * RATE), np.full(RATE, np.nan), noisy_speech(RATE)],
    ids=["empty", "short", "silence", "noise", "nan", "talk"],
)
def test_a_recording_without_music_is_refused(audio):
    with pytest.raises(SordinoError, match="not found in the audio"):
        align(audio, RATE, trio())


def test_memory_does_not_hold_every_frame_of_every_chord(tmp_path):
    score, audio = trio(range(250)), np.tile(whole(), 12)[:, None]
    align(whole(), RATE, trio())  # Compiling takes memory.
    with open_spool(tmp_path, 1) as spool:
        spool.fill([audio])
        tracemalloc.start()
        alignment = align_spool(spool, RATE, score, tmp_path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert bars_of(alignment) == [(11, 20)] * 12
    assert peak_bytes < 15e6  # The path's choices would be 58 MB, and what was heard 22 MB.


@pytest.mark.parametrize("seed", range(3))
def test_onsets_are_the_medians_of_their_posteriors(seed):
    chances, firsts, expected = np.random.default_rng(seed).normal(0, 2, (3, 12)), np.array([0, 9, 14]), [8.0, 6.0]
    a, b, c = np.ix_(*(first + np.arange(12) for first in firsts))
    joint = np.exp(sum(np.ix_(*chances))) * onsets._length_densities(b - a, 8) * onsets._length_densities(c - b, 6)
    sums = [np.append(0, joint.sum(others).cumsum()) for others in ((1, 2), (0, 2), (0, 1))]
    medians = firsts + [np.interp(0.5, each / each[-1], np.arange(13) - 0.5) for each in sums]
    np.testing.assert_allclose(onsets._median_onsets(chances, firsts, expected), medians)


def test_bars_are_named_in_ranges_and_not_without_end():
    assert name_bars([12, 3, 9, 10, 11, 3]) == "bars 3, 9-12"
    assert name_bars(range(0, 100, 2)).endswith(", 22 and 38 more")


@pytest.mark.slow
def test_the_command_says_what_it_found_draws_it_and_refuses_another_piece(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", whole(), RATE)
    write_score(shifted(trio(), (0, 2, 0)), "in.mid")
    write_score(trio(seed=2), "other.mid")
    options = "separate", "in.wav", "--follow", "--offline", "--alignment", "heard.mid", "--plot", "bars.png"
    result = sordino(*options, "--midi", "other.mid", "-o", "stems")
    [line] = messages(result)
    assert (result.returncode, "other.mid: its notes were not found" in line) == (1, True)
    assert sorted(path.name for path in Path().iterdir()) == ["in.mid", "in.wav", "other.mid"]

    result = sordino(*options, "--midi", "in.mid", "-o", "stems")
    [line] = messages(result)
    assert (result.returncode, "clarinet: heard 2 semitones below" in line) == (0, True)
    assert sorted(read_score("heard.mid").notes["pitch"]) == sorted(trio().notes["pitch"])
    picture = imread("bars.png")[..., :3]
    rows, columns = np.nonzero(np.abs(picture[: len(picture) // 3] - (0.12, 0.47, 0.71)).max(axis=2) < 0.02)
    assert np.corrcoef(rows, columns)[0, 1] < -0.7  # The line rises through the bars.
