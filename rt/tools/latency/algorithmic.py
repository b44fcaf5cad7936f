"""Test signals, the plugins that play them, and a graph's own delay for sound and MIDI, which needs no device."""

from typing import Self

import numpy as np

from sordino.kernels.jit import Arena, Doubles, Floats
from sordino.rt.contract.midi import NOTE_ON, PORT_CHANNELS
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.engine.stream import Audio
from sordino.rt.graphs.graph import Graph

NOISE_PEAK = 0.05  # -26 dBFS: safe for ears and tweeters, and under a limiter's usual ceiling.
CHORD = [bytes([NOTE_ON + channel, 48 + 2 * channel, 100]) for channel in range(PORT_CHANNELS)]  # One for every part.

LEAST_PEAK_TO_RMS = 10  # Of a response. Noise alone reaches about 5.
DEEPEST_NOTCH = 1e-7  # Below the strongest bin: float32 holds no more, and the logarithm needs a floor.
AUDIBLE_CHANGE = NOISE_PEAK / 100
NOTE_AT_S, LONGEST_REACTION_S, NOTE_PHASES = 0.25, 0.25, 16


def noise(frames: int) -> Floats:
    """Return a fixed sequence of random signs: white, with the most power that its peak allows."""
    return np.random.default_rng(0).choice(np.array([-NOISE_PEAK, NOISE_PEAK], np.float32), frames)


class Player(Plugin):
    """Play mono `audio` from when `passes` is raised, that many times over."""

    audio_inputs = ()

    passes: float = number(0, 0, 1e9)

    length_frames: int
    played_frames: int
    first_frame: int  # On the engine's clock.
    samples: Floats

    def __init__(self, audio: Floats, **settings: float) -> None:
        super().__init__(**settings)
        self.audio, self.length_frames = audio, len(audio)

    def layout(self, arena: Arena) -> None:
        self.samples = arena.floats(self.length_frames)

    def load(self, state: Self) -> None:
        state.samples[:] = self.audio

    def process(self, block: Block) -> None:
        if self.played_frames == 0:
            self.first_frame = block.start_frame
        output = block.output(0)
        count = min(block.frames, int(self.passes) * self.length_frames - self.played_frames)
        for frame in range(block.frames):
            output[frame] = self.samples[(self.played_frames + frame) % self.length_frames] if frame < count else 0
        self.played_frames += count


class Click(Plugin):
    """Sound one sample for each note on the first MIDI channel, as high as its velocity is of 128."""

    audio_inputs = ()

    def process(self, block: Block) -> None:
        output = block.output(0)
        for frame in range(block.frames):
            output[frame] = 0
        while block.next_event():
            if block.event.status == NOTE_ON:
                output[block.event.frame] = block.event.data2 / 128


def measure_delay(graph: Graph, rate_hz: int) -> tuple[int, int | None]:
    """Return the declared delay in frames, and the measured one: None if the input does not come out.

    A noise with a flat spectrum is played twice, so that the second pass is in a steady state. Of several outputs,
    the one that is furthest from the declared delay counts.
    """
    declared_frames = graph.open(rate_hz).latency_frames
    period_frames = 1 << (2 * declared_frames + rate_hz).bit_length()
    spectrum = np.exp(1j * np.angle(np.fft.rfft(noise(period_frames))))
    probe = np.fft.irfft(spectrum) * NOISE_PEAK * np.sqrt(period_frames)
    outputs = _process(graph, rate_hz, np.tile(probe, 2).astype(np.float32), chord_frame=0)[period_frames:]
    delays = [_delay_of(np.fft.rfft(output.astype(np.float64)) / spectrum) for output in outputs.T if output.any()]
    found = [frames for frames in delays if frames is not None]
    return declared_frames, max(found, key=lambda frames: abs(frames - declared_frames), default=None)


def measure_reactions(graph: Graph, rate_hz: int) -> list[int]:
    """Return the frames from notes to their first audible effect, wherever in a hop they fall. Empty if none has."""
    first_frame = round(NOTE_AT_S * rate_hz)
    stream = graph.open(rate_hz)
    hop_frames = max((state.hop_frames for state in stream.states_of(Plugin).values()), default=0)
    probe = noise(first_frame + hop_frames + stream.latency_frames + round(LONGEST_REACTION_S * rate_hz))
    unplayed, reactions = _process(graph, rate_hz, probe, chord_frame=None), []
    for frame in np.unique(np.linspace(first_frame, first_frame + max(hop_frames - 1, 0), NOTE_PHASES, dtype=int)):
        change = np.abs(_process(graph, rate_hz, probe, chord_frame=int(frame)) - unplayed).max(axis=1)
        if not change.any():  # It ignores MIDI, so the other places would only cost time.
            break
        reactions += [int(changed - frame) for changed in np.flatnonzero(change > AUDIBLE_CHANGE)[:1]]
    return reactions


def peak_of(response: Doubles) -> int | None:
    """Return where an impulse response peaks, if that stands clear of the rest."""
    peak = int(np.argmax(np.abs(response)))
    return peak if abs(response[peak]) > LEAST_PEAK_TO_RMS * np.sqrt(np.mean(response**2)) else None


def _process(graph: Graph, rate_hz: int, audio: Floats, *, chord_frame: int | None) -> Audio:
    stream = graph.open(rate_hz)
    if chord_frame is not None:
        for message in CHORD:
            stream.send(chord_frame, message)
    return np.asarray(stream.process(audio[:, None]))


def _delay_of(transfer: np.ndarray) -> int | None:
    """Return the pure delay in a frequency response.

    A spectral mask has no phase, so its impulse response peaks at the delay. A recursive filter's may peak later,
    until its minimum phase is taken out. Whichever reading gives the higher peak is the one that fits.
    """
    magnitudes = np.abs(transfer)
    cepstrum = np.fft.irfft(np.log(np.maximum(magnitudes, DEEPEST_NOTCH * magnitudes.max())))
    cepstrum[len(cepstrum) // 2 :] = 0
    minimum_phase = 2 * np.fft.rfft(cepstrum).imag
    responses = np.fft.irfft(transfer), np.fft.irfft(transfer * np.exp(-1j * minimum_phase))
    return peak_of(max(responses, key=lambda response: np.abs(response).max()))
