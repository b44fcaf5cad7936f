"""Every second arrives at its time, past wrong headers, joins, damage and gaps."""

import shutil
import struct
import sys

import av
import numpy as np
import pytest
import soundfile
from audio_files import ffmpeg, marks_s, needs_ffmpeg, read, sweep, tones, write
from mutagen import id3

from sordino import Chain
from sordino.rt.base.atomic import PIPE
from sordino.rt.cli.chains import process_files
from sordino.rt.io.audiofile import wav
from sordino.rt.tasks.files import audio_files_in
from sordino.rt.ui.runs.folders import Files

pytestmark = pytest.mark.slow

FMT = wav.chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 48000, 192_000, 4, 16))
SAMPLES = np.rint(sweep() * 2**15).astype("<i2")


def read_wav(tmp_path, body, form_bytes=None):
    size = struct.pack("<I", 4 + len(body) if form_bytes is None else form_bytes)
    (path := tmp_path / "a.wav").write_bytes(b"RIFF" + size + b"WAVE" + body)
    audio, reader = read(path)
    np.testing.assert_array_equal(audio * 2**15, SAMPLES)
    return reader.remarks


@pytest.mark.parametrize(("form_bytes", "data_bytes"), [(4036, 4000), (44, 0), (None, 0), (None, 4000)])
def test_a_crashed_recorders_header_costs_nothing(tmp_path, form_bytes, data_bytes):
    [note] = read_wav(tmp_path, FMT + b"data" + struct.pack("<I", data_bytes) + SAMPLES.tobytes(), form_bytes)
    assert "unfinished" in note


@pytest.mark.parametrize("trailer", [wav.chunk(b"LIST", b"INFO"), b"TAG" + b"x" * 125, bytes(300), b"\n"])
def test_what_follows_the_samples_is_not_sound(tmp_path, trailer):
    assert read_wav(tmp_path, FMT + wav.chunk(b"data", SAMPLES.tobytes()) + trailer) == []


@pytest.mark.parametrize("padding", [b"", b"\0", b" "])
def test_an_odd_chunk_may_lack_its_padding(tmp_path, padding):
    assert read_wav(tmp_path, FMT + b"note\3\0\0\0abc" + padding + wav.chunk(b"data", SAMPLES.tobytes())) == []


@pytest.mark.parametrize(("data_bytes", "trailer"), [(4000, b""), (SAMPLES.nbytes, wav.chunk(b"LIST", b"INFO"))])
def test_a_pipe_is_read_past_a_stale_size(tmp_path, monkeypatch, data_bytes, trailer):
    read_wav(tmp_path, FMT + b"data" + struct.pack("<I", data_bytes) + SAMPLES.tobytes() + trailer)
    with (tmp_path / "a.wav").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        np.testing.assert_array_equal(read(PIPE)[0] * 2**15, SAMPLES)


@pytest.mark.parametrize(("format", "is_updated"), [("AIFF", False), ("AIFF", True), ("CAF", True), ("W64", True)])
def test_other_unfinished_headers_cost_nothing(tmp_path, format, is_updated):
    with soundfile.SoundFile(tmp_path / "take", "w", 48000, 2, "PCM_16", format=format) as file:
        file.write(SAMPLES[:1000])
        if is_updated:
            soundfile._snd.sf_command(file._file, 0x1060, soundfile._ffi.NULL, 0)  # SFC_UPDATE_HEADER_NOW.
        file.write(SAMPLES[1000:])
        shutil.copy(tmp_path / "take", tmp_path / "crashed")
    np.testing.assert_array_equal(read(tmp_path / "crashed")[0] * 2**15, SAMPLES)


@pytest.mark.parametrize(("first", "second"), [(".ogg", ".opus"), (".flac", ".flac"), (".aiff", ".aiff")])
def test_joined_files_may_differ_in_codec_rate_and_channels(tmp_path, first, second):
    parts = (
        write(tmp_path / f"a{first}", tones(1, 2, 44100), rate_hz=44100),
        write(tmp_path / f"b{second}", tones(2, 2)),
    )
    (tmp_path / "both").write_bytes(b"".join(part.read_bytes() for part in parts))
    audio, reader = read(tmp_path / "both")
    assert len(audio) == 4 * 44100
    assert marks_s(audio, 44100) == pytest.approx([0, 1, 2, 3], abs=0.002)
    assert ["converted" in note for note in reader.remarks] == [True]


@pytest.mark.parametrize("is_piped", [False, True])
@pytest.mark.parametrize("trailer", [b"", wav.chunk(b"LIST", b"INFOx")])
def test_joined_wav_files_are_all_read(tmp_path, monkeypatch, trailer, is_piped):
    read_wav(tmp_path, FMT + wav.chunk(b"data", SAMPLES.tobytes()) + trailer)
    (path := tmp_path / "all.wav").write_bytes((tmp_path / "a.wav").read_bytes() * 3)
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        audio, reader = read(PIPE if is_piped else path)
    np.testing.assert_array_equal(audio * 2**15, np.concatenate([SAMPLES] * 3))
    assert reader.remarks == []


def coded(tmp_path, name, *options, seconds=2):
    hiss = np.random.default_rng(0).normal(0, 0.01, (48000 * seconds, 1))  # So that every second takes up room.
    ffmpeg("-y", "-i", write(tmp_path / "plain.wav", tones(2, seconds) + hiss), *options, tmp_path / name)
    return tmp_path / name


@needs_ffmpeg
@pytest.mark.parametrize(
    "suffix", [".ogg", ".opus", ".mp3", ".flac", ".aac", ".mka", ".ts", ".m4a", ".wma", ".caf", ".w64", ".au", ".wv"]
)
def test_joined_files_are_both_read(tmp_path, suffix):
    path = coded(tmp_path, f"a{suffix}", "-fflags", "+bitexact")  # Both Ogg streams get the same serial number.
    if suffix == ".mp3":
        tag = id3.ID3()
        tag.add(id3.APIC(3, "image/png", 3, "", np.random.default_rng(0).bytes(200_000)))
        tag.save(path)
    path.write_bytes(path.read_bytes() * 2)
    audio, reader = read(path)
    assert marks_s(audio) == pytest.approx([0, 1, 2, 3], abs=0.1)
    assert reader.remarks == []


@needs_ffmpeg
@pytest.mark.parametrize(("suffix", "kept_s"), [(".mts", 6), (".mkv", 2), (".mp4", 2)])
def test_the_picture_of_joined_videos_stays_with_its_sound_or_is_named(tmp_path, caplog, suffix, kept_s):
    flashes = "color=black:s=64x64:r=25:d=2,geq=lum='255*lt(mod(T,1),0.02)':cb=128:cr=128"
    path = coded(tmp_path, f"a{suffix}", "-f", "lavfi", "-i", flashes, "-c:v", "libx264", "-c:a", "aac")
    path.write_bytes(path.read_bytes() * 3)
    process_files(Chain(), Files([path], tmp_path / "out.mkv"))
    with av.open(tmp_path / "out.mkv") as video:
        start_s = float(video.streams.audio[0].start_time * video.streams.audio[0].time_base)
        flashes_s = [frame.time - start_s for frame in video.decode(video=0) if frame.to_ndarray()[0, 0] > 128]
    beeps_s = marks_s(read(tmp_path / "out.mkv")[0])
    assert len(beeps_s) == 6
    assert flashes_s == pytest.approx(beeps_s[:kept_s], abs=0.03)
    assert ("files that are joined" in caplog.text) == (kept_s < 6)


@needs_ffmpeg
@pytest.mark.parametrize("change", [("-ar", 32000), ("-ac", 1)])
def test_a_joined_file_of_another_shape_is_converted(tmp_path, change):
    bare = "-write_xing", 0, "-id3v2_version", 0
    first, second = coded(tmp_path, "a.mp3", *bare), coded(tmp_path, "b.mp3", *bare, *change)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    audio, reader = read(first)
    assert len(audio) / 48000 == pytest.approx(4, abs=0.15)
    assert len(marks_s(audio[:96000])) == 2
    assert audio[-24000:].std(0).min() > 0.03
    assert ["converted" in note for note in reader.remarks] == [True]


@needs_ffmpeg
@pytest.mark.parametrize("junk", [bytes(2048), np.random.default_rng(1).bytes(3000)], ids=["zeros", "noise"])
@pytest.mark.parametrize(
    ("name", "options", "tolerance_s"),
    [
        ("a.flac", (), 0.001),
        ("vbr.mp3", ("-q:a", 4), 0.001),
        ("cbr.mp3", (), 0.001),
        ("a.m4a", (), 0.001),
        ("a.ogg", ("-page_duration", 100_000), 0.001),
        ("a.opus", ("-page_duration", 100_000), 0.001),
        ("a.aac", (), 0.05),  # It has neither time stamps nor a length, so the loss is judged by its bytes.
    ],
)
def test_the_rest_goes_on_in_time_after_damage(tmp_path, name, options, tolerance_s, junk):
    path = coded(tmp_path, name, *options, seconds=4)
    content, expected_s = bytearray(path.read_bytes()), marks_s(read(path)[0])
    at = len(content) * 3 // 8
    content[at : at + len(junk)] = junk
    path.write_bytes(content)
    audio, reader = read(path)
    assert marks_s(audio)[-2:] == pytest.approx(expected_s[-2:], abs=tolerance_s)
    [note] = reader.remarks
    assert "missing or damaged at 1." in note


@needs_ffmpeg
@pytest.mark.parametrize("gap_s", [0.03, 1.5])
@pytest.mark.parametrize("name", ["a.mka", "a.m4a", "a.webm", "a.ts"])
def test_a_gap_in_the_time_stamps_is_silence(tmp_path, name, gap_s):
    audio, reader = read(coded(tmp_path, name, "-af", f"asetpts='PTS+gte(T,0.5)*{gap_s}/TB'"))
    assert np.diff(marks_s(audio)) == pytest.approx([1 + gap_s], abs=0.002)
    assert "missing" in reader.remarks[0]


@needs_ffmpeg
def test_jitter_in_the_time_stamps_is_no_gap(tmp_path):
    path = coded(tmp_path, "a.mka", "-af", "asetpts='PTS+gt(N,0)*(random(0)-0.5)*0.016/TB'", "-c:a", "pcm_s16le")
    audio, reader = read(path)
    assert (len(audio), reader.remarks) == (96000, [])


@needs_ffmpeg
def test_whole_mp3_gets_no_remark(tmp_path):
    content = bytearray((path := coded(tmp_path, "a.mp3")).read_bytes())
    at = content.index(b"Info") + 8  # Some programs count the header's own packet.
    content[at : at + 4] = (int.from_bytes(content[at : at + 4], "big") + 1).to_bytes(4, "big")
    path.write_bytes(content + bytes(500))
    for whole in path, coded(tmp_path, "mp3.wav", "-c:a", "libmp3lame"):
        audio, reader = read(whole)
        assert (len(marks_s(audio)), reader.remarks) == (2, [])


@needs_ffmpeg
def test_a_folder_run_passes_over_no_audio(tmp_path):
    source, card, target = (tmp_path / name for name in ("in", "card", "out"))
    plain = write(source / "a.wav", sweep())
    ffmpeg("-i", plain, source / "b.wma", source / "c.wv", source / "d.au")
    write(card / "e.flac", sweep()).rename(card / "e")
    (source / "card").symlink_to(card)
    (card / "loop").symlink_to(source)
    (source / "notes.txt").write_text("take 1\n" * 999)
    (source / "empty").touch()
    process_files(Chain(), Files([source], target))
    names = [path.relative_to(target).as_posix() for path in audio_files_in(target)]
    assert names == ["a.wav", "b.wma.wav", "c.wv.wav", "card/e.wav", "d.au.wav"]
