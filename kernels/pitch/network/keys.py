"""The note network and its key tracker, as one listener."""

from sordino.kernels.jit import Arena, Floats, Ints, Struct
from sordino.kernels.pitch.decoders import KeyTracker
from sordino.kernels.pitch.network.network import NoteNetwork
from sordino.kernels.pitch.network.talk import TalkSensor
from sordino.kernels.pitch.network.wiring import HELD


class NetworkKeys(Struct):
    """The four arrays are the tracker's."""

    network: NoteNetwork
    talk: TalkSensor
    tracker: KeyTracker
    hop_frames: int
    released: Ints
    velocities: Ints
    ages_hops: Floats
    heard_ages_hops: Floats

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.network.layout(arena, rate_hz)
        tracker = self.tracker
        tracker.layout(arena)
        self.hop_frames = self.network.features.hop_frames
        self.released, self.velocities, self.ages_hops = tracker.released, tracker.velocities, tracker.ages_hops
        self.heard_ages_hops = tracker.heard_ages_hops

    def init(self) -> None:
        self.network.init()
        self.talk.init()

    def hear(self, samples: Floats) -> None:
        """Take one hop of one channel. [audio-thread]"""
        live = self.network.hear(samples)
        self.tracker.step(live, self.talk.hears_talk(self.network.features, live[HELD]))
