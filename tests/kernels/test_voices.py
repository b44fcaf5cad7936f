import numpy as np
import pytest
import soundfile

import sordino
from sordino.kernels.pitch.voices import MOST_PITCHES
from sordino.rt.cli.parser import parse
from sordino.rt.tasks.music.separation import Separation, score_of_voices

pytestmark = pytest.mark.slow

RATE = 16_000


def line(pitches, seconds=0.5):
    hz = np.repeat(440 * 2 ** ((np.array(pitches) - 69) / 12), round(seconds * RATE))
    phases = 2 * np.pi * np.cumsum(hz) / RATE
    return (0.1 * sum(np.sin(h * phases) / h**1.3 for h in range(1, 9))).astype(np.float32)


def dealt(chords, count):
    """Return each voice's keys in turn, for chords of 20 hops."""
    rows = np.zeros((len(chords), MOST_PITCHES), np.float32)
    for row, chord in zip(rows, chords, strict=True):
        row[: len(chord)] = sorted(chord)
    notes = score_of_voices(rows.repeat(20, axis=0), 0.01, count).notes
    return [notes["pitch"][notes["part"] == voice].tolist() for voice in range(count)]


def test_a_resting_voice_leaves_the_others_in_place():
    assert dealt([(72, 64, 50), (64, 50), (65, 48), (74, 48), (74, 66, 48)], 3) == [[72, 74], [64, 65, 66], [50, 48]]


def test_a_voice_that_steps_over_a_held_note_does_not_take_it():
    assert dealt([(67, 65, 50), (67, 66, 50), (67, 68, 50), (67, 65, 50)], 3) == [[67], [65, 66, 68, 65], [50]]


def test_a_pitch_too_many_is_left_out():
    assert dealt([(70, 50), (90, 70, 60, 50), (70, 50)], 2) == [[70], [50]]


def test_a_wavering_pitch_is_one_note_with_bends():
    score = score_of_voices(np.float32([[60.2], [60.6], [60.62], [59.9]]), 0.01, 1)
    assert score.notes["pitch"].tolist() == [60]
    assert score.bends["cents"].tolist() == [20, 60, -10]


@pytest.mark.parametrize("options", [{}, {"latency_ms": 12}, {"offline": True}], ids=str)
@pytest.mark.parametrize("dc_offset", [0, 10])
def test_a_duet_is_split_from_high_to_low(options, dc_offset):
    lines = {"voice1": line([69, 67, 66, 68]), "voice2": line([53, 52, 56, 54])}
    stems = sordino.separate(sum(lines.values()) + dc_offset, RATE, voices=2, **options)
    np.testing.assert_allclose(sum(stems.values()), sum(lines.values()) + dc_offset, atol=1e-5)
    for name, truth in lines.items():
        assert np.sum((stems[name] - truth) ** 2) < 0.25 * np.sum(truth**2)


@pytest.mark.parametrize("most_ms", [3, 12, 15, 40, 72, 1000])
def test_latency_is_a_ceiling(most_ms):
    stream = Separation(voices=2, latency_ms=most_ms).graph.open(22_050)
    assert 0.6 * min(most_ms, 72) < stream.latency_frames / 22.05 <= most_ms


def test_the_verb_writes_stems_and_a_picture(tmp_path):
    soundfile.write(tmp_path / "in.wav", line([69]) + line([53]), RATE)
    options = parse(f"separate {tmp_path}/in.wav --voices 2 -o {tmp_path}/out --plot {tmp_path}/out/it.png".split())
    options.run(options)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "voice1.wav",
        "voice2.wav",
        "residual.wav",
        "it.png",
    }


@pytest.mark.parametrize("options", [{}, {"voices": 0}, {"voices": 9}, {"voices": 2, "midi": "a.mid"}], ids=str)
def test_wrong_calls_are_refused(options):
    with pytest.raises(sordino.UsageError, match="voices"):
        sordino.separate(line([60]), RATE, **options)
