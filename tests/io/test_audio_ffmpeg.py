"""M4A and video, with the program ffmpeg as the judge."""

import os
import re
import socket
import struct
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from audio_files import convert, ffmpeg, needs_ffmpeg, read, snr_db, sweep, write

from sordino import Chain
from sordino.rt.base.errors import SordinoError
from sordino.rt.tasks.files import render_file

pytestmark = [needs_ffmpeg, pytest.mark.slow]
PICTURE = ("-f", "lavfi", "-i", "testsrc=size=64x48:rate=25:duration=1.5")


def sound_onset_s(path):
    """Return how long after the first picture the first loud sample plays."""
    pictures = ffmpeg("-copyts", "-i", path, "-map", "0:V", "-c", "copy", "-f", "framecrc", "-").decode()
    time_base_s, first_pts = re.search(r"#tb 0: (\S+).*?^0, *\S+, *(\S+),", pictures, re.S | re.M).groups()
    on_the_clock = "aresample=first_pts=0:min_comp=0:min_hard_comp=0.002"
    sound = np.frombuffer(ffmpeg("-copyts", "-i", path, "-af", on_the_clock, "-ac", 1, "-f", "f32le", "-"), np.float32)
    return np.argmax(np.abs(sound) > 0.2) / 48000 - int(first_pts) * Fraction(time_base_s)


def picture_checksum(path):
    return ffmpeg("-i", path, "-map", "0:V", "-c", "copy", "-f", "md5", "-")


@pytest.mark.parametrize("suffix", [".m4a", ".mp4", ".mkv", ".webm"])
def test_length_and_timing_survive(tmp_path, suffix):
    audio, reader = read(write(tmp_path / f"a{suffix}", sweep()))
    assert (len(audio), reader.remarks) == (50_001, [])
    assert snr_db(sweep(), audio) > 20


def test_lossless_m4a_stays_lossless(tmp_path):
    ffmpeg("-i", write(tmp_path / "in.wav", sweep(), "PCM_24"), "-c:a", "alac", tmp_path / "in.m4a")
    audio, _ = read(convert(tmp_path / "in.m4a", tmp_path / "out.m4a"))
    np.testing.assert_array_equal(audio, read(tmp_path / "in.wav")[0])


@pytest.mark.parametrize("delay_s", [0, 0.3])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(".mp4", "mpeg4"), (".MOV", "mpeg4"), (".mkv", "mpeg4"), (".webm", "vp8"), (".mts", "mpeg2video")],
)
def test_video_is_copied_and_stays_in_sync(tmp_path, suffix, codec, delay_s):
    sound, source = write(tmp_path / "a.wav", np.pad(sweep(), ((9600, 0), (0, 0)))), tmp_path / f"in{suffix}"
    ffmpeg(*PICTURE, "-itsoffset", delay_s, "-i", sound, "-c:v", codec, "-metadata", "title=Holiday", source)
    output = convert(source, tmp_path / f"out{suffix}")
    assert picture_checksum(output) == picture_checksum(source)
    tolerance_s = 0.008 if suffix == ".webm" else 0.002  # ffmpeg 5 itself moves Opus in WebM by its 6.5 ms delay.
    assert sound_onset_s(output) == pytest.approx(sound_onset_s(source), abs=tolerance_s)
    assert suffix == ".mts" or b"title=Holiday" in ffmpeg("-i", output, "-f", "ffmetadata", "-")


@pytest.mark.parametrize("name", ["-i.m4a", "concat:a|b.m4a", "100%d 'é'.m4a"])
def test_names_are_only_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert len(read(convert(write(Path(name), sweep()), Path(name * 2)))[0]) == 50_001


def test_playlist_is_not_followed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (path := tmp_path / "a.m4a").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(SordinoError, match="is not audio"):
            read(path)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("suffix", [".m4a", ".mka", ".caf"])
def test_truncated_file_is_reported(tmp_path, capfd, suffix):
    ffmpeg("-i", write(tmp_path / "a.wav", sweep(300_000)), "-movflags", "faststart", path := tmp_path / f"a{suffix}")
    os.truncate(path, path.stat().st_size // 2)
    assert "cut short" in read(path)[1].remarks[0]
    assert capfd.readouterr().err == ""


def test_failures_give_one_line(tmp_path):
    os.truncate(write(tmp_path / "cut.m4a", sweep()), 5000)
    with pytest.raises(SordinoError, match=r"cut\.m4a: .*cut short"):
        read(tmp_path / "cut.m4a")
    ffmpeg(*PICTURE, tmp_path / "mute.avi")
    with pytest.raises(SordinoError, match=r"mute\.avi: has no audio track"):
        read(tmp_path / "mute.avi")
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav", sweep()), tmp_path / "in.avi")
    with pytest.raises(SordinoError, match=r"out\.webm: .*picture's codec, mpeg4; write \.mkv\Z"):
        convert(tmp_path / "in.avi", tmp_path / "out.webm")
    assert {path.name for path in tmp_path.iterdir()} == {"cut.m4a", "mute.avi", "a.wav", "in.avi"}


def probed(path, entries):
    return subprocess.check_output(
        ["ffprobe", "-v", "error", "-show_entries", entries, "-of", "csv=p=0", path], text=True
    )


@pytest.mark.parametrize(("suffix", "subtitles"), [(".mov", "mov_text"), (".mp4", "mov_text"), (".mkv", "srt")])
def test_time_code_subtitles_and_chapters_are_kept_or_named(tmp_path, suffix, subtitles):
    (tmp_path / "a.srt").write_text("1\n00:00:00,200 --> 00:00:00,900\nHello\n")
    (tmp_path / "a.txt").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=800\ntitle=Opening\n")
    inputs = "-i", write(tmp_path / "a.wav", sweep()), "-i", tmp_path / "a.srt", "-i", tmp_path / "a.txt"
    source = tmp_path / f"in{suffix}"
    ffmpeg(*PICTURE, *inputs, "-c:v", "mpeg4", "-c:a", "alac", "-c:s", subtitles, "-timecode", "01:02:03:04", source)
    assert render_file(Chain(), source, output := tmp_path / f"out{suffix}") == []
    assert "01:02:03:04" in probed(output, "stream_tags=timecode:format_tags=timecode")
    assert "Opening" in probed(output, "chapter_tags=title")
    assert ffmpeg("-i", output, "-f", "srt", "-") == ffmpeg("-i", source, "-f", "srt", "-") != b""
    lost = " ".join(render_file(Chain(), source, tmp_path / "out.avi"))
    assert all(what in lost for what in ("time code", "subtitles", "chapters"))


def test_a_phones_rotation_is_kept(tmp_path):
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav", sweep()), "-c:v", "mpeg4", upright := tmp_path / "a.mp4")
    content = upright.read_bytes()
    matrix = content.index(b"tkhd") + 44
    turned = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    upright.write_bytes(content[:matrix] + turned + content[matrix + len(turned) :])
    assert "-90" in probed(convert(upright, tmp_path / "out.mp4"), "stream_side_data=rotation")


@pytest.mark.parametrize("suffix", [".mov", ".mkv"])
def test_a_cameras_profile_and_aspect_are_kept(tmp_path, suffix):
    ffmpeg(*PICTURE, "-i", write(tmp_path / "a.wav", sweep()), "-c:v", "prores", "-aspect", "16:9", tmp_path / "a.mov")
    entries = "stream=profile,display_aspect_ratio"
    assert probed(convert(tmp_path / "a.mov", tmp_path / f"b{suffix}"), entries).split()[0] == "4444,16:9"


def test_no_program_is_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert len(read(write(tmp_path / "a.m4a", sweep()))[0]) == 50_001
