"""Note events from a port's messages and from a score."""

import pickle

import numpy as np
import pytest
import scipy.signal
from helpers import RATE, in_blocks, noise
from hypothesis import given
from hypothesis import strategies as st
from midi_files import logged, score_of

from sordino import Graph, UsageError
from sordino.rt.contract.events import DRUM_HIT, FRAMES_MISSED, LOG_EVENTS, TRANSPORT_ROLLS, TRANSPORT_STOPS
from sordino.rt.contract.events import NOTE_BEND as BEND
from sordino.rt.contract.events import NOTE_END as END
from sordino.rt.contract.events import NOTE_START as START
from sordino.rt.io.midi.inbox import MARGIN_NS, load_inbox, new_inbox
from sordino.rt.music.score import NOTE, Score
from sordino.rt.plugins.midi_notes import MidiNotes
from sordino.rt.plugins.score_player import ScorePlayer

STEP = RATE // 10


def opened(plugin, channels=1):
    graph = Graph()
    graph.output(graph.input, events=graph.add(plugin, graph.input))
    return graph.open(RATE, channels)


def sent(stream):
    return logged(stream.controller.plan.event_output.events)


def put(stream, frame, status, data1=0, data2=0):
    """Write to the engine's log as a back end does."""
    log = stream.controller.engine.events
    log.frames[log.written % LOG_EVENTS] = frame
    log.messages[log.written % LOG_EVENTS] = status | data1 << 8 | data2 << 16
    log.written += 1


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ("903c40 903c00", [(0, START, 64), (1, END, 0)]),
        ("b04040 903c40 803c00 b0403f", [(1, START, 64), (3, END, 0)]),
        ("b0407f 903c40 803c00 903c20 b04000 803c00", [(1, START, 64), (3, END, 0), (3, START, 32), (5, END, 0)]),
        ("903c40 903c20 803c00", [(0, START, 64), (1, END, 0), (1, START, 32), (2, END, 0)]),
        ("903c40 b0427f 803c00 b04200", [(0, START, 64), (3, END, 0)]),
        ("b0427f 903c40 803c00", [(1, START, 64), (2, END, 0)]),
        ("903c40 b07b00", [(0, START, 64), (1, END, 0)]),
        ("903c40 b07e00", [(0, START, 64), (1, END, 0)]),
        ("903c40 b0407f b07b00 b04000", [(0, START, 64), (3, END, 0)]),
        ("903c40 b0407f b07800", [(0, START, 64), (2, END, 0)]),
        ("903c40 b0407f 803c00 b07900", [(0, START, 64), (3, END, 0)]),
        ("903c40 ff", [(0, START, 64), (1, END, 0)]),
        ("e00000 903c40 e00060 b07900", [(1, START, 64), (1, BEND, -200), (2, BEND, 100), (3, BEND, 0)]),
        ("b06500 b06400 b0060c b02632 b07900 b00601 903c40 e00000", [(6, START, 64), (7, BEND, -1250)]),
        ("b06500 b06400 b06301 b0060c 903c40 e00000", [(4, START, 64), (5, BEND, -200)]),
        ("903c40 913c40 e10000 b17b00 f8 c005", [(0, START, 64)]),
    ],
)
def test_what_messages_mean(messages, expected):
    stream = opened(MidiNotes([4, 0]))
    for step, message in enumerate(messages.split()):
        stream.send(step * STEP, bytes.fromhex(message))
    stream.process(np.zeros(RATE))
    assert sent(stream) == [(step * STEP, status, 1, 60, value) for step, status, value in expected]


def test_a_release_just_after_a_second_strike_belongs_to_the_first():
    stream = opened(MidiNotes([0]))
    for frame, message in [(0, "903c40"), (STEP, "903c40"), (STEP + 9, "803c00"), (2 * STEP, "803c00")]:
        stream.send(frame, bytes.fromhex(message))
    stream.process(np.zeros(RATE))
    assert [event[:2] for event in sent(stream)] == [(0, START), (STEP, END), (STEP, START), (2 * STEP, END)]


def test_channel_10_is_drums():
    stream = opened(pickle.loads(pickle.dumps(MidiNotes([0, 9]))))
    stream.send(7, bytes.fromhex("992450"))
    stream.send(9, bytes.fromhex("892400"))
    stream.process(np.zeros(10))
    assert sent(stream) == [(7, DRUM_HIT, 1, 36, 80)]


def test_lost_events_are_counted_and_leave_no_note_stuck():
    stream = opened(MidiNotes([0]))
    put(stream, 0, 0x90, 60, 64)
    stream.process(np.zeros(10))
    put(stream, 10, 0x80, 60)
    for _ in range(LOG_EVENTS):
        put(stream, 10, 0xD0)
    stream.process(np.zeros(10))
    assert sent(stream) == [(0, START, 0, 60, 64), (10, END, 0, 60, 0)]
    assert stream.statistics.lost_events == 1


@pytest.mark.parametrize("channels", [[], [16], [-1], [1, 1]])
def test_bad_channels_are_refused(channels):
    with pytest.raises(UsageError, match="channel"):
        MidiNotes(channels)


SCORE = score_of(
    (0.01, 0.03, 0, 60), (0.02, 0.02, 1, 40), (0.02, 0.1, 0, 60), (0.05, 0.15, 1, 36, True), bends=[(0.02, 0, 60, -30)]
)
PLAYED = [
    (480, START, 0, 60, 100),
    (960, END, 0, 60, 0),
    (960, START, 1, 40, 100),
    (960, END, 1, 40, 0),
    (960, START, 0, 60, 100),
    (960, BEND, 0, 60, -30),
    (2400, DRUM_HIT, 1, 36, 100),
    (4800, END, 0, 60, 0),
]


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=8))
def test_a_score_is_sent_at_its_frames_whatever_the_blocks(sizes):
    stream = opened(ScorePlayer(SCORE))
    in_blocks(stream, np.zeros(6000, np.float32), sizes)
    assert sent(stream) == PLAYED
    assert stream.state_of(ScorePlayer).position_s == 0.125


def test_a_key_starts_the_score():
    stream = opened(pickle.loads(pickle.dumps(ScorePlayer(SCORE, start="key"))))
    stream.process(noise(1000))
    assert not stream.state_of(ScorePlayer).is_playing
    stream.set("scoreplayer.go", 1)
    stream.process(noise(6000))
    assert sent(stream) == [(frame + 1000, *rest) for frame, *rest in PLAYED]


def test_the_transport_ends_and_picks_up_held_notes():
    stream = opened(ScorePlayer(SCORE, start="transport"))
    changes = [(10, TRANSPORT_ROLLS, 1000), (20, TRANSPORT_ROLLS, 1010), (30, TRANSPORT_ROLLS, 470)]
    for frame, status, position in [*changes, (50, TRANSPORT_STOPS, 490), (60, TRANSPORT_ROLLS, 4800)]:
        put(stream, frame, status, 0, position)
    stream.process(np.zeros(6000))
    assert [event[:2] for event in sent(stream)] == [(10, START), (10, BEND), (30, END), (40, START), (50, END)]


def room(kind, frames):
    if kind == "hum":
        phases = 2 * np.pi * 50 * np.arange(frames) / RATE
        return np.sin(phases) + 0.3 * np.sin(3 * phases) + 0.1 * np.sin(5 * phases) + noise(frames, level=0.02)
    cutoff_hz = {"hiss": 20_000, "fan": 500, "rumble": 80}[kind]
    audio = scipy.signal.lfilter(*scipy.signal.butter(2, cutoff_hz, fs=RATE), noise(frames + RATE))[RATE:]
    return audio / audio.std()


def bowed(frames, attack_s=0.02):
    times_s = np.arange(frames) / RATE
    return np.minimum(times_s / attack_s, 1) * sum(np.sin(2 * np.pi * 263 * h * times_s) / h for h in range(1, 6))


def heard_start_s(audio, sizes=(256,), note=(3, 4, 0, 60)):
    """Return where a player that waits for the sound has put the first note, or None."""
    stream = opened(ScorePlayer(score_of(note), start="sound"))
    in_blocks(stream, audio.astype(np.float32), sizes)
    player = stream.state_of(ScorePlayer)
    return len(audio) / RATE - (player.position_s - 3) if player.is_playing else None


@pytest.mark.parametrize("level", [1e-4, 0.03])
@pytest.mark.parametrize("kind", ["hiss", "fan", "rumble", "hum"])
def test_the_first_sound_starts_the_score_but_a_room_a_click_or_a_breath_does_not(kind, level):
    audio = np.pad(room(kind, 10 * RATE), (RATE // 2, 0))  # Ports are silent until they are patched.
    audio[RATE : RATE + 100] += 30
    audio[3 * RATE : 4 * RATE - STEP] += noise(RATE - STEP, level=10)
    assert heard_start_s(level * audio) is None
    audio[-RATE:] += 10 * bowed(RATE)
    assert heard_start_s(level * audio) == pytest.approx(9.5, abs=0.012)
    assert heard_start_s(level * audio, [1, 1000, 37]) == heard_start_s(level * audio)


@pytest.mark.parametrize("attack_s", [0.001, 0.3])
@pytest.mark.parametrize("silence_s", [0, 0.3])
def test_music_with_no_room_before_it_starts_the_score(silence_s, attack_s):
    audio = np.pad(0.01 * bowed(RATE, attack_s), (round(silence_s * RATE), 0))
    assert heard_start_s(audio) == pytest.approx(silence_s, abs=0.035)


def test_a_score_catches_up_after_a_dropout_and_can_be_started_by_hand():
    graph = Graph()
    player = graph.add(
        ScorePlayer(Score(("a",), np.array([(1, 2, 0, 60, 80, False)], NOTE)), start="sound"), graph.input
    )
    graph.output(graph.input, events=player)
    stream = graph.open(8000)
    stream.set("scoreplayer.go", 1)
    stream.process(np.zeros(1000))
    stream.send(0, bytes([FRAMES_MISSED, 0, 200]))
    stream.process(np.zeros(8000))
    assert [frame for frame, _ in stream.receive()] == [7800]


def test_other_notes_do_not_start_the_score_unless_it_opens_with_drums():
    audio = noise(3 * RATE, level=0.001)
    audio[RATE:] += 0.1 * bowed(2 * RATE)
    assert heard_start_s(audio, note=(3, 4, 0, 66)) is None
    assert heard_start_s(audio, note=(3, 3.1, 0, 36, True)) == pytest.approx(1, abs=0.005)


def test_posted_messages_keep_their_spacing_through_late_callbacks_and_a_stall():
    stream, inbox, rng = opened(MidiNotes([0])), new_inbox(), np.random.default_rng(0)
    engine, functions = stream.controller.engine, load_inbox().functions
    block, block_ns, stall_ns, expected = 480, 10_000_000, 0, []
    for count in range(1, 200):
        stall_ns += 10**9 * (count == 100)
        start_ns = 10**12 + count * block_ns + stall_ns
        is_on_time = count % 10 == 0 or count == 1
        functions["begin_block"](inbox.address, engine.address, block, start_ns + (0 if is_on_time else 8_000_000))
        functions["deliver"](inbox.address, engine.address, block)
        if count < 195 and count not in (98, 99):
            frame = int(rng.integers(block))
            functions["post"](inbox.address, start_ns + round((frame + 0.5) * 1e9 / RATE), 0x90, 60, 0)
            expected.append(engine.counters.frames + frame + block + MARGIN_NS * RATE // 10**9)
        stream.process(np.zeros(block))
    assert [event[0] for event in logged(engine.events)] == expected
