"""One singer is one line of steady notes, and `--voices` limits the pitches."""

import numpy as np
import pytest
import soundfile
from helpers import harmonic_tone

import sordino
from sordino.rt.cli.parser import parse
from sordino.rt.io.midi.outbox import score_of

RATE = 16_000
TIMES_S = np.arange(3 * RATE) / RATE
TRIAD = sum(harmonic_tone(pitch, 0.2) for pitch in (50, 59, 66))


def sung(pitches):
    """A vowel whose formant makes the fourth partial stand out, after a short silence."""
    phase = 2 * np.pi * np.cumsum(440 * 2 ** ((pitches - 69) / 12)) / RATE
    partials = sum(gain * np.sin(h * phase) for h, gain in enumerate([1, 0.4, 0.1, 1.5, 0.1, 0.05, 0.03, 0.3], 1))
    return (0.1 * partials * (TIMES_S > 0.2)).astype(np.float32)


def notes_of(audio, folder, *options):
    soundfile.write(folder / "in.wav", audio, RATE)
    parsed = parse(["pitch", str(folder / "in.wav"), "-o", str(folder / "out.mid"), *options])
    parsed.run(parsed)
    return sordino.read_score(folder / "out.mid")


def counts_of(audio, **options):
    return np.array([len(hz) for hz in sordino.track_pitches(audio, RATE, **options)[1]])


@pytest.mark.parametrize("offline", [False, True])
def test_a_singer_over_faint_music_is_one_line_until_others_join(offline):
    solo = sung(np.full(len(TIMES_S), 57.0)) + harmonic_tone(68, 0.2, seconds=3) / 8
    assert set(counts_of(solo, offline=offline)[50:290]) == {1}
    assert np.median(counts_of(solo, offline=offline, voices=4)[50:290]) > 1
    assert set(counts_of(np.r_[solo, 2 * TRIAD], offline=offline)[410:440]) == {3}


@pytest.mark.parametrize("method", ["network", "duan-zhang"])
@pytest.mark.parametrize("voices", [1, 2])
def test_there_are_no_more_pitches_than_voices(method, voices):
    assert counts_of(TRIAD, method=method).max() > 2
    assert counts_of(TRIAD, method=method, voices=voices).max() == voices


@pytest.mark.parametrize("voices", [0, 9, 1.5])
def test_other_numbers_of_voices_are_refused(voices):
    with pytest.raises(sordino.UsageError, match="from 1 to 8"):
        sordino.track_pitches(TRIAD, RATE, voices=voices)


@pytest.mark.parametrize("options", [[], ["--offline"], ["--voices", "1"]], ids=str)
def test_vibrato_is_written_as_bends_of_steady_notes(tmp_path, options):
    vibrato = 0.8 * np.sin(2 * np.pi * 5.5 * TIMES_S)
    pitches = np.where(TIMES_S < 1.6, 60, 64) + vibrato
    score = notes_of(sung(pitches), tmp_path, *options)
    assert score.notes["pitch"].tolist() == [60, 64]
    np.testing.assert_allclose(score.notes["start_s"], [0.2, 1.6], atol=0.08)
    bends = score.bends[(score.bends["time_s"] > 0.5) & (score.bends["time_s"] < 1.4)]
    assert np.ptp(bends["cents"]) > 100
    np.testing.assert_allclose(bends["cents"] / 100, np.interp(bends["time_s"], TIMES_S, vibrato), atol=0.4)


def test_quick_semitones_stay_notes(tmp_path):
    score = notes_of(sung(55.0 + TIMES_S // 0.2), tmp_path)
    assert score.notes["pitch"].tolist() == list(range(56, 70))


@pytest.mark.parametrize(("keys", "note_s"), [([72, 76, 79, 84, 79, 76], 0.07), ([72, 74], 0.06)])
def test_a_fast_run_or_trill_keeps_its_notes(tmp_path, keys, note_s):
    played = np.resize(keys, 30)
    phase = 2 * np.pi * np.cumsum(np.repeat(440 * 2 ** ((played - 69) / 12), round(note_s * RATE))) / RATE
    score = notes_of(np.pad(0.1 * sum(np.sin(h * phase) / h for h in range(1, 8)), RATE // 4), tmp_path)
    assert score.notes["pitch"].tolist() == played.tolist()


def test_a_soloist_who_is_joined_is_neither_struck_again_nor_left_bent(tmp_path):
    score = notes_of(harmonic_tone(50.3, 0.2, seconds=3) + harmonic_tone(66, 1.2, seconds=3), tmp_path)
    assert score.notes["pitch"].tolist() == [50, 66]
    assert score.bends["cents"][[0, -1]] == pytest.approx([30, 0], abs=12)
    assert not np.any(score.bends["pitch"] == 66)


def test_a_lone_note_moves_to_the_key_that_it_is_bent_to():
    rows = [(0, 1, 0, 60, 80), (1, 2, 0, 64, 80), (1.5, 2, 0, 67, 80)]
    centred = score_of(rows, wheels=[(0, 0, 0), (0.1, 0, 4000), (1, 0, 4000)]).centred()
    assert centred.notes["pitch"].tolist() == [61, 64, 67]
    assert centred.wheels["value"].tolist() == [-4096, -96, 4000]
