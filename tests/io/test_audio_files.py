"""Samples come back from every container as they went in, and bad files are refused or reported."""

import os
import struct
import warnings
import wave
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from audio_files import convert, ffmpeg, needs_ffmpeg, read, snr_db, sweep, write
from helpers import ROOT
from scipy.io import wavfile

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.io.audiofile import coded_writer, wav
from sordino.rt.io.audiofile.formats import AudioFormat
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.io.audiofile.writer import open_writer

ODD_FILES = sorted((ROOT.parent / "shared").glob("data/music/formats/audio/*"))
LOSSLESS = [".wav", ".WAV", ".rf64", ".flac", ".aiff", ".w64", ".caf"]
LOSSY = [".mp3", ".ogg", ".opus"]


@pytest.mark.parametrize("suffix", LOSSLESS)
@pytest.mark.parametrize(("subtype", "bits"), [("PCM_U8", 8), ("PCM_16", 16), ("PCM_24", 24)])
def test_pcm_is_bit_exact(tmp_path, suffix, subtype, bits):
    top = 2 ** (bits - 1)
    steps = np.random.default_rng(0).integers(-top, top, (30_001, 3))
    steps[0] = -top, 0, top - 1
    soundfile.write(tmp_path / "in.wav", (steps << 32 - bits).astype(np.int32), 44100, subtype)
    output = convert(tmp_path / "in.wav", tmp_path / f"out{suffix}")
    audio, reader = read(output)
    np.testing.assert_array_equal(audio * top, steps)
    np.testing.assert_array_equal(soundfile.read(output)[0] * top, steps)
    assert (reader.frames, reader.format.rate_hz, reader.remarks) == (30_001, 44100, [])
    assert reader.format.subtype.replace("S8", "U8") == ("PCM_16" if (suffix, bits) == (".flac", 8) else subtype)


@pytest.mark.parametrize("suffix", [".wav", ".aiff"])
@pytest.mark.parametrize(("subtype", "bits"), [("PCM_U8", 8), ("PCM_16", 16), ("PCM_24", 24), ("PCM_32", 32)])
def test_integers_round_to_nearest_and_never_wrap(tmp_path, suffix, subtype, bits):
    top = 2 ** (bits - 1)
    audio = np.float32([[0.4, 0.6, -0.4, -0.6, top, -top, 3 * top]]).T / np.float32(top)
    steps = soundfile.read(write(tmp_path / f"a{suffix}", audio, subtype))[0] * top
    assert list(steps) == [0, 1, 0, -1, top - 1, -top, top - 1]


@pytest.mark.parametrize("suffix", [".wav", ".aiff", ".caf", ".w64"])
@pytest.mark.parametrize("subtype", ["FLOAT", "DOUBLE"])
def test_float_holds_overs(tmp_path, suffix, subtype):
    with open_writer(tmp_path / f"a{suffix}", AudioFormat(48000, 2, subtype)) as writer:
        writer.write(8 * sweep())
    assert writer.holds_overs
    np.testing.assert_array_equal(read(tmp_path / f"a{suffix}")[0], 8 * sweep())
    np.testing.assert_array_equal(soundfile.read(tmp_path / f"a{suffix}")[0], 8 * sweep())


@pytest.mark.parametrize("law", ["ULAW", "ALAW"])
def test_telephone_audio_survives(tmp_path, law):
    soundfile.write(tmp_path / "in.wav", sweep(), 8000, law)
    output = convert(tmp_path / "in.wav", tmp_path / "out.wav")
    assert soundfile.info(output).subtype == law
    np.testing.assert_array_equal(soundfile.read(output)[0], soundfile.read(tmp_path / "in.wav")[0])


@pytest.mark.parametrize(
    ("wanted", "suffix", "chosen"),
    [("FLOAT", ".flac", "PCM_24"), ("ULAW", ".flac", "PCM_16"), ("VORBIS", ".wav", "FLOAT"), ("OPUS", ".ogg", "OPUS")],
)
def test_nearest_sample_format(tmp_path, wanted, suffix, chosen):
    assert soundfile.info(write(tmp_path / f"a{suffix}", sweep(), wanted)).subtype == chosen


@pytest.mark.parametrize("suffix", LOSSY)
def test_lossy_output_keeps_length_and_timing(tmp_path, suffix):
    audio, reader = read(write(tmp_path / f"a{suffix}", sweep()))
    assert (len(audio), reader.frames, reader.remarks) == (50_001, 50_001, [])
    assert snr_db(sweep(), audio) > 25


@needs_ffmpeg
def test_mp3_that_states_no_length_is_read_to_its_end(tmp_path):
    loud_then_silent = np.pad(np.random.default_rng(0).uniform(-0.5, 0.5, (9600, 1)), ((0, 200_000), (0, 0)))
    ffmpeg("-i", write(tmp_path / "a.wav", loud_then_silent), "-q:a", 2, "-write_xing", 0, tmp_path / "a.mp3")
    audio, reader = read(tmp_path / "a.mp3")
    assert 209_600 <= len(audio) < 213_000
    assert reader.remarks == []


@pytest.mark.parametrize("suffix", [".wav", ".rf64", ".flac", ".aiff", ".caf", ".ogg"])
def test_no_frames(tmp_path, suffix):
    audio, reader = read(write(tmp_path / f"a{suffix}", sweep(0)))
    assert (audio.shape, reader.remarks) == ((0, 2), [])


def test_small_wav_is_plain(tmp_path):
    with wave.open(str(write(tmp_path / "a.wav", sweep(101, 3), "PCM_24"))) as file:
        assert file.getparams()[:4] == (3, 3, 48000, 101)


def test_wav_becomes_rf64_where_its_sizes_would_overflow(tmp_path):
    format, data_bytes = AudioFormat(48000, 2, "PCM_16"), 5 << 30
    header = wav.file_header(format, data_bytes, 0)
    assert len(header) == len(wav.file_header(format, 0, 0))
    (path := tmp_path / "sparse.wav").write_bytes(header)
    os.truncate(path, len(header) + data_bytes)
    assert (soundfile.info(path).format, soundfile.info(path).frames) == ("RF64", data_bytes // 4)
    with open_reader(path) as reader:
        assert reader.frames == data_bytes // 4
    path.unlink()


def test_aiff_refuses_more_than_it_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(coded_writer, "AIFF_MAX_BYTES", 100_000)
    with pytest.raises(SordinoError, match=r"a\.aiff: AIFF cannot hold"):
        write(tmp_path / "a.aiff", sweep())


@pytest.mark.parametrize("suffix", [".wav", ".rf64", ".flac", ".aiff", ".w64", *LOSSY])
def test_truncated_file_is_reported_without_noise(tmp_path, capfd, suffix):
    path = write(tmp_path / f"a{suffix}", sweep(300_000))
    whole, _ = read(path)
    os.truncate(path, path.stat().st_size * 2 // 3)
    audio, reader = read(path)
    assert 100_000 < len(audio) < 300_000
    np.testing.assert_array_equal(audio, whole[: len(audio)])
    [note] = reader.remarks
    assert note.startswith(f"{path}: is cut short")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("suffix", "mark"), [(".wav", b"data"), (".aiff", b"SSND"), (".flac", b"\xff\xf8")])
def test_file_cut_before_any_sound_is_refused(tmp_path, suffix, mark):
    path = write(tmp_path / f"a{suffix}", sweep())
    os.truncate(path, path.read_bytes().index(mark) + (16 if suffix == ".aiff" else 8))
    with pytest.raises(SordinoError, match="no sound could be read"):
        read(path)


def test_unfinished_wav_is_recovered(tmp_path):
    path = tmp_path / "a.wav"
    path.write_bytes(wav.file_header(AudioFormat(48000, 2, "FLOAT"), 0, 0) + sweep().tobytes())
    audio, reader = read(path)
    np.testing.assert_array_equal(audio, sweep())
    assert "unfinished" in reader.remarks[0]


@pytest.mark.parametrize("suffix", [".ogg", ".mp3"])
def test_joined_files_are_read_whole(tmp_path, suffix):
    parts = [write(tmp_path / f"{number}{suffix}", sweep()).read_bytes() for number in range(2)]
    (tmp_path / "both").write_bytes(b"".join(parts))
    assert len(read(tmp_path / "both")[0]) == pytest.approx(100_002, abs=5000)


@pytest.mark.parametrize("name", ["a.mp3", "a.raw", "a", os.fsdecode(b"caf\xc3\xa9 .wav")])
def test_content_decides_the_format(tmp_path, name):
    path = write(tmp_path / "a.flac", sweep()).rename(tmp_path / name)
    assert snr_db(sweep(), read(convert(path, tmp_path / "out.flac"))[0]) > 80


def wav_with(rate_hz, channels):
    fmt = wav.chunk(b"fmt ", struct.pack("<HHIIHH", 1, channels, rate_hz, 0, 2 * channels, 16))
    return wav.chunk(b"RIFF", b"WAVE" + fmt + wav.chunk(b"data", bytes(8)))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"Dear diary,\n" * 100, "is not"),
        (b"\xff\xfb\x90\x00" + bytes(3000), "is not|no audio"),
        (wav_with(8000, 1)[:30], "header is cut short"),
        (wav_with(0, 1), "0 Hz"),
        (wav_with(4_000_000, 1), "4000000 Hz"),
        (wav_with(8000, 0), "0 channels"),
        (wav_with(8000, 2000), "2000 channels"),
    ],
    ids=range(8),
)
def test_bad_input_gives_one_line(tmp_path, capfd, content, cause):
    (path := tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(SordinoError, match=rf"^\S*bad\.wav: .*({cause}).*; .*\Z"):
        read(path)
    assert capfd.readouterr() == ("", "")


def test_missing_input_and_folder(tmp_path):
    with pytest.raises(SordinoError, match=r"gone\.wav: .*No such file"):
        read(tmp_path / "gone.wav")
    with pytest.raises(SordinoError, match="is a folder"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "rate_hz", "channels", "cause"),
    [
        ("a.mp3", 48000, 3, "3 channels"),
        ("a.flac", 48000, 9, "9 channels"),
        ("a.m4a", 48000, 9, "9 channels"),
    ],
)
def test_format_that_cannot_hold_the_audio(tmp_path, name, rate_hz, channels, cause):
    with pytest.raises(SordinoError, match=rf"{name}: .*{cause}.*write \.wav"):
        write(tmp_path / name, sweep(100, channels), rate_hz=rate_hz)
    assert list(tmp_path.iterdir()) == []


def test_unknown_suffix(tmp_path):
    with pytest.raises(UsageError, match=r"a\.txt: .*\.flac"):
        write(tmp_path / "a.txt", sweep())


def test_threads_do_not_disturb_each_other(tmp_path):
    paths = [tmp_path / f"{number}{suffix}" for number in range(3) for suffix in (".wav", ".flac", ".mp3")]
    with ThreadPoolExecutor(4) as pool:
        assert all(snr_db(sweep(), audio) > 25 for audio, _ in pool.map(lambda path: read(write(path, sweep())), paths))


def test_demo_clip():
    audio, reader = read(ROOT / "rt/demo/clips/noisy_speech.flac")
    assert 6 < len(audio) / reader.format.rate_hz < 8.5
    assert np.abs(audio).max() == pytest.approx(10 ** (-3 / 20), abs=1e-3)


def test_odd_files_are_read_right_or_refused():
    for path in ODD_FILES:
        try:
            audio, reader = read(path)
        except SordinoError as error:
            cause = str(error)
            assert any(f"{bits}bit" in path.name and f"{bits}-bit integers" in cause for bits in (36, 45, 53, 64))
            continue
        if path.suffix == ".aiff" or "ulaw" in path.name:
            expected = soundfile.read(path)[0]
        else:
            with warnings.catch_warnings(action="ignore"):
                samples = wavfile.read(path)[1]
            full_scale = 1 if samples.dtype.kind == "f" else 2.0 ** (8 * samples.itemsize - 1)
            expected = samples / full_scale - (samples.dtype.kind == "u")
        np.testing.assert_allclose(audio, expected.reshape(len(expected), -1), atol=1e-7, err_msg=path.name)
        assert reader.remarks == []
