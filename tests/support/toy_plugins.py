"""Small plugins that use each part of the contract."""

from sordino.kernels.jit import f32
from sordino.kernels.jit.primitives import copy
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Plugin

NOTE_ON = 0x90


class Clicker(Plugin):
    """Adds each event's second data byte at its frame, and sends the event on an octave higher."""

    sends_events = True

    hop: float = number(0, 0, 10_000, live=False)

    def layout(self, arena):
        self.hop_frames = int(self.hop)

    def process(self, block):
        copy(block.input(0), block.output(0))
        while block.next_event():
            event = block.event
            block.output(0)[event.frame] += event.data2
            block.send_event(event.frame, event.status, event.data1 + 12, event.data2)


class Splitter(Plugin):
    """Sends the positive samples one way and the negative ones another."""

    audio_outputs = ("positive", "negative")

    def process(self, block):
        for frame in range(block.frames):
            block.output(0, 0)[frame] = max(block.input(0)[frame], f32(0))
            block.output(0, 1)[frame] = min(block.input(0)[frame], f32(0))


class JobCounter(Plugin):
    """Puts out how many jobs have been applied. Each takes `spins` turns of a loop."""

    spins: float = number(0, 0, 1e12, live=False)
    delay: float = number(256, 0, 1e6, live=False)

    applied: int
    result: int
    churn: float

    def layout(self, arena):
        self.hop_frames = 64

    def process(self, block):
        block.output(0)[:] = self.applied
        block.request_job(int(self.delay))

    def work(self):
        for _ in range(int(self.spins)):
            self.churn = 1 / (1 + self.churn)
        self.result += 1

    def apply_work(self):
        self.applied = self.result
