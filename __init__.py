"""A real-time audio plugin host.

>>> chain = sordino.Chain(sordino.Denoise(), sordino.Gain(db=3))
>>> clean = chain.render(audio, rate_hz)
>>> stems = sordino.separate(audio, rate_hz, "quartet.mid")
"""

from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Arena, Doubles, Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.tracker import Tracker
from sordino.kernels.units import amplitude_of, hz_of, pole_of
from sordino.rt.catalog import find_plugin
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
from sordino.rt.mapping import Mapping
from sordino.rt.music.score import Score
from sordino.rt.music.separation import separate
from sordino.rt.noise.analysis import track_noise
from sordino.rt.noise.running import NoiseTracker
from sordino.rt.parameters import choice, number, switch
from sordino.rt.plugin import Block, Plugin
from sordino.rt.plugins import Compressor, Deesser, Denoise, Eq, Gain, Highpass, Limiter, Loudness
from sordino.rt.plugins.follower import Follower
from sordino.rt.plugins.midi_notes import MidiNotes
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.plugins.separate import Separate
from sordino.rt.presets.reader import load_preset
from sordino.rt.presets.writer import save_preset
from sordino.rt.spectral_plugin import SpectralPlugin
from sordino.rt.stream import Stream

__all__ = [
    "Arena",
    "Block",
    "Chain",
    "Compressor",
    "Deesser",
    "Denoise",
    "Doubles",
    "Eq",
    "Floats",
    "Follower",
    "Gain",
    "Graph",
    "Highpass",
    "Insert",
    "Ints",
    "LatencyReport",
    "Limiter",
    "Live",
    "Loudness",
    "Mapping",
    "Matrix",
    "MidiNotes",
    "NoiseTracker",
    "Parallel",
    "Plugin",
    "Ramp",
    "Score",
    "ScorePlayer",
    "Separate",
    "SordinoError",
    "SpectralPlugin",
    "Statistics",
    "Stream",
    "Struct",
    "Tracker",
    "UsageError",
    "amplitude_of",
    "choice",
    "copy",
    "evaluate_trackers",
    "export_ladspa",
    "f32",
    "find_plugin",
    "hz_of",
    "kernel",
    "load_preset",
    "measure_latency",
    "number",
    "pole_of",
    "read_score",
    "render_file",
    "save_preset",
    "separate",
    "switch",
    "track_noise",
]
