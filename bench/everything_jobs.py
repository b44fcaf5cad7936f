"""What `bench.everything` times: its material, made from the demo's, and each verb beside its Python function."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pedalboard
import soundfile
import soxr

import sordino
from sordino.rt.demo import CLIP
from sordino.rt.demo.quartet import quartet
from sordino.rt.io.midi.writer import write_score

from .peers import Audio, rnnoise
from .separation_speed import QUARTET_S, loop_of, repeated
from .speed import RATE_HZ

WORD_S = 0.5
WORD_STARTS_S = {"one": 1.0, "two": 2.0}  # Any two stretches of the clip's speech will do.
BLOCK_FRAMES = 128
EFFECTS = "highpass | compressor | limiter"


class Material:
    """Speech, a quartet with its score, and clips of words, each this long in all: as arrays, and in `folder`."""

    def __init__(self, folder: Path, seconds: int, rate_hz: int, channels: int) -> None:
        self.folder, self.seconds, self.rate_hz, self.channels = folder, seconds, rate_hz, channels
        clip, clip_rate_hz = soundfile.read(CLIP, dtype="float32")
        clip = soxr.resample(clip, clip_rate_hz, rate_hz)
        self.speech = self._saved("speech.wav", clip, seconds)
        self.music: Audio = self._saved("music.wav", soxr.resample(_quartet(), RATE_HZ, rate_hz), seconds)
        self.score: sordino.Score = repeated(quartet(), QUARTET_S, seconds)
        write_score(self.score, folder / "music.mid")
        for word, start_s in WORD_STARTS_S.items():
            for take in range(seconds):
                self._saved(f"words/{word}/{take}.wav", clip[int(start_s * rate_hz) + take :], WORD_S)

    def _saved(self, name: str, loop: Audio, seconds: float) -> Audio:
        audio = np.tile(np.resize(loop, (int(seconds * self.rate_hz), 1)), self.channels)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(self.folder / name, audio, self.rate_hz, "PCM_16")
        return audio


Work = Callable[[Material], object]


class Job(NamedTuple):
    name: str
    work: list[str] | Work  # A verb's arguments, in which @ is the material's folder, or a call.
    streams: bool = False
    peer: Work | None = None


@functools.cache
def _quartet() -> Audio:
    return loop_of(quartet(), QUARTET_S)


def _rnnoise(m: Material) -> object:
    """It takes only mono at 48 kHz, so resampling is part of its cost."""
    return [rnnoise(soxr.resample(channel, m.rate_hz, RATE_HZ), RATE_HZ) for channel in m.speech.T]


def _gain(m: Material) -> object:
    return pedalboard.Gain(-3)(m.speech, m.rate_hz)


def _effects(m: Material) -> object:
    board = pedalboard.Pedalboard([pedalboard.HighpassFilter(80), pedalboard.Compressor(-24, 3), pedalboard.Limiter()])
    return board(m.speech, m.rate_hz)


def _in_blocks(m: Material, process: Callable[[Audio], object]) -> None:
    for start in range(0, len(m.speech) - BLOCK_FRAMES, BLOCK_FRAMES):
        process(m.speech[start : start + BLOCK_FRAMES])


def _gain_in_blocks(m: Material) -> None:
    _in_blocks(m, functools.partial(pedalboard.Gain(-3), sample_rate=m.rate_hz, reset=False))


def _verb(line: str, *, streams: bool = False, peer: Work | None = None) -> Job:
    words = [word.replace("EFFECTS", EFFECTS) for word in line.split()]
    name = f"run {words[1]}".replace(" |", ",") if words[0] == "run" else words[0]
    return Job(f"sordino {name}", words, streams, peer)


DENOISE, GAIN = sordino.Chain(sordino.Denoise()), sordino.Chain(sordino.Gain(db=-3))
CHAIN = sordino.Chain(sordino.Highpass(), sordino.Compressor(), sordino.Limiter())
ON_AUDIO = [
    _verb("denoise @/speech.wav -o @/out.wav", streams=True, peer=_rnnoise),
    _verb("run gain @/speech.wav -o @/out.wav", streams=True, peer=_gain),
    _verb("run EFFECTS @/speech.wav -o @/out.wav", streams=True, peer=_effects),
    _verb("noise @/speech.wav -o @/noise.npz", streams=True),
    _verb("separate @/music.wav --midi @/music.mid -o @/stems", streams=True),
    _verb("transcribe @/music.wav -o @/out.mid", streams=True),
    _verb("pitch @/music.wav -o @/out.csv", streams=True),
    _verb("learn-words @/words -o @/my.words"),
    _verb("recognize @/speech.wav --words @/my.words", streams=True),
    _verb("enroll @/speech.wav --words @/my.words -o @/my.voice"),
    _verb("evaluate --speech @/speech.wav --tracker spp --snr 5 --no-quality"),
    Job("render, denoise", lambda m: DENOISE.render(m.speech, m.rate_hz), peer=_rnnoise),
    Job("render, three effects", lambda m: CHAIN.render(m.speech, m.rate_hz), peer=_effects),
    Job(
        "Stream.process, gain", lambda m: _in_blocks(m, GAIN.open(m.rate_hz, m.channels).process), peer=_gain_in_blocks
    ),
    Job("render_file, gain", lambda m: sordino.render_file(GAIN, m.folder / "speech.wav", m.folder / "out.wav")),
    Job("track_noise", lambda m: sordino.track_noise(m.speech, m.rate_hz)),
    Job("read_score", lambda m: sordino.read_score(m.folder / "music.mid")),
    Job("separate", lambda m: sordino.separate(m.music, m.rate_hz, m.score)),
    Job("transcribe", lambda m: sordino.transcribe(m.music, m.rate_hz)),
    Job("track_pitches", lambda m: sordino.track_pitches(m.music, m.rate_hz)),
    Job("learn_words", lambda m: sordino.learn_words(m.folder / "words")),
    Job("recognize", lambda m: sordino.recognize(m.speech, m.rate_hz, words=sordino.load_words(m.folder / "my.words"))),
    Job("enroll", lambda m: sordino.enroll(m.speech, m.rate_hz, words=sordino.load_words(m.folder / "my.words"))),
    Job(
        "evaluate_trackers",
        lambda m: sordino.evaluate_trackers([m.folder / "speech.wav"], (), ["spp"], snrs_db=[5], quality=False),
    ),
]
WITHOUT_AUDIO = [
    _verb("plugins"),
    _verb("devices"),
    _verb("latency gain --backend simulated --seconds 0.1"),
    _verb("validate gain"),
    _verb("export gain -o @/gain.so"),
    _verb("demo -o @/demo"),
    Job("save_preset", lambda m: sordino.save_preset(CHAIN, m.folder / "chain.toml")),
    Job("load_preset", lambda m: sordino.load_preset(m.folder / "chain.toml")),
    Job("measure_latency", lambda m: sordino.measure_latency(GAIN, backend="simulated", seconds=0.1)),
    Job("export_ladspa", lambda m: sordino.export_ladspa(GAIN, m.folder / "gain.so")),
]
