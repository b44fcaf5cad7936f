"""`separate` as a plugin in chains, presets and streams."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import messages, sordino

import sordino as library
from sordino import Chain, Follower, Graph, MidiNotes, Score, ScorePlayer, Separate, SordinoError, UsageError
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.io.midi.writer import write_score
from sordino.rt.presets.naming import open_chain

pytestmark = pytest.mark.slow

RATE = 22_050
SCORE = quartet()
MIXTURE = sum(perform(SCORE, RATE).values())[: 3 * RATE]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_score(SCORE, "q.mid")


def wired_by_hand(notes, parts):
    graph = Graph()
    ports = graph.add(Separate(parts), graph.input, events=graph.add(notes, graph.input))
    graph.output(*(ports[name] for name in (*parts, "residual")))
    return graph


@pytest.mark.parametrize(
    ("text", "sender", "factors"),
    [
        ("", ScorePlayer, [1, 1, 1, 1, 1]),
        ("follow=on mute=Violin,residual horn=-6.0206dB", Follower, [0, 1, 0.5, 1, 0]),
        ("solo=horn,cello cello_mute=on", ScorePlayer, [0, 0, 1, 0, 0]),
    ],
)
def test_it_mixes_the_stems_of_a_graph_wired_by_hand(text, sender, factors):
    stems = wired_by_hand(sender(library.read_score("q.mid")), SCORE.parts).render(MIXTURE, RATE)
    remix = open_chain(f"separate score=q.mid {text}").render(MIXTURE, RATE)
    np.testing.assert_allclose(remix, stems @ factors, atol=1e-6)


def test_parts_are_the_channels_of_the_incoming_midi():
    streams = (
        open_chain("separate parts=high=3,low=1 solo=high").open(RATE),
        wired_by_hand(MidiNotes([2, 0]), ["high", "low"]).open(RATE),
    )
    for stream in streams:
        stream.send(0, bytes([0x92, SCORE.notes["pitch"][0], 80]))
    remix, stems = (stream.render(MIXTURE[:RATE]) for stream in streams)
    assert remix.any()
    np.testing.assert_array_equal(remix, stems[:, 0])


def test_a_gain_glides_when_set_or_moved_by_a_controller():
    chain = open_chain("separate score=q.mid").mapped("cc7=separate.residual")
    stream = chain.open(RATE)
    stream.process(np.ones(100))
    for stem in SCORE.parts:
        stream.set(f"separate.{stem}_mute", True)
    stream.process(np.ones(RATE // 2))
    stream.send(0, bytes([0xB0, 7, 0]))
    output = stream.process(np.ones(RATE // 4))
    assert (output[0] > 0.5, output[-1], np.abs(np.diff(output)).max() < 0.1) == (True, 0, True)


def test_a_preset_keeps_live_changes_and_moves_with_its_score(monkeypatch):
    stream = open_chain("separate score=q.mid follow=on mute=violin | limiter").open(RATE)
    stream.set("separate.horn", -9)
    Path("a").mkdir()
    library.save_preset(stream, "a/p.toml")
    Path("new").mkdir()
    for name in ("a", "q.mid"):
        Path(name).rename(f"new/{name}")
    expected = Chain(Separate(score="new/q.mid", follow=True, mute=["violin", "cello"], horn_db=-9), library.Limiter())
    reopened = pickle.loads(pickle.dumps(open_chain("new/a/p.toml mute=cello")))
    np.testing.assert_array_equal(reopened.render(MIXTURE, RATE), expected.render(MIXTURE, RATE))


def test_parameters_are_named_after_any_parts():
    plugin = Separate(score=Score(("Violin I", "violin.i", "out", "#"), SCORE.notes), mute="violin i", out=3)
    assert [name for name, value in plugin.settings.items() if value is True or value == 3] == [
        "violin_i_mute",
        "out_db",
    ]
    assert {"violin_i_2_db", "part_4_db"} <= plugin.parameters.keys()


def test_run_refuses_notes_that_do_not_fit_and_keeps_the_score():
    slow = Score(SCORE.parts, SCORE.notes.copy())
    slow.notes["start_s"], slow.notes["end_s"] = 2 * SCORE.notes["start_s"], 2 * SCORE.notes["end_s"]
    write_score(slow, "q.mid")
    soundfile.write("in.wav", sum(perform(slow, RATE).values()), RATE)
    result = sordino("run", "separate score=q.mid transpose=1", "in.wav", "-o", "out.wav")
    assert (result.returncode, "follow=on" in messages(result)[0], Path("out.wav").exists()) == (1, True, False)
    with pytest.raises(UsageError, match="replace the input"):
        library.render_file(open_chain("separate score=q.mid"), "in.wav", "q.mid")


def test_a_python_caller_hears_of_notes_that_never_sound(caplog):
    soundfile.write("in.wav", np.tile(MIXTURE, 2), RATE)
    remarks = library.render_file(open_chain("separate score=q.mid offset=1min"), "in.wav", "out.wav")
    assert remarks == [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert ["no note met any sound" in line for line in remarks] == [True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs either a score"),
        ("score=q.mid parts=a", "needs either a score"),
        ("score=none.mid", "none.mid: cannot be read"),
        ("score=q.mid mute=violn", "did you mean violin"),
        ("score=q.mid horn=99", "horn_db must be"),
        ("score=q.mid transpose=0.5", "whole numbers"),
        ("score=q.mid follow=on start=now", "not followed"),
        ("parts=a follow=on", "are for a score"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(SordinoError, match=cause):
        open_chain(f"separate {text}")


def test_a_solo_that_is_muted_too_is_refused():
    with pytest.raises(UsageError, match="nothing to hear"):
        open_chain("separate score=q.mid solo=violin mute=violin")
    assert open_chain("separate score=q.mid solo=violin,horn mute=violin").render(MIXTURE, RATE).any()


@pytest.mark.parametrize("offline", [False, True])
def test_a_short_recording_is_judged_at_its_end(offline, caplog):
    audio = sum(perform(SCORE, RATE).values())
    library.separate(audio, RATE, SCORE, offline=offline)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    for semitones in (1, 5):
        with pytest.raises(SordinoError, match="do not fit"):
            library.separate(audio, RATE, SCORE.fitted(transpose=semitones), offline=offline)
