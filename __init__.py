"""A real-time audio plugin host.

>>> chain = sordino.Chain(sordino.Denoise(), sordino.Gain(db=3))
>>> clean = chain.render(audio, rate_hz)
>>> stems = sordino.separate(audio, rate_hz, "quartet.mid")
"""

from sordino.kernels.noise.tracker import Tracker
from sordino.rt.control import Statistics
from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.evaluation.run import evaluate_trackers
from sordino.rt.export.library import export_ladspa
from sordino.rt.files import render_file
from sordino.rt.graph import Chain, Graph, Insert, Parallel
from sordino.rt.io.midi.reader import read_score
from sordino.rt.latency.measure import measure_latency
from sordino.rt.latency.report import LatencyReport
from sordino.rt.live.run import Live
from sordino.rt.music.score import Score
from sordino.rt.music.separation import separate
from sordino.rt.noise.analysis import track_noise
from sordino.rt.noise.running import NoiseTracker
from sordino.rt.plugins import Compressor, Deesser, Denoise, Eq, Gain, Highpass, Limiter, Loudness
from sordino.rt.plugins.follower import Follower
from sordino.rt.plugins.midi_notes import MidiNotes
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.plugins.separate import Separate
from sordino.rt.stream import Stream

__all__ = [
    "Chain",
    "Compressor",
    "Deesser",
    "Denoise",
    "Eq",
    "Follower",
    "Gain",
    "Graph",
    "Highpass",
    "Insert",
    "LatencyReport",
    "Limiter",
    "Live",
    "Loudness",
    "MidiNotes",
    "NoiseTracker",
    "Parallel",
    "Score",
    "ScorePlayer",
    "Separate",
    "SordinoError",
    "Statistics",
    "Stream",
    "Tracker",
    "UsageError",
    "evaluate_trackers",
    "export_ladspa",
    "measure_latency",
    "read_score",
    "render_file",
    "separate",
    "track_noise",
]
