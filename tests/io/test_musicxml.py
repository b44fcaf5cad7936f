"""MusicXML scores, written here in a short notation."""

import io
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sordino import Separate, SordinoError, UsageError, read_score
from sordino.rt.base.errors import Malformed
from sordino.rt.music.repeats import CODA, DA_CAPO, DAL_SEGNO, FINE, SEGNO, TO_CODA, Signs, played_order

SIGNS = {
    "|:": '<barline location="left"><repeat direction="forward"/></barline>',
    ":|": '<barline><repeat direction="backward"/></barline>',
    ":|3": '<barline><repeat direction="backward" times="3"/></barline>',
    "]": '<barline><ending number="1" type="stop"/></barline>',
    "||": "<barline><bar-style>light-light</bar-style></barline>",
    "|]": "<barline><bar-style>light-heavy</bar-style></barline>",
    "metre": "<attributes><time><beats>1</beats><beat-type>4</beat-type></time></attributes>",
    "dacapo": '<sound dacapo="yes"/>',
    "sign": "<direction><direction-type><segno/></direction-type></direction>",
    "cross": "<direction><direction-type><coda/></direction-type></direction>",
}


def note(name="C4", quarters=1, more=""):
    pitch = f"<pitch><step>{name[0]}</step><octave>{name[1]}</octave></pitch>" if name else "<rest/>"
    return f"<note>{more}{pitch}{f'<duration>{round(6 * quarters)}</duration>' if quarters else ''}</note>"


def document(numbers=None, **parts):
    listing = "".join(f'<score-part id="{name}"><part-name>{name}</part-name></score-part>' for name in parts)
    music = ""
    for name, bars in parts.items():
        bars = ["<attributes><divisions>6</divisions></attributes>" + bars[0], *bars[1:]]
        labels = numbers or [f'number="{number + 1}"' for number in range(len(bars))]
        music += f'<part id="{name}">{"".join(map("<measure {}>{}</measure>".format, labels, bars))}</part>'
    return f"<score-partwise><part-list>{listing}</part-list>{music}</score-partwise>"


def bars_of(text):
    """Bars are split by commas. `x` is a note, `[12` starts an ending, and other words are printed."""

    def element(word):
        if word[0] == "[":
            return f'<barline location="left"><ending type="start" number="{", ".join(word[1:])}"/></barline>'
        printed = f"<direction><direction-type><words>{word.replace('_', ' ')}</words></direction-type></direction>"
        return note() if word == "x" else SIGNS.get(word, printed)

    return ["".join(map(element, bar.split())) for bar in text.split(",")]


def zipped(content, name="score.xml", compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        container = f'<container><rootfiles><rootfile full-path="{name}"/></rootfiles></container>'
        archive.writestr("META-INF/container.xml", container)
        archive.writestr("score.xml", content)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="piece.musicxml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_score(tmp_path / name)

    return read


def spans(score):
    return score.notes[["start_s", "end_s", "pitch"]].tolist()


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("x, x :|, x", "12123"),
        ("x :|, x :|3", "11222"),
        ("x, |: x :|, x :|, x", "122334"),
        ("x, |: x :|, x :|3, x", "1223122312234"),
        ("x, x ] :|, [2 x ]", "1213"),
        ("x, [1 x, x ] :|, [2 x ]", "12314"),
        ("x |], metre x, x :|", "12323"),
        ("x, metre x, x :|", "123123"),
        ("x |], metre x Fine |], metre x D.C._al_Fine", "1232"),
        ("x, metre x Fine, x D.C._al_Fine", "12312"),
        ("x |], Trio x :|, x Menuetto_da_capo", "12231"),
        ("x :|, Menuet_II x Menuet_I_da_capo, x :|, Coda x", "11232314"),
        ("x, metre x :|, Trio x D.C., metre x", "1212324"),
        ("x ||, Trio x D.C. ||, Trio_II x D.C.", "12131"),
        ("|: x, [1 x ] :|, [2 x ], x :|", "121344"),
        ("x, [12 x ], x :|, [3 x ]", "12312314"),
        ("x, [1 x ] :|, [2 x ] :|, [3 x", "121314"),
        ("x, [1 x ] :|, [2 |: x ], x :|", "1213434"),
        ("x :|, x Fine, x :| dacapo", "11232312"),
        ("x Fine, x D.C._al_Fine ||, x :|", "12133"),
        ("|: x ||, Minore x :|", "1212"),
        ("x, [1 x ] :|, [2 x ] Fine, x Da_Capo", "1213413"),
        ("x, sign x To_Coda, x D.S._al_Coda, cross x", "12324"),
        ("x cross, x D.C., cross x", "1213"),
        ("x sin'_al_fine, x dacapo", "1212"),
    ],
)
def test_repeats_endings_and_jumps_are_unfolded(read, text, numbers):
    score = read(document(violin=bars_of(text)))
    assert "".join(map(str, score.bar_numbers)) == numbers
    assert (score.printed_bars + 1).tolist() == score.bar_numbers.tolist()
    assert score.notes["start_s"].tolist() == score.bar_starts_s.tolist() == [bar / 2 for bar in range(len(numbers))]


SOME_SIGNS = st.builds(
    Signs,
    opens_repeat=st.booleans(),
    times=st.sampled_from([0, 0, 2, 3]),
    ending=st.frozensets(st.integers(1, 3), max_size=1),
    closes_ending=st.booleans(),
    marks=st.dictionaries(st.sampled_from([CODA, DA_CAPO, DAL_SEGNO, FINE, SEGNO, TO_CODA]), st.just(""), max_size=2),
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(SOME_SIGNS, min_size=1, max_size=6))
def test_any_signs_play_every_bar_or_are_refused_for_a_sign(bars):
    try:
        outcome = set(played_order(bars))
    except Malformed as cause:
        outcome = re.search("no segno|no repeat leads", str(cause)) and set(range(len(bars)))
    assert outcome == set(range(len(bars)))


def test_a_pick_up_and_a_split_bar_have_their_printed_numbers(read):
    labels = ['number="0" implicit="yes"', 'number="1"', 'number="X1" implicit="yes"', 'number="2"']
    whole_rest = note("", 4)
    violin = [note(), note("D4", 3) + SIGNS[":|"], note("E4"), note("F4", 4)]
    score = read(document(labels, violin=violin, tacet=[whole_rest] * 4, cello=[whole_rest] * 3 + [note("C3", 4)]))
    assert score.parts == ("violin", "cello")
    assert score.bar_numbers.tolist() == [0, 1, 0, 1, 1, 2]
    assert spans(score.fitted(from_bar=2)) == [(0, 2, 65), (0, 2, 48)]
    assert spans(score.fitted(from_bar=1))[0] == (0, 1.5, 62)


def test_a_movement_that_counts_its_bars_anew_repeats_from_its_own_pick_up(read):
    labels = ['number="1"', 'number="2"', 'number="X1" implicit="yes"', 'number="1"']
    assert read(document(labels, a=bars_of("x, x, x, x :|"))).bar_numbers.tolist() == [1, 2, 0, 1, 0, 1]


def test_a_direction_between_the_notes_of_a_chord_leaves_it_whole(read):
    bar = note() + SIGNS["sign"] + note("E4", 1, "<chord/>") + '<sound tempo="60"/>' + note("G4", 1, "<chord/>")
    assert spans(read(document(a=[bar + note()]))) == [(0, 0.5, 60), (0, 0.5, 64), (0, 0.5, 67), (0.5, 1.5, 60)]


def test_one_staff_of_a_part_can_transpose(read):
    shift = '<attributes><transpose number="2"><chromatic>-2</chromatic></transpose></attributes>'
    assert read(document(a=[shift + note() + note(more="<staff>2</staff>")])).notes["pitch"].tolist() == [60, 58]


@pytest.mark.parametrize(("overflow", "next_bar_s"), [("", 0.5), ("E4", 2.5)], ids=["rest", "cadenza"])
def test_only_notes_lengthen_a_bar_that_another_part_fills(read, overflow, next_bar_s):
    score = read(document(a=bars_of("metre x, x"), b=[SIGNS["metre"] + note() + note(overflow, 4), note()]))
    assert score.bar_starts_s.tolist() == [0, next_bar_s]


def test_pitches_are_those_that_sound(read):
    shift = "<attributes><transpose><chromatic>{}</chromatic><octave-change>{}</octave-change></transpose></attributes>"
    quarter_sharp = note().replace("</step>", "</step><alter>0.5</alter>")
    score = read(document(reed=[shift.format(-2, 0) + note() + shift.format(-2, -1) + note(), quarter_sharp]))
    assert score.notes["pitch"].tolist() == [58, 46, 46]
    assert score.bends.tolist() == [(1.0, 0, 46, 50)]


def test_ties_chords_voices_and_cues(read):
    tie, second_voice = '<tie type="start"/>', "<backup><duration>12</duration></backup>"
    first = note("C4", 2, tie) + note("E4", 2, "<chord/>") + second_voice + note("E4", 2 / 3) + note("G4", 1, "<cue/>")
    score = read(document(piano=[first, note() + note("E4", 1, "<chord/>") + note()]))
    assert spans(score) == [(0, 1.5, 60), (0, 1, 64), (1, 1.5, 64), (1.5, 2, 60)]


def test_a_repeat_goes_back_to_its_tempo_and_holds_its_fermata_again(read):
    mark = "<metronome><beat-unit>quarter</beat-unit><beat-unit-dot/><per-minute>40</per-minute></metronome>"
    first = f"<direction><direction-type>{mark}</direction-type></direction>" + note()
    held_rest = note("", 1, "<notations><fermata/></notations>")
    score = read(document(flute=[first + '<sound tempo="240"/>' + note("D4") + held_rest + SIGNS[":|"]]))
    assert score.notes["start_s"].tolist() == [0, 1, 1.5, 2.5]
    assert score.fermatas_s.tolist() == [1, 2.5]


def test_grace_notes_come_before_their_note(read):
    graces = note("E4", 0, "<grace/>") + note("D4", 0, "<grace/>")
    score = read(document(oboe=[graces + note(), graces + note()]))
    assert score.notes["pitch"].tolist() == [64, 62, 60] * 2
    assert score.notes["start_s"] == pytest.approx([0, 0.06, 0.12, 0.5, 0.56, 0.62])


def test_percussion_has_its_general_midi_key(read):
    hit = '<note><unpitched/><duration>6</duration><instrument id="kick"/></note>'
    kit = '<midi-instrument id="kick"><midi-unpitched>37</midi-unpitched></midi-instrument></score-part>'
    score = read(document(kit=[hit]).replace("</score-part>", kit))
    assert score.notes[["pitch", "is_drum"]].tolist() == [(36, True)]


TUNE = document(Flûte=[note(), note("D4")])
TIMEWISE = (
    '<score-timewise><part-list><score-part id="a"><part-name>Flûte</part-name></score-part></part-list><measure>'
    f'<part id="a"><attributes><divisions>6</divisions></attributes>{note()}</part></measure>'
    f'<measure><part id="a">{note("D4")}</part></measure></score-timewise>'
)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (TUNE.encode("utf-8-sig"), "A.XML"),
        (TUNE.encode("utf-16"), "a.xml"),
        (TUNE.encode("utf-16"), "a.musicxml.txt"),
        (f'<?xml version="1.0" encoding="ISO-8859-1"?>{TUNE}'.encode("latin-1"), "a.xml"),
        (f'<!DOCTYPE score-partwise SYSTEM "partwise.dtd">{TUNE}', "a"),
        (zipped(TUNE), "A.MXL"),
        (zipped(TUNE), "a.zip"),
        (TIMEWISE, "a.xml"),
    ],
    ids=range(8),
)
def test_files_are_read_however_they_were_saved(read, content, name):
    score = read(content, name)
    assert (score.parts, spans(score)) == (("Flûte",), [(0, 0.5, 60), (0.5, 1, 62)])


BAD_FILES = {
    "not well-formed": lambda: TUNE[:-9],
    "not a MusicXML score": lambda: "<html/>",
    "only lists other files": lambda: "<opus/>",
    "defines XML entities": lambda: f'<!DOCTYPE a [<!ENTITY e SYSTEM "other.xml">]>{TUNE}',
    "encoding": lambda: f'<?xml version="1.0" encoding="none"?>{TUNE}',
    "nests": lambda: "<a>" * 99,
    "damaged or encrypted": lambda: zipped(TUNE)[:-30],
    "lacks the score": lambda: zipped(TUNE, "../other.xml"),
    "DEFLATE": lambda: zipped(TUNE, compression=zipfile.ZIP_BZIP2),
    "unpacks to over": lambda: zipped(bytes(65 << 20)),
    "bars with its repeats": lambda: document(a=[note() + SIGNS[":|3"].replace("3", "9" * 30)]),
    "notes with its repeats": lambda: document(a=[note() * 99 + SIGNS[":|3"].replace("3", "99999")]),
    "in one bar": lambda: document(a=[note() * 5001]),
    "24 hours": lambda: document(a=[note("C4", 1e9)]),
    "has no notes": lambda: document(a=[note("")]),
    "damaged in bar '2'": lambda: document(a=[note(), note("H4")]),
    "duration is -6": lambda: document(a=[note("C4", -1)]),
    "is empty; name another MusicXML": lambda: "",
    "no duration": lambda: document(a=[note("C4", 0)]),
    "divisions is 0": lambda: TUNE.replace("<divisions>6", "<divisions>0"),
    "bars and signs": lambda: document(a=["<barline/>" * 4000] * 63),
    "no segno": lambda: document(a=bars_of("x D.S.")),
    "ending at bar 2": lambda: document(a=bars_of("x, [2 x ]")),
    "65 parts": lambda: document(**{f"p{part}": [note()] for part in range(65)}),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line_with_its_cause(read, cause):
    with pytest.raises(SordinoError, match=rf"^.*piece.musicxml: .*{cause}.*\Z"):
        read(BAD_FILES[cause]())


def test_single_parts_are_transposed_and_then_fixed(read, tmp_path):
    score = read(document(flute=[note()], Horn=[note()]))
    assert (score.fixed_parts, score.fitted(transpose=1).fixed_parts) == (set(), {0, 1})
    assert score.fitted(transpose={"flute": 0}).fixed_parts == {0}
    plugin = Separate(score=tmp_path / "piece.musicxml", transpose=-1, transpose_parts="horn=-7")
    assert np.array_equal(plugin.fitted_score.notes["pitch"], [59, 52])
    with pytest.raises(UsageError, match="did you mean horn"):
        score.fitted(transpose={"horns": 1})


def test_only_a_musicxml_file_imports_its_library():
    code = "import sys, sordino.rt.cli.separate; sys.exit('music21' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
