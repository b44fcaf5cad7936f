"""What transcribing costs: `python -m bench.transcription RECORDING MIDI [--minutes 60] [--method NAME]`.

The first 20 s of the recording are played into sordino on a JACK server of our own, and a second client times each
note-on against the strike of the same key in the MIDI. Then the recording is repeated to the given length, and
transcribed by the command, live and offline, and given to `pitch --offline`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import jack
import numpy as np
import soundfile

from sordino import Chain, Live, Score, Transcribe, read_score
from sordino.kernels.jit import Floats
from sordino.rt.tools.latency.jack_server import dummy_jack_server

from .speed import run

PLAYED_S, BLOCK_FRAMES = 20, 128
SUFFIXES = {"transcribe": ".mid", "pitch": ".csv"}
EARLIEST_S, LATEST_S = -0.02, 0.2  # A note-on outside these is not that key's answer.


def sent_notes(audio: Floats, rate_hz: int, method: str) -> list[tuple[float, int]]:
    """Return each note-on's key, and its time in the recording by the server's clock."""
    pianist, synth = (jack.Client(name, no_start_server=True) for name in ("pianist", "synth"))
    sound, keys = pianist.outports.register("out"), synth.midi_inports.register("in")
    sent: list[tuple[float, int]] = []
    start_frame = None

    def play(frames: int) -> None:
        position = len(audio) if start_frame is None else pianist.last_frame_time - start_frame
        block = audio[position : position + frames] if position >= 0 else audio[:0]
        sound.get_array()[:] = np.pad(block, (0, frames - len(block)))

    def listen(frames: int) -> None:
        for frame, data in keys.incoming_midi_events():
            status, key, _ = bytes(data)
            if status == 0x90 and start_frame is not None:
                sent.append(((synth.last_frame_time + frame - start_frame) / rate_hz, key))

    pianist.set_process_callback(play)
    synth.set_process_callback(listen)
    with pianist, synth, Live(Chain(Transcribe(method=method)), input="pianist", midi_out="synth") as live:
        start_frame = pianist.frame_time + rate_hz // 2
        time.sleep(len(audio) / rate_hz + 1)
        print(f"on JACK, in blocks of {BLOCK_FRAMES}: load {live.statistics.load:.2%}, {live.statistics.xruns} xruns")
    return sent


def report_delays(sent: list[tuple[float, int]], played: Score) -> None:
    delays_ms = []
    for time_s, key in sent:
        delays_s = time_s - played.notes["start_s"][played.notes["pitch"] == key]
        delays_ms += list(1000 * delays_s[(delays_s > EARLIEST_S) & (delays_s < LATEST_S)][-1:])
    median_ms, late_ms = np.percentile(delays_ms, (50, 95))
    print(f"key to note-on: median {median_ms:.0f} ms, 95% within {late_ms:.0f} ms ({len(delays_ms)} of {len(sent)})")


def cost_of(verb: str, path: Path, *options: str) -> tuple[float, float]:
    """Return the command's share of real time in processor time, start-up included, and its peak memory in MB."""
    _, cpu_s, peak_mb = run(verb, path, "-o", path.with_suffix(SUFFIXES[verb]), *options)
    return cpu_s / soundfile.info(path).duration, peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("midi", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--method", default="network")
    options = parser.parse_args()
    channels, rate_hz = soundfile.read(options.recording, dtype="float32", always_2d=True)
    audio = channels.mean(axis=1)
    with dummy_jack_server(rate_hz, BLOCK_FRAMES):
        report_delays(sent_notes(audio[: PLAYED_S * rate_hz], rate_hz, options.method), read_score(options.midi))
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short.wav"), Path(folder, "long.wav")
        soundfile.write(short, audio, rate_hz)
        with soundfile.SoundFile(long, "w", rate_hz, 1) as file:
            while (missing := round(60 * options.minutes * rate_hz) - file.frames) > 0:
                file.write(audio[:missing])
        method = "--method", options.method
        for verb, *flags in (("transcribe", *method), ("transcribe", *method, "--offline"), ("pitch", "--offline")):
            cost_of(verb, short, *flags)  # Compiles, if need be.
            share, peak_mb = cost_of(verb, long, *flags)
            print(verb, *flags, f"for {options.minutes:g} minutes: {share:.2%} of a core, at most {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
