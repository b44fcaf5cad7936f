"""What the tests of audio files share."""

import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from sordino.rt.base.remarks import held_remarks
from sordino.rt.io.audiofile.formats import AudioFormat
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.io.audiofile.writer import open_writer

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")


def sweep(frames=50_001, channels=2):
    """Return a chirp, so that any shift in time shows, at another level in each channel."""
    time = np.arange(frames)[:, None]
    return (np.sin(0.02 * time + 1e-6 * time**2) * 0.5 / np.arange(1, channels + 1)).astype(np.float32)


def snr_db(expected, actual):
    return 10 * np.log10(np.sum(expected**2) / (np.sum((expected - actual) ** 2) + 1e-30))


def read(path, **options):
    with held_remarks() as remarks, open_reader(path, **options) as reader:
        blocks = [np.empty((0, reader.format.channels), np.float32)]
        for block in reader.blocks():
            assert block.dtype == np.float32
            assert block.flags.c_contiguous
            blocks.append(block.copy())
    return np.concatenate(blocks), SimpleNamespace(format=reader.format, frames=reader.frames, remarks=remarks)


def write(path, audio, subtype="PCM_16", rate_hz=48000, layout=(), **options):
    with open_writer(path, AudioFormat(rate_hz, audio.shape[1], subtype, layout), **options) as writer:
        writer.write(audio[:1000])
        writer.write(audio[1000:])
    return path


def convert(source, path):
    audio, reader = read(source)
    return write(path, audio, reader.format.subtype, reader.format.rate_hz, reader.format.layout, source=source)


def ffmpeg(*options):
    return subprocess.run(["ffmpeg", "-v", "error", *map(str, options)], check=True, stdout=subprocess.PIPE).stdout


def tones(channels, seconds=3, rate_hz=48000):
    """Return another tone in each channel. It is louder for the first tenth of each second, which marks the time."""
    time_s = np.arange(round(seconds * rate_hz))[:, None] / rate_hz
    level = np.where(time_s % 1 < 0.1, 0.4, 0.1)
    return (level * np.sin(2 * np.pi * tone_hz(np.arange(channels)) * time_s)).astype(np.float32)


def tone_hz(channel):
    return 1000 + 500 * channel


def channels_heard(audio, rate_hz=48000):
    """Return which channel of `tones` is in each channel of `audio`, or None for one that is lost."""
    part = audio[rate_hz // 4 : 3 * rate_hz // 4]
    peaks_hz = 2 * np.abs(np.fft.rfft(part, axis=0)).argmax(0)
    return [round((hz - 1000) / 500) if level > 0.05 else None for hz, level in zip(peaks_hz, part.std(0), strict=True)]


def marks_s(audio, rate_hz=48000):
    """Return when each loud tenth of a second of `tones` ends, less that tenth."""
    loud = np.flatnonzero(np.abs(audio[:, 0]) > 0.27)
    return list(loud[np.diff(loud, append=len(audio) + rate_hz) > rate_hz // 4] / rate_hz - 0.1)


def judged(path, channels):
    """Return the file as the program ffmpeg decodes it, at 48 kHz."""
    return np.frombuffer(ffmpeg("-i", path, "-ar", 48000, "-f", "f32le", "-"), np.float32).reshape(-1, channels)
