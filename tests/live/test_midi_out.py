"""A graph's MIDI on its way out, on a real JACK server."""

import contextlib
import subprocess
import sys
import threading
import time

import mido
import numpy as np
import pytest
from helpers import RATE, SUPPORT, wait_until
from rich.text import Text

from sordino import Block, Chain, Limiter, Live, Plugin, SordinoError, read_score
from sordino.rt.io.midi.outbox import NoteRun
from sordino.rt.ui.terminal.keyboard_panel import KeyboardPanel

PERIOD, AGE_S = 4801, 0.03


class Striker(Plugin):
    """Strikes middle C ten times a second and never lets go, and marks the audio there."""

    sends_events = True

    def process(self, block: Block) -> None:
        for frame in range(block.frames):
            is_due = (block.start_frame + frame + 1) % PERIOD == 0
            block.output(0)[frame] = 0.5 * is_due
            if is_due:
                block.send_event(frame, 0x90, 60, 100, 300)


STRIKER = Striker()


@pytest.fixture
def heard(jackd):
    """Yield what the client `synth` gets, as (frame, bytes), with no bytes for a mark in the audio."""
    events = []

    def gather():
        for line in synth.stdout:
            frame, _, data = line.partition(" ")
            events.append((int(frame), bytes.fromhex(data)))

    command = [sys.executable, SUPPORT / "synth_peer.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as synth:
        assert synth.stdout.readline() == "ready\n"
        gathering = threading.Thread(target=gather)
        gathering.start()
        yield events
        synth.stdin.close()
        gathering.join()


def statuses(events):
    return [data[0] for _, data in events if data]


def test_a_note_does_not_wait_for_the_audio(heard):
    with Live(Chain(STRIKER, Limiter()), output="synth", midi_out="synth:keys") as live:
        wait_until(lambda: len(heard) >= 8)
        assert live.latency_frames > 0
        assert KeyboardPanel(live).details() == ["notes C4"]
        assert max(Text.from_ansi(str(row)).cell_len for row in KeyboardPanel(live).rows(60, 10)) == 60
    strikes = {frame for frame, data in heard if data == b"\x90\x3c\x64"}
    marks = [frame for frame, data in heard if not data]
    assert {frame - live.latency_frames for frame in marks[1:]} <= strikes
    assert statuses(heard)[-1] == 0x80


@pytest.mark.parametrize("port", ["synth", "rtmidi:synth"])
def test_no_note_is_left_sounding(heard, port):
    def wait_for(status):
        wait_until(lambda: statuses(heard)[-1:] == [status])

    with Live(Chain(STRIKER), midi_out=port) as live:
        wait_for(0x90)
        live.bypass = True
        wait_for(0x80)
        time.sleep(0.15)
        assert statuses(heard)[-1] == 0x80
        live.bypass = False
        wait_for(0x90)
        live.replace(Chain())
        wait_for(0x80)
        live.replace(Chain(STRIKER))
        wait_for(0x90)
    wait_for(0x80)


def test_a_live_file_has_true_times_and_outlives_the_server(jackd, tmp_path):
    with (
        contextlib.suppress(KeyboardInterrupt),
        Live(Chain(Limiter(), STRIKER), record_midi=tmp_path / "a.mid") as live,
    ):
        wait_until(lambda: live.statistics.seconds > 0.35)
        jackd.terminate()
        wait_until(lambda: live.is_waiting)
        raise KeyboardInterrupt
    starts_s = read_score(tmp_path / "a.mid").notes["start_s"][:3]
    np.testing.assert_allclose(starts_s, (PERIOD * np.arange(1, 4) - live.latency_frames) / RATE - AGE_S, atol=1e-4)
    kinds = [message.type for message in mido.MidiFile(tmp_path / "a.mid") if not message.is_meta]
    assert kinds == ["note_on", "note_off"] * (len(kinds) // 2)
    from_file = NoteRun(Chain(Limiter(), STRIKER), RATE, 1).score([np.zeros((RATE, 1), np.float32)])
    np.testing.assert_allclose(from_file.notes["start_s"][:3], starts_s, atol=1e-4)


def test_a_live_file_is_whole_at_any_moment_and_replaces_nothing(jackd, tmp_path):
    (path := tmp_path / "a.mid").write_text("earlier")
    with Live(Chain(STRIKER), record_midi=path):
        wait_until(lambda: path.stat().st_size > 70)
        snapshots = []
        wait_until(lambda: snapshots.append(path.read_bytes()) or snapshots[-2:-1] == snapshots[-1:])
        (killed := tmp_path / "killed.mid").write_bytes(snapshots[-1])
    notes, whole = read_score(killed).notes, read_score(path).notes
    assert len(notes) > 2
    np.testing.assert_allclose(notes["start_s"], whole["start_s"][: len(notes)], atol=0.001)
    assert (tmp_path / "a.earlier.mid").read_text() == "earlier"


def test_an_unknown_port_is_refused_and_leaves_no_file(jackd, tmp_path):
    with pytest.raises(SordinoError, match="no MIDI port matches"):
        Live(Chain(), midi_out="nobody", record_midi=tmp_path / "a.mid").__enter__()
    assert not list(tmp_path.iterdir())
