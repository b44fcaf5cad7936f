"""`sordino separate` on a real JACK server, with the quartet played by another program."""

import contextlib
import os
import re
import subprocess
import time

import numpy as np
import pytest
import scipy.signal
import soundfile
from helpers import RATE, SORDINO, level_db, sordino, wait_until
from live_runs import jack_lsp, peer, running
from stems import mean_sdr_db, read, read_stems, retimed

from sordino import read_score, separate
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.io.midi.writer import write_score

SCORE = quartet()
PARTS = perform(SCORE, RATE)
MIXTURE = sum(PARTS.values())
NOTE_OFF, NOTE_ON = 0x80, 0x90


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(jackd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_score(SCORE, "in.mid")


@pytest.fixture(scope="module")
def files_sdr_db():
    return mean_sdr_db(PARTS, separate(MIXTURE, RATE, SCORE))


def start_of(recording):
    """Return the frame at which the quartet begins."""
    return np.argmax(np.abs(recording) > 1e-3) - np.argmax(np.abs(MIXTURE) > 1e-3)


def stop(process):
    process.terminate()
    assert process.wait(30) == 0


@pytest.mark.parametrize("port", ["player:midi", "rtmidi:player:midi"])
def test_parts_played_into_a_midi_port_are_as_good_as_the_files(tmp_path, monkeypatch, files_sdr_db, port):
    if port.startswith("rtmidi:"):
        pytest.importorskip("rtmidi")
    # The machine's own ALSA sequencer, if it has one, stays out of the test.
    (tmp_path / "sitecustomize.py").write_text(
        "import rtmidi\nrtmidi.get_compiled_api = lambda: [rtmidi.API_UNIX_JACK]"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    rows = [
        (round(time_s * RATE), kind | part, pitch, velocity)
        for start_s, end_s, part, pitch, velocity, _ in SCORE.notes.tolist()
        for time_s, kind in ((start_s, NOTE_ON), (end_s, NOTE_OFF))
    ]
    np.save("midi.npy", sorted(rows))
    options = ["--midi-in", port, "--parts", ",".join(PARTS), "--mute", "violin", "--input-device", "player"]
    with (
        peer(tmp_path, MIXTURE, "--midi", "midi.npy", "--recorded-channels", "2") as heard,
        running("separate", *options, "-o", "stems") as process,
    ):
        assert ("rtmidi" in jack_lsp("--connections", "player:midi")) == port.startswith("rtmidi:")
        for source, sink in (("sordino:out_1", "recorder:in_1"), ("sordino:violin_1", "recorder:in_2")):
            subprocess.run(["jack_connect", source, sink], check=True)
        remix, violin = heard().reshape(-1, 2).T
        stop(process)
    recorded = read_stems("stems")
    start = start_of(sum(recorded.values()))
    stems = {name: stem[start:][: len(MIXTURE)] for name, stem in recorded.items()}
    np.testing.assert_allclose(sum(stems.values()), MIXTURE, atol=1e-6)
    assert mean_sdr_db(PARTS, stems) > max(files_sdr_db - 0.5, 6)
    delay = start_of(remix + violin)
    assert delay <= 0.012 * RATE
    assert np.array_equal(violin[delay:][: len(MIXTURE)], stems["violin"])
    np.testing.assert_allclose(remix[delay:][: len(MIXTURE)], MIXTURE - stems["violin"], atol=1e-6)


def test_a_midi_file_starts_on_the_first_sound_and_a_file_records_the_remix(tmp_path):
    audio, violin = MIXTURE[: 3 * RATE], PARTS["violin"][: 3 * RATE]
    with running("separate", "--midi", "in.mid", "--solo", "violin", "--no-connect", "-o", "solo.wav") as process:
        assert "cello silent, residual silent, bar 1 at 0:00, waiting for" in sordino("status").stdout
        with peer(tmp_path, audio, "--patch", "sordino") as heard:
            played = heard()
        stop(process)
        assert re.search(
            r"waiting for the first sound\n(?s:.*)the score is playing\n(?s:.*)bar 2 at", process.stderr.read()
        )
    solo = read("solo.wav")
    start = np.argmax(solo) - np.argmax(played)
    assert np.array_equal(solo[start:][: len(audio)], played[: len(audio)])
    assert min(level_db(violin - played[delay:][: len(audio)]) for delay in range(577)) < level_db(violin) - 5


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_alignment_is_kept_however_the_run_ends(tmp_path, is_killed):
    (tmp_path / "heard.mid").write_bytes(b"an earlier take")
    with running("separate", "--midi", "in.mid", "--follow", "--alignment", "heard.mid", "--no-connect") as process:
        with peer(tmp_path, MIXTURE[: 3 * RATE], "--patch", "sordino") as heard:
            heard()
        if is_killed:
            saved = (tmp_path / "heard.mid").read_bytes()
            wait_until(lambda: (tmp_path / "heard.mid").read_bytes() != saved)
            process.kill()
        else:
            stop(process)
    assert (tmp_path / "heard.earlier.mid").read_bytes() == b"an earlier take"
    notes = read_score("heard.mid").notes
    assert len(notes) == len(SCORE.notes)
    np.testing.assert_allclose(np.diff(notes[notes["part"] == 0]["start_s"][2:6]), 0.5, atol=0.08)


def test_notes_that_do_not_fit_stop_the_run_and_the_recording_is_kept(tmp_path):
    slow = retimed(lambda times_s: 2 * times_s)
    write_score(slow, "in.mid")
    options = ["--midi", "in.mid", "--transpose", 1, "--start", "now", "--no-connect", "-o", "stems"]
    with (
        running("separate", *options) as process,
        peer(tmp_path, sum(perform(slow, RATE).values()), "--patch", "sordino"),
    ):
        assert process.wait(60) == 1
        assert "--follow" in process.stderr.read().splitlines()[-1]
    assert soundfile.info("stems/residual.wav").duration > 10


def type_and_see(options, steps):
    """Run `sordino separate` on a terminal. Press the keys of each step, and wait until its pattern shows."""
    terminal, programs_end = os.openpty()
    screen = bytearray()

    def shows(pattern):
        screen.extend(os.read(terminal, 65_536))
        return re.search(pattern.encode(), re.sub(rb"\x1b\[[\d;?]*[a-zA-Z]", b"", screen))

    command = ["setsid", "--ctty", *SORDINO, "separate", *options]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), programs_end)
    with subprocess.Popen(command, **ends, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(programs_end)
        for keys, pattern in steps:
            screen.clear()
            os.write(terminal, keys)
            wait_until(lambda pattern=pattern: shows(pattern), 150)  # The first step may wait for the compiler.
        os.write(terminal, b"q")
        with contextlib.suppress(OSError):  # Reading ends so when the program has left.
            wait_until(lambda: shows("never"))
    assert process.returncode == 0


def test_keys_start_the_score_and_work_the_desk_without_clicks(tmp_path):
    options = ["--midi", "in.mid", "--start", "key", "--input-device", "player", "--output-device", "recorder"]
    level = np.minimum(np.arange(60 * RATE, dtype=np.float32) / 9600, 0.5)  # With no notes, it is all residual.
    steps = [
        (b"", r"residual .* -6 dBFS\s+bar 1 at 0:00, waiting for Enter"),
        (b"5--", r"out .* -12 dBFS(?s:.*)> 5 residual +-6 dB"),
        (b"m", r"out .* silent(?s:.*)residual M"),
        (b"m\x1b[As", r"> 4 cello +S"),
        (b"m", r"> 4 cello +MS"),
        (b"\n", r"bar 1 at 0:00\s*\n"),
    ]
    with peer(tmp_path, level):
        type_and_see([*options, "-o", "remix.wav"], steps)
    assert np.abs(np.diff(read("remix.wav"))).max() < 1e-3


def test_keys_go_to_a_bar():
    steps = [
        (b"", "bar 1 at 0:00, waiting for the players"),
        (b"g39\x7f", r"go to bar: 3\s"),
        (b"\n", "bar 3 at 0:04, waiting"),
        (b"[", "bar 2 at 0:02, waiting"),
        (b"]", "bar 3 at 0:04, waiting"),
        (b"g99\n", "no bar 99"),
    ]
    type_and_see(["--midi", "in.mid", "--follow", "--no-connect"], steps)


def test_plain_output_tells_the_bar_the_key_and_when_the_follower_is_lost(tmp_path):
    write_score(SCORE.fitted(transpose=1), "in.mid")
    glide = 0.3 * scipy.signal.sawtooth(2 * np.pi * np.cumsum(200 + 60 * np.sin(np.arange(3 * RATE) * 9 / RATE)) / RATE)
    audio = np.concatenate([MIXTURE[: 5 * RATE], glide, glide], dtype=np.float32)
    with running("separate", "--midi", "in.mid", "--follow", "--no-connect") as process:
        with peer(tmp_path, audio, "--patch", "sordino") as heard:
            heard()
        assert "no bar 99" in sordino("set", "separate.bar=99").stderr
        assert sordino("set", "separate.bar=3").returncode == 0
        assert "bar 3 at 0:04, waiting" in sordino("status").stdout
        stop(process)
        assert re.search(r"playing, from bar \d\n(?s:.*)tuned to A = 41\d Hz\n(?s:.*)lost: ", process.stderr.read())


def test_in_a_live_chain_the_score_waits_for_the_first_sound(tmp_path):
    audio, violin = MIXTURE[: 3 * RATE], PARTS["violin"][: 3 * RATE]
    with running("run", "separate score=in.mid solo=violin", "--no-connect", "-o", "solo.wav") as process:
        time.sleep(1)  # By now a score that started at once would be well ahead.
        with peer(tmp_path, audio, "--patch", "sordino") as heard:
            heard()
        stop(process)
    solo = read("solo.wav")
    start = np.argmax(scipy.signal.correlate(solo, violin, "valid"))
    assert level_db(violin) - level_db(violin - solo[start:][: len(violin)]) > 5
