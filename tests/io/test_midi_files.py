"""Reading and writing MIDI files, and fitting scores to the players."""

import random
import struct

import mido
import numpy as np
import pretty_midi
import pytest
import symusic
from helpers import ROOT
from midi_files import chunk, midi, score_of, spans_ms, track

from sordino import SordinoError, UsageError
from sordino.rt.base.limits import MAX_MIDI_BYTES, MAX_SOUNDING_NOTES
from sordino.rt.io.midi.reader import read_score
from sordino.rt.io.midi.writer import write_score
from sordino.rt.music.part_names import safe_part_names
from sordino.rt.plugins.separate import Separate

ON, OFF = (100, "903c40"), (600, "803c00")
ONE_NOTE = midi(track(ON, OFF))
SHARED_FILES = ROOT.parent / "shared/data/music/formats/midi"


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "piece.mid").write_bytes(data)
        return read_score(tmp_path / "piece.mid")

    return read


def riff(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


SAME_NOTE = {
    "velocity 0": midi(track(ON, (600, "903c00"))),
    "running status after meta": midi(track(ON, (200, "ff0100"), (600, "3c00"), (900, "ff0100"))),
    "running status after SysEx": midi(track(ON, (200, "f00201f7"), (600, "3c00"), (900, "ff0100"))),
    "tempo in track 2": midi(track((200, "903c40"), (1200, "803c00")), track((0, "ff510303d090"))),
    "no end of track": midi(track(ON, OFF, end=False)),
    "SMPTE, whatever the tempo": midi(track((0, "ff510303d090"), ON, OFF), division=-25 << 8 | 40),
    "drop frame": midi(track((300, "903c40"), (1798, "803c00")), division=-29 << 8 | 100),
    "unknown chunk": midi(chunk(b"XFIH", b"MTrk"), track(ON, OFF)),
    "long header": chunk(b"MThd", struct.pack(">HHHH", 0, 1, 500, 7)) + track(ON, OFF),
    "odd keys": midi(track((0, "ff59020800"), (0, "ff590200ff"), ON, OFF)),
    "RMID": riff(b"RIFF", b"RMID" + riff(b"DISP", b"odd") + riff(b"data", ONE_NOTE)),
    "controller value 255": midi(track((0, "b007ff"), ON, OFF)),
    "truncated": midi(track(ON, OFF, (700, "903e40")))[:-5],
    "never released": midi(track(ON, (600, "ff0100"))),
    "a cable's messages": midi(track(ON, (200, "f8"), (300, "f20102"), (400, "c005"), OFF)),
    "pedal in another track": midi(track(ON, (200, "803c00")), track((150, "b04040"), (600, "b0403f"), (900, "f8"))),
    "release in another track": midi(track(ON, (900, "ff0100")), track(OFF)),
    "pedal on another port": midi(track(ON, OFF), track((0, "ff210101"), (0, "b0407f"), (900, "b04000"))),
    "coarse tuning": midi(track((0, "b06500"), (0, "6402"), (0, "0642"), (100, "903a40"), (600, "803a00"))),
    "master tuning": midi(track((0, "f0077f7f0404003ff7"), (100, "903d40"), (600, "803d00"))),
    "GS pitched channel 10": midi(track((0, "f00a41104212401015001bf7"), (100, "993c40"), (600, "893c00"))),
}


@pytest.mark.parametrize("case", SAME_NOTE)
def test_files_are_read_as_players_play_them(read, case):
    assert spans_ms(read(SAME_NOTE[case])) == [(100, 600, 0, 60)]


REFUSED = {
    "is empty": b"",
    "is not a MIDI file": b"RIFF\4\0\0\0WAVE",
    "ends within its header": ONE_NOTE[:11],
    "unknown MIDI format 3": midi(track(ON), format=3),
    "division of 0": midi(track(ON), division=0),
    "has no notes": midi(track((0, "b07b00"))),
    "track 2 has data where a message should start": midi(track(ON), track((0, "3c40"))),
    "more than four bytes": midi(chunk(b"MTrk", b"\xff" * 9)),
    "65 parts": midi(*[track(ON, OFF)] * 65),
    "more than 24 hours": midi(track(ON, (0xFFF_FFFF, "803c00"))),
    "more than 100000 bars": midi(track((0, "ff580401060000"), ON, (10_000_000, "803c00"))),
    "more than 1000000 messages": midi(track(*[(0, "f0147e7f0808037f7f" + "40" * 12 + "f7")] * 6000)),
    "over 4 MiB": ONE_NOTE + bytes(MAX_MIDI_BYTES),
    "more than 2000000 starts, ends and bends": midi(
        track(*[(0, f"90{key:02x}40") for key in range(128)], *[(1, "e00000"), (1, "e0007f")] * 8000)
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_is_one_line_with_the_file_and_the_cause(read, cause):
    with pytest.raises(SordinoError, match=rf"^\S*piece\.mid: .*{cause}.*\Z"):
        read(REFUSED[cause])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SordinoError, match=r"gone\.mid: cannot be read \(No such file"):
        read_score(tmp_path / "gone.mid")


def test_patterns_of_format_2_follow_each_other(read):
    score = read(midi(track(ON, OFF), track(ON, OFF), format=2))
    assert spans_ms(score) == [(100, 600, 0, 60), (700, 1200, 1, 60)]


def test_parts_are_tracks_and_a_unison_on_one_channel_stays_two_notes(read):
    score = read(midi(track(name=b"title"), track(ON, OFF, name="Flûte".encode()), track(ON, (300, "803c00"))))
    assert score.parts == ("Flûte", "part_2")
    assert spans_ms(score) == [(100, 600, 0, 60), (100, 300, 1, 60)]


def test_unnamed_tracks_are_named_after_their_instruments_and_answer_to_their_numbers(read):
    violin = (0, "c028")
    score = read(midi(track(violin, ON, OFF), track((0, "992440")), track(ON, OFF, name=b"Violin")))
    assert score.parts == ("violin_2", "drums", "Violin")
    settings = Separate(score=score, mute="part_2", part_1_db=-3).settings
    assert (settings["drums_mute"], settings["violin_2_db"]) == (True, -3)


def test_parts_are_channels_where_one_track_has_all_notes(read):
    score = read(midi(track((0, "992440"), ON, OFF), format=0))
    assert score.parts == ("channel_1", "channel_10")
    assert score.notes[["part", "pitch", "is_drum"]].tolist() == [(1, 36, True), (0, 60, False)]


def test_a_bend_belongs_to_its_own_note(read):
    events = (0, "e00060"), ON, (600, "e00000"), OFF, (600, "e00040"), (600, "903c40"), (700, "e00020"), (900, "f8")
    assert read(midi(track(*events))).bends.tolist() == [(0.1, 0, 60, 100), (pytest.approx(0.7), 0, 60, -100)]


def test_past_the_polyphony_the_oldest_note_ends(read):
    chord = [(1 + key, f"90{key:02x}40") for key in range(128)]
    score = read(midi(*[track(*chord, (1000, "f8"))] * (MAX_SOUNDING_NOTES // 128), track((500, "903c40"))))
    assert [span for span in spans_ms(score) if span[1] != 1000] == [(1, 500, 0, 0)]


def test_bars_follow_metre_and_tempo(read):
    score = read(midi(track((0, "ff580403020000"), ON, (3000, "ff580406030000"), (3000, "ff51030f4240"), (6000, "f8"))))
    assert score.bar_starts_s.tolist() == [0, 1.5, 3, 6]
    assert [score.bar_at(seconds) for seconds in (-1, 1.49, 1.5, 99)] == [1, 1, 2, 4]


def test_names_become_safe_and_distinct():
    names = ["violin", "Violin I", "VIOLIN", "violin_2", "Residual", "../../x", "", "a/b:c\0", "nul", "-o", "é" * 99]
    assert safe_part_names(names) == (
        *("violin", "Violin I", "VIOLIN_3", "violin_2", "Residual_2", "x", "part_7", "a_b_c", "nul_", "o", "é" * 24),
    )


def test_fitting_cuts_shifts_and_transposes():
    notes = (0, 1, 0, 60), (1, 3, 0, 60), (2, 2.1, 1, 36, True), (4, 5, 1, 50)
    score = score_of(*notes, bends=[(0.5, 0, 60, 7), (1.5, 0, 60, 20)], bar_starts_s=np.array([0.0, 2, 4]))
    fitted = score.fitted(from_bar=2, offset_s=0.5, transpose=-2)
    assert spans_ms(fitted) == [(500, 1500, 0, 58), (500, 600, 1, 36), (2500, 3500, 1, 48)]
    assert fitted.bends.tolist() == [(0.5, 0, 58, 20)]
    assert [fitted.bar_at(seconds) for seconds in (0, 2.4, 2.5)] == [2, 2, 3]
    assert spans_ms(score.fitted(offset_s=-4.5)) == [(0, 500, 1, 50)]
    assert spans_ms(score) == spans_ms(score_of(*notes))


@pytest.mark.parametrize(
    "nonsense",
    [{"from_bar": 0}, {"from_bar": 2}, {"offset_s": np.nan}, {"offset_s": -9}, {"transpose": 80}, {"transpose": 0.5}],
)
def test_fitting_refuses_nonsense(nonsense):
    with pytest.raises(UsageError):
        score_of((0, 1, 0, 60)).fitted(**nonsense)


def test_a_well_formed_file_agrees_with_mido_and_symusic(tmp_path):
    rng, path = random.Random(0), tmp_path / "piece.mid"
    file = mido.MidiFile(ticks_per_beat=384)
    file.add_track().extend(
        mido.MetaMessage("set_tempo", tempo=rng.randint(200_000, 999_999), time=900) for _ in range(9)
    )
    for channel in range(3):
        messages = file.add_track(f"voice {channel}")
        for pitch in rng.choices(range(40, 44), k=50):
            messages.append(mido.Message("note_on", channel=channel, note=pitch, time=rng.choice([0, 77])))
            messages.append(mido.Message("note_off", channel=channel, note=pitch, time=rng.randint(1, 400)))
    file.save(path)
    score = read_score(path)
    assert score.notes["end_s"].max() == pytest.approx(file.length)
    for part, theirs in enumerate(symusic.Score(path, ttype="second").tracks):
        assert score.parts[part] == theirs.name
        ours = score.notes[score.notes["part"] == part][["start_s", "end_s", "pitch"]].tolist()
        np.testing.assert_allclose(ours, [(note.start, note.end, note.pitch) for note in theirs.notes], atol=1e-4)


def test_damaged_files_are_played_or_refused(read):
    rng, played = random.Random(0), 0
    for _ in range(2000):
        data = bytearray(rng.choice(list(SAME_NOTE.values())))
        for _ in range(rng.randint(1, 4)):
            position = rng.randrange(8, len(data))
            data[position : position + rng.choice([0, 1, 1, 1])] = rng.randbytes(1)
        try:
            score = read(data)
        except SordinoError:
            continue
        played += 1
        notes = score.notes
        assert np.all(np.diff(notes["start_s"], prepend=0) >= 0)
        assert np.all(notes["end_s"] >= notes["start_s"])
        assert set(notes["part"]) <= set(range(len(score.parts)))
        assert set(notes["pitch"]) <= set(range(128))
    assert played > 500


def test_written_notes_all_come_back_in_order(tmp_path):
    notes = [
        (0.12345, 1, 0, 60),
        (0.5, 0.5, 0, 60),
        (0.5, 0.5, 0, 60),
        (0.5, 2, 0, 55),
        (0.5, 3, 1, 40),
        (600, 601, 1, 41),
    ]
    score = score_of(*notes, parts=("violin", "Violoncelle à 5"))
    write_score(score, tmp_path / "new/out.mid")
    again = read_score(tmp_path / "new/out.mid")
    assert again.parts == score.parts
    assert mido.MidiFile(tmp_path / "new/out.mid").length == pytest.approx(601, abs=1e-4)
    for part, instrument in enumerate(pretty_midi.PrettyMIDI(str(tmp_path / "new/out.mid")).instruments):
        wanted = score.notes[score.notes["part"] == part][["start_s", "pitch"]].tolist()
        np.testing.assert_allclose(sorted((note.start, note.pitch) for note in instrument.notes), wanted, atol=2e-4)
        ours = again.notes[again.notes["part"] == part][["start_s", "pitch"]].tolist()
        np.testing.assert_allclose(ours, wanted, atol=2e-4)


def test_many_parts_and_drums_are_written(tmp_path):
    notes = [(1, 2, part, 60) for part in range(20)] + [(1, 1.1, 20, 36, True)]
    score = score_of(*notes, parts=safe_part_names([""] * 21))
    write_score(score, tmp_path / "out.mid")
    again = read_score(tmp_path / "out.mid")
    assert spans_ms(again) == spans_ms(score)
    assert again.notes["is_drum"].tolist() == score.notes["is_drum"].tolist()


if SHARED_FILES.exists():

    @pytest.mark.parametrize("path", sorted(SHARED_FILES.glob("*.mid")), ids=lambda path: path.stem)
    def test_a_collection_of_test_files_sounds_as_each_says(path):
        if any(word in path.stem for word in ("empty", "silence", "-mode-", "sysex-7e")):
            with pytest.raises(SordinoError, match="has no notes"):
                read_score(path)
        elif b"must hear a C-Major scale" in path.read_bytes() and "velocity" not in path.stem:  # That one repeats C.
            assert read_score(path).notes["pitch"].tolist() == [60, 62, 64, 65, 67, 69, 71, 72]
        else:
            assert len(read_score(path).notes)
