"""Multi-pitch estimation by maximum likelihood, hop by hop. docs/duan-zhang.md says where we depart from the papers.

Duan and Zhang (2007) model the spectral peaks. Duan, Pardo and Zhang (2010) add the regions without peaks, another
rule for the number of notes, and refinement over time.
"""

from sordino.kernels.jit import Arena, Floats, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.duan_zhang.refinement import Refinement
from sordino.kernels.pitch.duan_zhang.search import MOST_NOTES, Search
from sordino.kernels.pitch.features import HOP_S, HOP_SAMPLES, hop_frames_at
from sordino.kernels.pitch.hop_resampler import HopResampler
from sordino.kernels.pitch.peaks import WINDOW_SAMPLES, Peaks

LIVE_AHEAD_HOPS = 3  # With half the window, 70 ms.
OFFLINE_AHEAD_HOPS = 9  # The paper's radius.
BAND_SHARE = 0.45  # Of the lower rate: what the resampler leaves whole.
LEAST_PROMINENCE_DB = 11.0  # A frame whose peaks stand out less is noise.
SILENT_POWER = 1e-11  # -110 dBFS.
FAINT_SHARE = 1e-3  # Of the loudest recent frame: a frame with less power is a pause.
LOUDEST_DECAY = 10 ** (-3 * HOP_S / 10)  # 3 dB a second.
LOUDEST_RISE = 10 ** (100 * HOP_S / 10)  # At most, or a click would turn the music after it into a pause.


class DuanZhang(Struct):
    """Set the three options before `layout`. `rt.music.peak_model.load_tables` comes between that and `init`."""

    is_2007: bool  # Peaks alone, counted by the BIC, with no refinement.
    ahead_hops: int  # How far the refinement looks ahead: 0 or more.
    most_pitches: int  # 0 for no limit.
    is_solo: bool  # Never: this method keeps to its own rule for the number of notes.
    hop_frames: int
    lag_hops: int  # The answer describes the sound this long before the end of the latest hop.
    pitches: Floats  # Rising MIDI numbers.
    resampler: HopResampler
    peaks: Peaks
    search: Search
    refinement: Refinement
    frame: Floats
    loudest_power: float

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.hop_frames = hop_frames_at(rate_hz)
        inner_rate_hz = rate_hz * HOP_SAMPLES / self.hop_frames
        ahead_hops = 0 if self.is_2007 else self.ahead_hops
        self.lag_hops = WINDOW_SAMPLES // (2 * HOP_SAMPLES) + ahead_hops
        self.resampler.layout(arena, self.hop_frames, HOP_SAMPLES)
        self.peaks.layout(arena, inner_rate_hz, BAND_SHARE * min(rate_hz, inner_rate_hz))
        self.search.layout(arena)
        self.refinement.layout(arena, 0 if self.is_2007 else OFFLINE_AHEAD_HOPS, ahead_hops)
        self.pitches, self.frame = arena.floats(MOST_NOTES), arena.floats(WINDOW_SAMPLES)

    def init(self) -> None:
        self.resampler.init()
        self.peaks.init()

    def hear(self, samples: Floats) -> int:
        """Take `hop_frames` samples of one channel, and return how many of `pitches` sound. [audio-thread]"""
        frame, peaks = self.frame, self.peaks
        copy(frame[HOP_SAMPLES:], frame)
        self.resampler.resample(samples, frame[WINDOW_SAMPLES - HOP_SAMPLES :])
        peaks.find(frame)
        risen_power = min(peaks.power, self.loudest_power * LOUDEST_RISE)
        self.loudest_power = max(risen_power, self.loudest_power * LOUDEST_DECAY, SILENT_POWER)
        is_audible = peaks.power > max(SILENT_POWER, FAINT_SHARE * self.loudest_power)
        is_tonal = peaks.prominence_db > LEAST_PROMINENCE_DB
        count = self.search.estimate(peaks, self.is_2007) if is_audible and is_tonal else 0
        return self.refinement.refine(self.search.pitches[: min(count, self.most_pitches or count)], self.pitches)
