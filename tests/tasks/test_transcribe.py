"""The plugin, the function and the verb `transcribe`."""

import importlib
import io
import itertools
import pickle
import signal
import subprocess
from pathlib import Path

import mido
import numpy as np
import pretty_midi
import pytest
import soundfile
from helpers import SORDINO, messages, noise, sordino
from matplotlib.image import imread

from sordino import Chain, SordinoError, Transcribe, UsageError, read_score, transcribe
from sordino.rt.cli.parser import parse
from sordino.rt.io.midi.outbox import score_of
from sordino.rt.io.midi.writer import write_score
from sordino.rt.music.piano import Piano
from sordino.rt.music.piano_synthesis import resynthesise
from sordino.rt.tasks.music.spool import within_offline_limit
from sordino.rt.ui.pictures.notes import draw_piano_roll, pitch_spectrogram

pytestmark = pytest.mark.slow

RATE = 16_000
PLAYED = [(0.2, 0.6, 0, 55, 90), (0.7, 1.1, 0, 64, 90), (1.2, 1.6, 0, 72, 90)]
AUDIO = np.concatenate(list(resynthesise(score_of(PLAYED), Piano.starting(), RATE)))


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", AUDIO, RATE, "FLOAT")


def assert_is_what_was_played(score, starts_s=(0.2, 0.7, 1.2)):
    assert score.notes["pitch"].tolist() == [55, 64, 72]
    np.testing.assert_allclose(score.notes["start_s"], starts_s, atol=0.03)


@pytest.mark.parametrize("offline", [False, True])
def test_notes_are_found_in_either_channel_and_despite_nan(offline):
    stereo = np.stack([np.full_like(AUDIO, np.nan), AUDIO], axis=1)
    assert_is_what_was_played(transcribe(stereo, RATE, offline=offline))
    assert not len(transcribe(AUDIO[:0], RATE, offline=offline).notes)


@pytest.mark.parametrize("offline", [False, True])
def test_a_dc_offset_hides_no_note_and_opens_no_gate(offline):
    assert_is_what_was_played(transcribe(AUDIO / 10 + 0.3, RATE, offline=offline))
    assert not len(transcribe(AUDIO / 300 + 0.1, RATE, offline=offline, gate_db=-50).notes)


@pytest.mark.parametrize("offline", [False, True])
def test_the_level_changes_no_note_unless_a_gate_is_set(offline):
    room = np.pad(AUDIO, (0, 2 * RATE)) + noise(len(AUDIO) + 2 * RATE, level=1e-4)
    for gain in (3e4, -1, 1 / 300):
        assert_is_what_was_played(transcribe(gain * room, RATE, offline=offline))
    assert not len(transcribe(AUDIO / 300, RATE, offline=offline, gate_db=-50).notes)


@pytest.mark.parametrize("offline", [False, True])
def test_velocity_follows_the_level_of_each_note(offline):
    note = AUDIO[: RATE * 7 // 10]
    usual, soft, loud = transcribe(np.r_[note / 2, note / 6, note], RATE, offline=offline).notes["velocity"].astype(int)
    assert soft + 5 < usual < loud - 5


def test_only_the_method_that_keeps_the_recording_limits_its_length():
    with Path("day.raw").open("wb") as file:
        file.truncate(24 * 3600 * 8000 * 2)  # A sparse file.
    options = "--raw", "s16le", "--rate", "8000", "--offline", "--method", "berg-kirkpatrick"
    (line,) = messages(sordino("transcribe", "day.raw", "-o", "out.mid", *options))
    assert "day.raw: this offline method takes up to 6 hours" in line
    with pytest.raises(UsageError, match="6 hours"):  # As from a pipe.
        list(within_offline_limit(itertools.repeat(AUDIO), RATE))


def test_a_note_after_talk_is_sent_later_but_keeps_its_time():
    syllables = noise(2 * RATE, level=0.03) * np.tile(np.repeat([1, 0.03], RATE // 8), 8)
    audio = np.r_[syllables, AUDIO].astype(np.float32)
    assert_is_what_was_played(transcribe(audio, RATE), (2.2, 2.7, 3.2))
    stream = Chain(Transcribe()).open(RATE)
    stream.process(audio)
    sent_s = [frame / RATE for frame, message in stream.receive() if message[0] == 0x90]
    assert sent_s[0] > 2.27
    assert sent_s[2] < 3.27


def test_the_sound_passes_at_once_and_notes_follow_their_strikes_closely():
    stream = Chain(Transcribe()).open(RATE)
    assert np.array_equal(stream.process(AUDIO), AUDIO)
    sent_s = [frame / RATE for frame, message in stream.receive() if message[0] == 0x90]
    np.testing.assert_allclose(sent_s, np.array([0.2, 0.7, 1.2]) + 0.04, atol=0.04)


def test_a_note_shows_on_the_loudest_sound():
    spectrogram, path = pitch_spectrogram(), Path("roll.png")
    spectrogram.levels_db, spectrogram.span_s = lambda: np.ones((2, 2)), lambda: (0, 2)
    draw_piano_roll(spectrogram, score_of(PLAYED), "", path)
    inside = imread(path)[200:-200, 100:-300, :3].mean(axis=2)
    assert np.median(inside) > 0.8
    assert np.sum(inside < 0.4) > 1000


def test_a_piano_is_learned_saved_and_used_again():
    outputs = "--save-piano", "mine.npz", "--resynthesize", "again.flac", "--plot", "roll.png"
    result = sordino("transcribe", "in.wav", "-o", "out.mid", *outputs)
    assert (result.returncode, messages(result)) == (0, [])
    assert_is_what_was_played(read_score("out.mid"))
    replayed_s = read_score("out.mid").notes["start_s"]
    assert_is_what_was_played(transcribe(*soundfile.read("again.flac"), piano="mine.npz"), replayed_s)
    assert imread("roll.png").std() > 0.1
    learned, plugin = Piano.load(Path("mine.npz")), pickle.loads(pickle.dumps(Transcribe(piano="mine.npz")))
    assert not np.allclose(learned.spectra, Piano.starting().spectra)
    started_from = Chain(plugin).open(RATE).state_of(Transcribe).learned_piano()
    np.testing.assert_allclose(started_from.spectra, learned.spectra, atol=1e-6)
    np.testing.assert_allclose(started_from.envelopes, learned.envelopes, atol=1e-3)


def test_folders_pipes_and_chains_give_the_same_file():
    assert sordino("transcribe", ".", "-o", "notes").returncode == 0
    assert sordino("run", "transcribe | limiter", "in.wav", "-o", "run.mid").returncode == 0
    command = [*SORDINO, "transcribe", "-", "-o", "-"]
    piped = subprocess.run(command, input=Path("in.wav").read_bytes(), capture_output=True, check=True).stdout
    assert piped == Path("notes/in.mid").read_bytes()
    assert_is_what_was_played(read_score("run.mid"))
    assert sum(message.type == "note_off" for message in mido.MidiFile(file=io.BytesIO(piped))) == 3


@pytest.mark.parametrize(("verb", "result"), [("transcribe", "in.mid"), ("pitch", "in.csv")])
@pytest.mark.parametrize("source", ["in.wav", "."])
def test_in_a_folder_only_an_earlier_result_is_replaced(verb, result, source):
    def run(audio):
        soundfile.write("in.wav", audio, RATE)
        importlib.import_module(f"sordino.rt.cli.{verb}").run(parse([verb, source, "-o", "."]))
        return Path(result).read_bytes()

    assert run(AUDIO[:RATE]) != run(AUDIO)
    before = Path(result).read_bytes()[:-4]  # An edit makes it the user's.
    Path(result).write_bytes(before)
    with pytest.raises(SordinoError):
        run(AUDIO)
    assert Path(result).read_bytes() == before


def test_ctrl_c_keeps_the_live_file(jackd):
    command = [*SORDINO, "transcribe", "-o", "live.mid", "--midi-out", "jack"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("running") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
    assert process.returncode == 0
    assert mido.MidiFile("live.mid").tracks


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("transcribe in.wav -o out.wav", "only .mid"),
        ("transcribe in.wav -o out.mid --resynthesize in.wav", "would replace the input"),
        ("transcribe in.wav -o out.mid --method network --save-piano p.npz", "learns a piano"),
        ("transcribe --offline", "name an INPUT"),
        ("run gain in.wav -o out.mid", "nothing in the chain sends MIDI"),
    ],
)
def test_a_wrong_call_is_one_line_and_writes_nothing(arguments, cause):
    result = sordino(*arguments.split())
    (line,) = messages(result)
    assert (result.returncode, cause in line) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["in.wav"]


def test_what_is_not_audio_is_refused():
    with pytest.raises(UsageError, match="shaped"):
        transcribe(np.zeros((2, 2, 2)), RATE)
    with pytest.raises(UsageError, match="rate"):
        transcribe(AUDIO, 0, offline=True)


def test_other_readers_get_the_same_times_after_an_hour():
    starts_s = np.arange(1000) * 3.7013
    write_score(score_of((start_s, start_s + 1, 0, 60, 80) for start_s in starts_s), "long.mid")
    (track,) = pretty_midi.PrettyMIDI("long.mid").instruments
    np.testing.assert_allclose([note.start for note in track.notes], starts_s, atol=3e-4)
    assert mido.MidiFile("long.mid").length == pytest.approx(starts_s[-1] + 1, abs=3e-4)
