import helpers
import numpy as np
import pytest
import soundfile
from helpers import harmonic_tone

import sordino
from sordino.kernels.pitch.voices import Keyboard
from sordino.rt.cli.parser import parse
from sordino.rt.plugins.pitch import HISTORY_HOPS
from sordino.rt.tasks.music.pitches import History

RATE = 16_000
CHORD = [50.25, 66.0]
CHORD_HZ = 440 * 2 ** ((np.array(CHORD) - 69) / 12)


def chord(rate=RATE, start_s=0.3, seconds=1.0):
    return sum(harmonic_tone(pitch, start_s, rate, seconds) for pitch in CHORD)


def pitch(*arguments):
    options = parse(["pitch", *map(str, arguments)])
    options.run(options)


def rows_of(text):
    return [[float(cell) for cell in line.split(",")] for line in text.splitlines()]


@pytest.fixture
def recording(tmp_path):
    soundfile.write(
        tmp_path / "in.wav",
        np.c_[harmonic_tone(CHORD[0], 0.3, seconds=1), harmonic_tone(CHORD[1], 0.3, seconds=1)],
        RATE,
    )
    return tmp_path / "in.wav"


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("method", ["network", "duan-zhang"])
@pytest.mark.parametrize("dc_offset", [0, 30])
def test_a_chord_is_heard_from_when_it_starts(method, offline, dc_offset):
    times_s, found_hz = sordino.track_pitches(chord() + dc_offset, RATE, method=method, offline=offline)
    assert next(time_s for time_s, hz in zip(times_s, found_hz, strict=True) if len(hz)) == pytest.approx(
        0.3, abs=0.035
    )
    for hz in found_hz[45:90]:
        np.testing.assert_allclose(hz, CHORD_HZ, rtol=0.01)


@pytest.mark.parametrize("offline", [False, True])
def test_rows_do_not_drift_where_a_hop_is_not_10_ms(offline):
    times_s, found_hz = sordino.track_pitches(chord(8_050, 14.5, 15), 8_050, offline=offline)
    np.testing.assert_allclose(times_s, np.arange(1500) / 100)
    assert np.flatnonzero(list(map(len, found_hz)))[0] == pytest.approx(1450, abs=3)  # Counting hops would give 1441.


def test_the_table_is_what_python_gets(recording, capsys):
    pitch(recording, "-o", "-")
    rows, (times_s, found_hz) = rows_of(capsys.readouterr().out), sordino.track_pitches(*soundfile.read(recording))
    assert len(rows) == 100
    for row, time_s, hz in zip(rows, times_s, found_hz, strict=True):
        np.testing.assert_allclose(row, [time_s, *hz], atol=0.006)


@pytest.mark.parametrize("more", [[], ["--offline"]], ids=str)
def test_notes_are_written_at_their_times(recording, more):
    pitch(recording, "-o", recording.with_name("out.mid"), *more)
    notes = np.sort(sordino.read_score(recording.with_name("out.mid")).notes, order="pitch")
    assert notes["pitch"].tolist() == [50, 66]
    np.testing.assert_allclose([notes["start_s"], notes["end_s"]], [[0.3, 0.3], [1, 1]], atol=0.04)


def test_a_bad_file_in_a_folder_stops_no_other(recording, tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    with pytest.raises(sordino.SordinoError, match="1 of 2"):
        pitch(tmp_path, "-o", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["in.csv"]


def test_other_names_are_refused(recording):
    with pytest.raises(sordino.UsageError, match="end the name in"):
        pitch(recording, "-o", recording)


def test_the_keyboard_ignores_blips_gaps_and_wavering():
    keyboard, downs = Keyboard(heard_hops=np.zeros(128), missed_hops=np.zeros(128)), []
    for pitches in [[60.3, 80]] * 2 + [[60.3], [], [60.6], [60.6], [60.6], [60.6], [60.6]] + [[]] * 5:
        keyboard.step(np.float32(pitches))
        downs.append([key for key in range(128) if keyboard.is_down(key)])
    assert downs == [[]] * 2 + [[60]] * 11 + [[]]


def test_a_reader_that_falls_behind_gets_empty_rows_for_what_is_gone():
    stream = sordino.Chain(sordino.Pitch()).open(RATE)
    history = History(stream.state_of(sordino.Pitch))
    stream.process(np.r_[np.zeros(HISTORY_HOPS * RATE // 100, np.float32), chord()])
    rows = history.new_rows()
    assert history.lost_rows == len(rows) - HISTORY_HOPS + 1
    assert not rows[:HISTORY_HOPS].any()
    assert rows[-1].any()


@pytest.mark.usefixtures("jackd")
def test_a_live_run_writes_its_table(tmp_path):
    result = helpers.sordino("pitch", "--seconds", "0.5", "-o", tmp_path / "live.csv")
    assert result.returncode == 0
    assert "nothing is played" not in result.stderr
    rows = rows_of((tmp_path / "live.csv").read_text())
    assert 40 <= len(rows) <= 50
    assert rows == [[number / 100] for number in range(len(rows))]
