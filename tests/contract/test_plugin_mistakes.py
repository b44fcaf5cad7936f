"""What a plugin's author writes first either works, or gets one line with the cure."""

import numpy as np
import pytest
from helpers import RATE, in_blocks

from sordino import Chain, Plugin, Score, ScorePlayer, SordinoError, find_plugin
from sordino.rt.contract.events import EVENTS_LOST, FRAMES_MISSED, NOTE_BEND, NOTE_START
from sordino.rt.music.score import NOTE

FILE = """\
import random
import numpy as np
from sordino import *

TABLE = [1.0, 2.0]

def helper(sample):
    return sample

class Part(Struct):
    def __init__(self): pass

class First(Plugin):
    wave = choice("saw", ["sine", "saw", "square"])
    gain = number(2, 0, 10)
    mute = switch()
    phase: float
    {members}

    def process(self, block):
        x, out = block.input(0), block.output(0)
        {statement}
"""


@pytest.fixture
def first_sample(tmp_path):
    def run(members="", statement="", **settings):
        (path := tmp_path / "first.py").write_text(FILE.format(members=members, statement=statement))
        return Chain(find_plugin(path)(**settings)).render([1.0], RATE)[0]

    return run


class Forwarder(Plugin):
    """It does not declare that it sends."""

    audio_outputs = ()

    def process(self, block):
        while block.next_event():
            block.send_event(block.event.frame, block.event.status, block.event.data1, block.event.data2)


class Synth(Plugin):
    audio_inputs = ()
    key: int

    def process(self, block):
        done = 0
        while block.next_event():
            event = block.event
            block.output(0)[done : event.frame] = self.key
            done = event.frame
            if event.status & 0xE0 == 0x80:
                self.key = event.data1 if event.status & 0xF0 == 0x90 else 0
        block.output(0)[done:] = self.key


@pytest.mark.parametrize(
    "statement",
    [
        'out[0] = self.wave == "saw"',
        'wave = self.wave; out[0] = "sine" != wave',
        'out[0] = self.wave in ("square", "saw")',
        'match self.wave:\n            case "saw": out[0] = 1\n            case _: out[0] = 0',
    ],
)
def test_a_choice_is_compared_by_name(first_sample, statement):
    assert [first_sample(statement=statement, wave=wave) for wave in ("sine", "saw")] == [0, 1]


def test_a_ramp_without_init_reaches_its_target(first_sample):
    assert first_sample("ramp: Ramp", "self.ramp.aim(self.gain); out[0] = self.ramp.advance()") == 2


@pytest.mark.parametrize(
    ("statement", "cure"),
    [
        ("out[:] = self.gain * x", "for frame in range"),
        ("out[0] = np.sqrt(np.mean(x**2))", "for frame in range"),
        ("out[0] = helper(x[0])", "put @kernel above `def helper`"),
        ("out[0] = np.clip(x[0], -1, 1)", "min(max("),
        ("out[:] = np.clip(x, -1, 1)", "min(max("),
        ('out[0] = self.wave == "sew"', "its options are sine, saw, square"),
        ('out[0] = self.mute == "on"', "if self.mute:"),
        ("out[0] = self.mute is True", "if self.mute:"),
        ("self.level = 1", "like `level: float`"),
        ("out[0] = self.phse", "the nearest name is phase"),
        ("out[0] = self.sample_rate", "self.rate_hz"),
        ("out[0] = block.event.note", "it has frame, status, data1"),
        ("for event in block.events: pass", "block.next_event()"),
        ("block.output[0][0] = 1", "round brackets"),
        ("out[0] = random.random()", "keep a seed"),
        ("out[0] = TABLE[0]", "a tuple"),
        ("out[0] = x[self.gain]", "int(...)"),
        ("out[0] = x[0] ** self.channels", "float(n)"),
        ("out[0] = np.zeros(3)[0]", "arena.floats"),
        ("return out", "return nothing"),
    ],
)
def test_a_refused_line_comes_with_its_cure(first_sample, statement, cure):
    with pytest.raises(SordinoError) as refusal:
        first_sample(statement=statement)
    (line,) = str(refusal.value).splitlines()
    assert cure in line


@pytest.mark.parametrize(
    ("members", "cure"),
    [
        ("def __init__(self): self.phase = 0.5", "first value in init(self)"),
        ("def __init__(self): self.phase = 0.5; super().__init__()", "first value in init(self)"),
        ("past: Floats\n    def __init__(self): super().__init__(); self.past = np.ones(3)", "its size in layout"),
        ("past: Doubles", "self.past = arena.doubles(size)"),
        ("past: Floats\n    def layout(self, arena): self.past = arena.floats(99); self.past[:] = 1", "in init()"),
        ("past: Floats\n    def layout(self, arena): self.past = arena.floats(-9000)", "past a negative size"),
        ("def layout(self, arena): self.hop_frames = -3", "hop_frames a negative size"),
        ("def load(self, state): self.phase = 1", "set state's instead"),
        ("def init(self, rate): pass", "def init(self)"),
        ("latency_frames = 3", "in layout"),
        ("audio_inputs = ()", "has no audio_inputs"),
        ('audio_inputs = ("in")', '("in",)'),
        ('audio_inputs = ("in", "other")', "sordino.Graph"),
        ("loud = switch(True)", "starts off"),
        ("order = choice(2, [2, 4])", "names in quotes"),
        ("depth: float = 0.0", "number(default"),
        ("part: Part", "rename that to init"),
    ],
)
def test_a_mistake_in_the_class_comes_with_its_cure(first_sample, members, cure):
    with pytest.raises(SordinoError) as refusal:
        first_sample(members)
    (line,) = str(refusal.value).splitlines()
    assert cure in line


def test_an_instrument_plays_a_score_in_a_chain():
    score = Score(("violin",), np.array([(0.01, 0.02, 0, 69, 100, False)], NOTE))
    output = in_blocks(Chain(ScorePlayer(score), Synth()).open(RATE), np.ones(1500, np.float32), [7, 480, 1])
    assert output.tolist() == [0] * 480 + [69] * 480 + [0] * 540


def test_a_scores_parts_and_drums_arrive_as_midi_on_their_channels():
    notes = [(0, 0.01, 0, 60, 90, False), (0.001, 0.002, 9, 62, 80, False), (0.005, 0.1, 1, 36, 70, True)]
    stream = Chain(ScorePlayer(Score(tuple("abcdefghij"), np.array(notes, NOTE))), Forwarder()).open(RATE)
    stream.process(np.zeros(1000))
    expected = [(0, "903c5a"), (48, "9a3e50"), (96, "8a3e00"), (240, "992446"), (240, "892400"), (480, "803c00")]
    assert [(frame, message.hex()) for frame, message in stream.receive()] == expected


def test_a_plugin_hears_nothing_but_midi():
    stream = Chain(Forwarder()).open(RATE)
    for message in (NOTE_BEND, 60, 100), (NOTE_START, 62, 1), (FRAMES_MISSED, 0, 9), (0x91, 5, 0), (EVENTS_LOST,):
        stream.send(3, bytes(message))
    stream.process(np.zeros(10))
    expected = ["e00060", "e00040", "903e01", "810500", *(f"b{channel:x}7b00" for channel in range(16))]
    assert [(frame, message.hex()) for frame, message in stream.receive()] == [(3, each) for each in expected]
