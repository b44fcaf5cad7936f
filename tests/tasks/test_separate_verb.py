"""`sordino separate` on files, and `sordino.separate` on arrays."""

import io
import re
import shutil
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import mido
import numpy as np
import pretty_midi
import pytest
import soundfile
from helpers import level_db, messages, noise, sordino
from matplotlib.image import imread
from stems import mean_sdr_db, read, read_stems, retimed

from sordino import Score, SordinoError, UsageError, separate
from sordino.rt.cli.parser import parse
from sordino.rt.cli.separate import run as run_verb
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.io.midi.writer import write_score
from sordino.rt.plugins.midi_notes import parse_parts

pytestmark = pytest.mark.slow

RATE = 22_050
SCORE = quartet()
PARTS = perform(SCORE, RATE)
MIXTURE = sum(PARTS.values())
STEMS = [*PARTS, "residual"]
FILES = ["in.wav", "--midi", "in.mid"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", MIXTURE, RATE, "FLOAT")
    write_score(SCORE, "in.mid")


def succeeds(*arguments):
    result = sordino("separate", *arguments)
    assert (result.returncode, messages(result)) == (0, [])


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_stems_are_the_parts_sum_to_the_input_and_equal_pythons():
    succeeds(*FILES, "-o", "new/stems", "--latency", 6)
    written, expected = read_stems("new/stems"), separate(MIXTURE, RATE, "in.mid", latency_ms=6)
    assert list(expected) == STEMS
    assert sorted(path.name for path in Path("new/stems").iterdir()) == sorted(f"{name}.wav" for name in STEMS)
    assert all(np.array_equal(written[name], expected[name]) for name in STEMS)
    np.testing.assert_allclose(sum(written.values()), MIXTURE, atol=1e-6)
    assert mean_sdr_db(PARTS, written) > 6


@pytest.mark.parametrize("method", [[], ["--offline"], ["--follow"], ["--follow", "--offline"]])
def test_a_player_who_is_not_in_the_midi_gets_the_stem_that_is_named(method):
    write_score(Score(SCORE.parts[:-1], SCORE.notes[SCORE.notes["part"] < len(PARTS) - 1]), "in.mid")
    succeeds(*FILES, "--others", "guest/1", "-o", "stems", "--plot", "stems.png", *method)
    written = read_stems("stems")
    assert sorted(written) == sorted([*SCORE.parts[:-1], "guest_1", "residual"])
    np.testing.assert_allclose(sum(written.values()), MIXTURE, atol=1e-6)
    assert mean_sdr_db({"guest_1": PARTS[SCORE.parts[-1]]}, written) > 4


def test_the_others_can_be_muted_and_need_a_name_of_their_own():
    succeeds(*FILES, "--others", "voice", "--mute", "voice", "-o", "remix.wav")
    stems = separate(MIXTURE, RATE, "in.mid", others="voice")
    np.testing.assert_allclose(read("remix.wav"), MIXTURE - stems["voice"], atol=1e-6)
    assert "others" in separate(MIXTURE, RATE, "in.mid", others="?")  # `part_1` already means the first part.
    for name in ("Horn", "residual"):
        with pytest.raises(UsageError, match="name of their own"):
            separate(MIXTURE, RATE, "in.mid", others=name)
    with pytest.raises(UsageError, match="no others"):
        separate(MIXTURE, RATE, voices=2, others="voice")


@pytest.mark.parametrize("method", [[], ["--offline"]])
def test_integer_stereo_shorter_than_its_midi_gives_float_stereo(method):
    soundfile.write("in.flac", np.stack([MIXTURE, 0.5 * MIXTURE], axis=1)[:30_001], RATE, "PCM_16")
    succeeds("in.flac", "--midi", "in.mid", "-o", "stems", *method)
    info = soundfile.info("stems/horn.wav")
    assert (info.samplerate, info.channels, info.frames, info.subtype) == (RATE, 2, 30_001, "FLOAT")
    np.testing.assert_allclose(sum(read_stems("stems").values()), read("in.flac"), atol=1e-6)


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("shape", [(0,), (1,), (5000, 2)])
def test_silence_of_any_shape_stays_silence(shape, offline):
    for stem in separate(np.zeros(shape), RATE, SCORE, offline=offline).values():
        assert (stem.shape, stem.any()) == (shape, False)


def test_a_recording_with_no_frames_gives_empty_stems_and_a_picture():
    soundfile.write("in.wav", MIXTURE[:0], RATE)
    succeeds(*FILES, "-o", "stems", "--plot", "stems.png")
    assert {name: len(stem) for name, stem in read_stems("stems").items()} == dict.fromkeys(STEMS, 0)


def into_stems(*arguments):
    run_verb(parse(["separate", *(arguments or FILES), "-o", "stems"]))


def test_earlier_stems_are_replaced_or_removed_and_copies_and_edits_of_them_stay(caplog):
    into_stems()
    shutil.copy("stems/violin.wav", "stems/mine.wav")
    soundfile.write("stems/cello.wav", read("stems/cello.wav") / 2, RATE, "FLOAT")
    write_score(Score(SCORE.parts[:2], SCORE.notes[SCORE.notes["part"] < 2]), "in.mid")
    into_stems()
    written = read_stems("stems")
    assert set(written) == {*STEMS[:2], "residual", "mine", "cello"}
    np.testing.assert_allclose(sum(written[name] for name in [*STEMS[:2], "residual"]), MIXTURE, atol=1e-6)
    assert "horn.wav: was a stem of an earlier run" in caplog.text


@pytest.mark.parametrize("is_an_edited_stem", [False, True])
def test_a_file_of_the_users_with_a_stems_name_is_not_replaced(is_an_edited_stem):
    into_stems() if is_an_edited_stem else Path("stems").mkdir()
    soundfile.write("stems/horn.wav", PARTS["horn"], RATE, "FLOAT")
    before = everything()
    with pytest.raises(UsageError, match=r"horn\.wav: is not an earlier result"):
        into_stems()
    assert everything() == before


def test_an_earlier_stem_that_is_the_input_is_not_removed():
    into_stems()
    before = everything()
    with pytest.raises(UsageError, match="the input"):
        into_stems("stems/horn.wav", "--voices", "2")
    assert everything() == before


def test_a_part_answers_to_its_tracks_name():
    file = mido.MidiFile("in.mid")
    for track, name in zip(file.tracks, ["Vn 1/2", "Vn 1:2", "Horn in F", "Vc. [solo]"], strict=True):
        track.name = name
    file.save("in.mid")
    options = ["--mute", "vn 1:2", "--gain", "Vc. [solo]=-6.0206", "--on", "Horn in F=gain db=6.0206"]
    succeeds(*FILES, "-o", "remix.wav", "--midi-offset", 0, *options)
    stems = list(separate(MIXTURE, RATE, "in.mid").values())
    np.testing.assert_allclose(read("remix.wav"), np.dot([1, 0, 2, 0.5, 1], stems), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "factors"),
    [
        (["--mute", "VIOLIN"], [0, 1, 1, 1, 1]),
        (["--solo", "horn", "--solo", "Cello", "--gain", "horn=-6.0206dB"], [0, 0, 0.5, 1, 0]),
        (["--solo", "horn", "--solo", "residual", "--offline"], [0, 0, 1, 0, 1]),
    ],
)
def test_a_remix_is_one_file_of_the_stems_at_their_gains(options, factors):
    succeeds(*FILES, "-o", "remix.wav", *options)
    stems = separate(MIXTURE, RATE, "in.mid", offline="--offline" in options)
    np.testing.assert_allclose(read("remix.wav"), np.dot(factors, list(stems.values())), atol=1e-6)
    assert len(everything()) == 3


def test_several_recordings_each_get_their_stems_or_remix_and_a_bad_one_stops_no_other(caplog):
    Path("takes").mkdir()
    for name, level in (("a.wav", 1), ("b.flac", 0.5)):
        soundfile.write(f"takes/{name}", level * MIXTURE[:RATE], RATE)
    Path("takes/bad.wav").write_text("no audio")
    for options in (["-o", "stems"], ["-o", "mixes", "--mute", "horn"]):
        with pytest.raises(SordinoError, match="1 of 3 files failed"):
            run_verb(parse(["separate", "takes", "--midi", "in.mid", *options]))
    assert (sorted(path.name for path in Path("stems").iterdir()), "bad.wav" in caplog.text) == (["a", "b"], True)
    for name in ("a.wav", "b.flac"):
        stems, audio = read_stems(f"stems/{name[0]}"), read(f"takes/{name}")
        np.testing.assert_allclose(sum(stems.values()), audio, atol=1e-6)
        np.testing.assert_allclose(read(f"mixes/{name}"), audio - stems["horn"], atol=1e-4)


def test_among_several_recordings_a_misfit_or_a_remark_names_its_own(caplog):
    slow = retimed(lambda times_s: 2 * times_s)
    write_score(slow, "in.mid")
    for name, semitones in (("a.wav", 1), ("b.wav", 1), ("c.wav", 0)):
        soundfile.write(name, sum(perform(slow.fitted(transpose=semitones), RATE).values()), RATE)
    soundfile.write("d.wav", np.zeros(6 * RATE), RATE)
    with pytest.raises(SordinoError, match="2 of 4 files failed"):
        into_stems("a.wav", "b.wav", "c.wav", "d.wav", "--midi", "in.mid")
    assert [line[:5] for line in caplog.messages if "compiling" not in line] == ["a.wav", "b.wav", "d.wav"]
    assert sorted(path.name for path in Path("stems").iterdir()) == ["c", "d"]


def test_a_remix_goes_through_pipes():
    result = sordino(
        "separate", "-", "--midi", "in.mid", "--gain", "horn=0", "-o", "-", input=Path("in.wav").read_bytes()
    )
    np.testing.assert_allclose(read(io.BytesIO(result.stdout)), MIXTURE, atol=1e-6)


def test_offset_bar_and_transposition_fit_the_midi_to_the_audio():
    expected_db = mean_sdr_db(PARTS, separate(MIXTURE, RATE, SCORE))
    write_score(SCORE.fitted(offset_s=4.5, transpose=2), "late.mid")
    fitting = ["--from-bar", 3, "--midi-offset", -0.5, "--transpose", -1]
    fitting += [f"--transpose={part}=-1" for part in SCORE.parts]
    succeeds("in.wav", "--midi", "late.mid", "-o", "stems", *fitting)
    assert mean_sdr_db(PARTS, read_stems("stems")) == pytest.approx(expected_db, abs=0.2)


def test_track_names_stay_text_in_files_and_in_the_picture():
    file = mido.MidiFile("in.mid")
    for track, name in zip(file.tracks, ["../up", "Residual", "$\\bad{$", "[/red]"], strict=True):
        track.name = name
    file.save("in.mid")
    succeeds(*FILES, "-o", "stems", "--plot", "stems.png")
    assert sorted(read_stems("stems")) == ["Residual_2", "bad", "red", "residual", "up"]
    red, green, blue, _ = np.moveaxis(imread("stems.png"), 2, 0)
    assert np.sum((red < 0.4) & (green > 0.6) & (blue > 0.6)) > 2000  # The notes' frames.


@pytest.mark.parametrize("method", [[], ["--offline"]])
def test_players_who_keep_their_own_tempo_are_followed(method):
    played = retimed(lambda times_s: 0.7 + np.interp(times_s, (0, 4, 8), (0, 4.8, 8.4)))
    parts = perform(played, RATE)
    soundfile.write("in.wav", sum(parts.values()), RATE, "FLOAT")
    succeeds(*FILES, "--follow", "--alignment", "heard.mid", "-o", "stems", *method)
    tracks = pretty_midi.PrettyMIDI("heard.mid").instruments
    assert [track.name for track in tracks] == list(PARTS)
    heard_s = [note.start for track in tracks for note in track.notes]
    errors_s = np.abs(heard_s - np.sort(played.notes, order="part")["start_s"])
    assert np.mean(errors_s < 0.1) > 0.85
    assert mean_sdr_db(parts, read_stems("stems")) > 5


@pytest.mark.parametrize("method", [[], ["--offline"]])
def test_notes_that_do_not_fit_are_an_error_that_leaves_nothing(method):
    slow = retimed(lambda times_s: 2 * times_s)
    audio, wrong = sum(perform(slow, RATE).values()), slow.fitted(transpose=1)
    soundfile.write("in.wav", audio, RATE)
    write_score(wrong, "in.mid")
    before = everything()
    result = sordino("separate", *FILES, "-o", "new/stems", "--plot", "stems.png", *method)
    (line,) = messages(result)
    assert (result.returncode, "--follow" in line, "--transpose" in line) == (1, True, True)
    assert everything() == before
    with pytest.raises(SordinoError, match="follow=True"):
        separate(audio, RATE, wrong, offline=bool(method))


@pytest.mark.parametrize("method", [[], ["--offline"]])
def test_players_who_leave_the_notes_get_a_remark_with_the_time(method, caplog):
    rounds = [SCORE.fitted(offset_s=8 * number, transpose=number).notes for number in range(5)]
    write_score(Score(SCORE.parts, np.concatenate(rounds)), "in.mid")
    audio = sum(perform(Score(SCORE.parts, np.concatenate(rounds)), RATE).values())
    audio = np.insert(audio, 12 * RATE, np.zeros(3 * RATE // 2))
    soundfile.write("in.wav", audio, RATE, "FLOAT")
    into_stems(*FILES, *method)
    assert re.search(r"stop fitting the audio at 0:1[1-4]", caplog.text)
    caplog.clear()
    separate(audio, RATE, "in.mid", offline=bool(method))
    assert "stop fitting" in caplog.text


def test_repeated_chords_under_bursts_of_louder_sound_are_separated(caplog):
    rows = [(n / 2, n / 2 + 0.5, part, key, 80, False) for n in range(32) for part, key in enumerate((72, 67, 64, 48))]
    score = Score(SCORE.parts, np.array(rows, SCORE.notes.dtype))
    music = sum(perform(score, RATE).values())
    is_talk = np.arange(len(music)) / RATE % 0.7 > 0.4
    talk = noise(len(music), level=10 * music.std()) * is_talk
    stems = separate(music + talk, RATE, score)
    assert level_db(stems["residual"][~is_talk]) < level_db(stems["residual"][is_talk]) - 6
    assert "few of the notes were heard" in caplog.text


@pytest.mark.parametrize("method", [[], ["--offline"]])
def test_notes_an_octave_high_are_an_error_for_all_parts_and_a_remark_for_one(method):
    slow = retimed(lambda times_s: 2 * times_s)
    soundfile.write("in.wav", sum(perform(slow, RATE).values()), RATE)
    write_score(slow, "in.mid")
    with pytest.raises(SordinoError, match="octave above the audio; use --transpose 0"):
        run_verb(parse(["separate", *FILES, "-o", "stems", "--transpose", "12", *method]))
    slow.notes["pitch"][slow.notes["part"] == 2] += 12
    write_score(slow, "in.mid")
    (line,) = messages(sordino("separate", *FILES, "-o", "stems", *method))
    assert f" {STEMS[2]}: heard an octave below" in line


def test_two_parts_that_others_double_an_octave_below_are_not_refused():
    notes = retimed(lambda times_s: 2 * times_s).notes
    given, doubling = (Score(SCORE.parts[:2], notes[notes["part"] < 2]) for _ in range(2))
    doubling.notes["pitch"] -= 12
    audio = sum(sum(perform(score, RATE).values()) for score in (given, doubling))
    np.testing.assert_allclose(sum(separate(audio, RATE, given).values()), audio, atol=1e-5)


def test_offline_keeps_neither_the_recording_nor_its_stems_in_memory():
    def peak_bytes(repeats):
        soundfile.write("in.wav", np.tile(MIXTURE, repeats), RATE)
        tracemalloc.start()
        try:
            run_verb(parse(["separate", *FILES, "-o", "stems", "--offline", "--on", "horn=limiter"]))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(1)  # Imports and compiles.
    assert peak_bytes(4) - peak_bytes(1) < MIXTURE.nbytes
    assert len(list(Path("stems").iterdir())) == len(STEMS)


def test_offline_refuses_a_day_of_audio_and_a_full_disk_before_it_starts(monkeypatch):
    with Path("day.raw").open("wb") as file:
        file.truncate(24 * 3600 * 8000 * 2)  # A sparse file.
    before = set(Path().iterdir())
    result = sordino(
        "separate", "day.raw", "--raw", "s16le", "--rate", "8000", "--midi", "in.mid", "-o", "stems", "--offline"
    )
    assert (result.returncode, "up to 6 hours" in messages(result)[0]) == (2, True)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=5 * MIXTURE.nbytes))
    with pytest.raises(SordinoError, match=r"stems: has .* free"):
        run_verb(parse(["separate", *FILES, "-o", "stems", "--offline"]))
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("in.wav -o out", 2, "--midi FILE"),
        ("in.wav --midi in.mid", 2, "-o OUTPUT"),
        ("in.wav --midi in.wav -o out", 1, "MIDI"),
        ("missing.wav --midi in.mid -o out", 1, "missing.wav"),
        ("in.wav --midi in.mid -o out.wav", 2, "stems go into a folder"),
        ("in.wav --midi in.mid -o in.wav --mute horn", 2, "replace the input"),
        ("in.wav --midi in.mid -o . --mute horn", 2, "a remix is one file"),
        ("in.wav --midi in.mid -o linked", 2, "replace the input in.mid"),
        ("in.wav --midi in.mid -o out --follow --alignment in.mid", 2, "replace the input"),
        ("in.wav --midi in.mid -o out --follow --alignment out.txt", 2, ".mid"),
        ("in.wav . --midi in.mid -o out --follow --alignment out.mid", 2, "takes one file"),
        ("in.wav --midi in.mid -o out --alignment out.mid", 2, "add --follow"),
        ("in.wav --midi in.mid -o out.wav --solo violn", 2, "did you mean violin"),
        ("in.wav --midi in.mid -o out.wav --solo horn --mute horn", 2, "nothing to hear"),
        ("in.wav --midi in.mid -o out.wav --gain horn", 2, "violin=-6"),
        ("in.wav --midi in.mid -o out.wav --gain horn=nan", 2, "gain of horn"),
        ("in.wav --midi in.mid -o out --latency 0", 2, "--latency must be"),
        ("in.wav --midi in.mid -o out --latency 5 --offline", 2, "either it or --offline"),
        ("in.wav --midi in.mid -o out --from-bar 9", 2, "bars 1 to 4"),
        ("in.wav --midi in.mid -o out --start now", 2, "for live audio"),
        ("in.wav --midi in.mid -o out --parts a,b", 2, "names its own parts"),
        ("in.wav --midi-in jack --parts a -o out", 2, "for live audio"),
        ("--midi in.mid --offline", 2, "name an INPUT"),
        ("--midi in.mid --plot out.png", 2, "name an INPUT"),
        ("--midi in.mid --start key", 2, "needs a terminal"),
        ("--midi in.mid --follow --start now", 2, "--follow"),
        ("--midi in.mid -o out --backend jack --follow --alignment out.mid", 1, "jackd"),
        ("--midi-in jack", 2, "--parts"),
        ("--midi-in jack --parts a --follow", 2, "for a MIDI file"),
        ("--midi-in jack --parts a=1,b=1", 2, "share a MIDI channel"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(monkeypatch, arguments, status, cause):
    Path("linked").mkdir()
    Path("linked/cello.wav").symlink_to("../in.mid")
    before = everything()
    monkeypatch.setattr("sys.stdin", io.StringIO())
    with pytest.raises(SordinoError, match=re.escape(cause)) as raised:
        run_verb(parse(["separate", *arguments.split()]))
    assert (isinstance(raised.value, UsageError), str(raised.value).count("\n")) == (status == 2, 0)
    assert everything() == before


@pytest.mark.parametrize(
    ("text", "channels"),
    [
        ("violin=1,cello=16", {"violin": 0, "cello": 15}),
        ("violin, Violin I = 4 ,cello", {"violin": 0, "Violin I": 3, "cello": 4}),
        ("2,10", {"channel_2": 1, "channel_10": 9}),
        ("a/b,residual", {"a_b": 0, "residual_2": 1}),
    ],
)
def test_parts_are_read_as_people_type_them(text, channels):
    assert parse_parts(text) == channels


@pytest.mark.parametrize("text", ["", "a,,b", "a=0", "a=17", "a=", "a=b", "a=16,b"])
def test_a_part_without_a_channel_is_refused(text):
    with pytest.raises(UsageError, match="from 1 to 16"):
        parse_parts(text)
