"""What a live run survives from its MIDI ports."""

import contextlib

import numpy as np
import pytest
from helpers import needs_posix, wait_until
from live_trouble import BACK, STOPPED, Tone, connections, keyboard, kill, news, plays_on

from sordino import Chain, Gain, Graph, Live, Separate
from sordino.kernels.harmonic.notes import HELD
from sordino.rt.graphs.mapping import Mapping
from sordino.rt.io.midi.inbox import BURST_MESSAGES, FRAMES_PER_MESSAGE
from sordino.rt.plugins.midi_notes import MidiNotes

pytestmark = needs_posix


@pytest.mark.parametrize("name", ["keys", "rtmidi:keys"])
def test_midi_comes_back_and_held_notes_end(start_jackd, caplog, monkeypatch, name):
    rtmidi = pytest.importorskip("rtmidi")

    monkeypatch.setattr(rtmidi, "get_compiled_api", lambda: [rtmidi.API_UNIX_JACK])
    server, graph = start_jackd(), Graph()
    graph.output(graph.input, events=graph.add(MidiNotes([0]), graph.input))
    with contextlib.ExitStack() as stack:
        with keyboard() as tell:
            live = stack.enter_context(Live(graph, midi_in=name))
            voices = live.state_of(MidiNotes).interpreter.voices
            tell("play 2000:903c40")
            wait_until(lambda: voices.count == 1)
            kill(server)
        start_jackd()
        wait_until(lambda: voices.count == 0)
        with keyboard() as tell:
            wait_until(lambda: connections("keyboard:keys"))
            tell("play 2000:903e40")
            wait_until(lambda: voices.pitches[: voices.count].tolist() == [62])
    assert news(caplog)[:2] == [STOPPED, BACK]


def test_a_midi_flood_is_shed_counted_and_told_and_leaves_no_note_on(jackd, caplog):
    graph, blocks, block_messages = Graph(), 8, 2000
    notes, tone = graph.add(MidiNotes([0, 1]), graph.input), graph.add(Tone(), graph.input)
    stems = graph.add(Separate(["violin", "cello"]), tone, events=notes)
    graph.output([stems["violin"], stems["cello"], stems["residual"]])
    # Each block strikes keys and then releases them, so the releases are what a full block loses.
    block = [f"{status + i % 2:02x}{30 + i % 61:02x}40" for status in (0x90, 0x80) for i in range(block_messages // 2)]
    flood = " ".join(f"{256 * n + i // 8}:{message}" for n in range(blocks) for i, message in enumerate(block))
    with keyboard() as tell, Live(graph, midi_in="keys") as live:
        pool = live.state_of(Separate).separator.notes
        tell(f"play {flood}")
        plays_on(live)
        admitted = blocks * (BURST_MESSAGES + 256 // FRAMES_PER_MESSAGE)
        assert live.controller.engine.events.written == admitted + blocks
        assert live.statistics.lost_events == blocks * block_messages - admitted
        assert pool.serials.any()
        assert HELD not in pool.phases
        assert live.output_tap.latest(4800).std() == pytest.approx(0.5 / np.sqrt(2), rel=1e-3)
        tell("play 0:903c40")
        wait_until(lambda: pool.pitches[pool.phases == HELD].tolist() == [60])
        wait_until(lambda: news(caplog))
    assert "MIDI comes faster" in news(caplog)[0]
    assert news(caplog)[-1] == "13440 MIDI events came too fast, and were dropped"


def test_after_a_midi_flood_each_knob_and_bend_has_its_last_value(jackd):
    sweeps = [f"{kind}{i % 100:02x}" for i in range(400) for kind in ("b007", "b10a", "e000")]
    flood = " ".join(f"0:{message}" for message in [*sweeps, "b0077f", "b10a00", "e00070"])
    with keyboard() as tell, Live(Chain(Gain(), Gain()), midi_in="keys") as live:
        paths = [f"{name}.db" for name in live.controller.plan.instances if name.startswith("gain")]
        for cc, path in zip((7, 10), paths, strict=True):
            live.map(Mapping(cc, path, range=(-30, -3)))
        tell(f"play {flood}")
        wait_until(lambda: live.statistics.lost_events)
        plays_on(live)
        assert [live.get(path) for path in paths] == pytest.approx([-3, -30])
        log = live.controller.engine.events
        assert log.messages[: log.written][log.messages[: log.written] & 0xFF == 0xE0][-1] == 0x7000E0
