"""Where `transcribe` ends its notes, and its pedal on the way to a port and a file."""

import mido
import numpy as np
import pytest
from helpers import harmonic_tone

from sordino import Chain, Separate, Transcribe, read_score, separate, transcribe
from sordino.rt.io.midi.outbox import OUTBOX, NoteRun, Outbox, OutboxReader, score_of
from sordino.rt.io.midi.writer import write_score
from sordino.rt.music.note_network import HeardNote, guess_pedal

RATE = 16_000
TIMES_S = np.arange(3 * RATE) / RATE
KEYS, STARTS_S = [48, 53, 59, 62], [0.2, 0.5, 0.8, 1.1]


def played(ends_s):
    """Each note dies away after its end as it would in a room."""
    tones = (harmonic_tone(key, start_s, seconds=3, decay_per_s=1) for key, start_s in zip(KEYS, STARTS_S, strict=True))
    dampers = (np.exp(-np.maximum(TIMES_S - end_s, 0) / 0.05) for end_s in ends_s)
    return sum(tone * damper for tone, damper in zip(tones, dampers, strict=True)).astype(np.float32)


@pytest.mark.parametrize("offline", [False, True])
def test_a_note_ends_where_its_damper_falls(offline):
    ends_s = np.add(STARTS_S, 0.25)
    score = transcribe(played(ends_s), RATE, offline=offline)
    np.testing.assert_allclose(score.notes["end_s"], ends_s, atol=0.05)
    assert not len(score.pedals)


@pytest.mark.parametrize("offline", [False, True])
def test_notes_that_pile_up_are_pedalled_and_sound_as_long(offline, tmp_path):
    audio = played([1.8] * 4)
    score, unpedalled = (transcribe(audio, RATE, offline=offline, no_pedal=no_pedal) for no_pedal in (False, True))
    np.testing.assert_allclose(score.notes["end_s"], [*STARTS_S[1:], 1.8], atol=0.08)
    np.testing.assert_allclose(unpedalled.notes["end_s"], 1.8, atol=0.1)
    assert (len(score.pedals), len(unpedalled.pedals)) == (1, 0)
    write_score(score, tmp_path / "out.mid")
    assert [message.value for message in mido.MidiFile(tmp_path / "out.mid") if message.is_cc(64)] == [127, 0]
    np.testing.assert_allclose(read_score(tmp_path / "out.mid").notes["end_s"], score.sustained().notes["end_s"], 1e-3)
    np.testing.assert_allclose(score.sustained().notes["end_s"], unpedalled.notes["end_s"], atol=0.1)


def test_a_tune_over_a_held_bass_needs_no_pedal():
    notes = [HeardNote(0, 2, 55, 70), *(HeardNote(0.25 * n, 0.25 * n + 0.28, 60 + n, 70) for n in range(7))]
    keyed, pedals = guess_pedal(notes, 0.01)
    np.testing.assert_allclose(keyed, notes)
    assert not pedals


def test_closing_the_outbox_lifts_the_pedal():
    run = NoteRun(Chain(Transcribe()), RATE, 1)
    reader = OutboxReader(run.stream.controller)
    run.stream.process(played([3] * 4)[: 3 * RATE // 2])
    run.stream.state_of(Outbox, OUTBOX).is_finished = True
    run.stream.process(np.zeros(16, np.float32))
    assert [message.data2 for message in reader.read() if message.status == 0xB0] == [127, 0]


def test_the_pedal_moves_with_the_notes():
    score = score_of([(1, 2, 0, 60, 80)], pedals=[(1.5, 3, 0)]).fitted(offset_s=-1)
    assert score.sustained().notes["end_s"].tolist() == [2]


@pytest.mark.slow
def test_the_separator_holds_the_notes_that_the_pedal_holds():
    audio = played([1.8] * 4)
    score = transcribe(audio, RATE)
    assert Separate(score=score).fitted_score.notes["end_s"].min() > 1.7
    stems, expected = (separate(audio, RATE, each, offline=True) for each in (score, score.sustained()))
    np.testing.assert_array_equal(stems["notes"], expected["notes"])
