"""Every channel arrives in its place and on time, with the program ffmpeg as the judge."""

import subprocess

import numpy as np
import pytest
from audio_files import channels_heard, convert, ffmpeg, judged, marks_s, needs_ffmpeg, read, tones, write

from sordino import Chain, Gain
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES
from sordino.rt.tasks.files import render_file

pytestmark = [needs_ffmpeg, pytest.mark.slow]
LAYOUTS = {
    "3.0": "FL FR FC",
    "quad": "FL FR BL BR",
    "5.0": "FL FR FC BL BR",
    "5.1": "FL FR FC LFE BL BR",
    "5.1(side)": "FL FR FC LFE SL SR",
    "6.0": "FL FR FC BC SL SR",
    "6.1": "FL FR FC LFE BC SL SR",
    "7.1": "FL FR FC LFE BL BR SL SR",
    "7.1(wide)": "FL FR FC LFE BL BR FLC FRC",
}


def run(source, target):
    return render_file(Chain(Gain()), source, target)


def layout_judged(path):
    command = ["ffprobe", "-v", "error", "-show_entries", "stream=channel_layout", "-of", "csv=p=0", path]
    return subprocess.check_output(command, text=True).strip()


@pytest.mark.parametrize("suffix", sorted(AUDIO_SUFFIXES))
def test_plain_tracks_keep_their_order_their_treble_and_their_time(tmp_path, suffix):
    for channels in (2,) if suffix == ".mp3" else (1, 6, 8):
        path = write(tmp_path / f"{channels}{suffix}", tones(channels, 1.5))
        (ours, reader), late_s = read(path), 1024 / 48000 * (suffix in (".aac", ".mts"))
        assert reader.remarks == []
        for audio in ours, judged(path, channels):
            assert channels_heard(audio) == list(range(channels))
            assert marks_s(audio) == pytest.approx([late_s, 1 + late_s], abs=0.001)


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mka", ".ogg", ".opus", ".m4a"])
def test_each_speaker_keeps_its_sound_there_and_back(tmp_path, suffix, name):
    speakers = tuple(LAYOUTS[name].split())
    audio, expected = tones(len(speakers), 0.8), list(range(len(speakers)))
    if "LFE" in speakers:
        audio[:, 3], expected[3] = 0.1 * np.sin(2 * np.pi * 60 * np.arange(len(audio)) / 48000), -2
    notes = run(write(tmp_path / "in.wav", audio, layout=speakers), there := tmp_path / f"there{suffix}")
    assert run(there, back := tmp_path / "back.wav") == []
    if suffix == ".m4a" and name in ("6.0", "6.1"):  # AAC calls the sides back, which puts them before the centre.
        expected[-3:] = np.roll(expected[-3:], -1)
    elif suffix in (".ogg", ".opus") and name in ("6.0", "7.1(wide)"):
        assert "cannot name the speakers" in notes.pop()
    else:
        assert {layout_judged(there), layout_judged(back)} <= {name, name.removesuffix("(side)")}
    assert notes == []
    assert [channels_heard(judged(path, len(speakers))) for path in (there, back)] == [expected] * 2


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("suffix", [".mov", ".mka", ".caf"])
def test_pcm_from_ffmpeg_is_not_remixed(tmp_path, suffix, name):
    channels, source = len(LAYOUTS[name].split()), tmp_path / f"in{suffix}"
    plain = write(tmp_path / "plain.wav", tones(channels, 0.2), "PCM_24")
    ffmpeg("-i", plain, "-af", f"channelmap={'|'.join(map(str, range(channels)))}:{name}", "-c:a", "pcm_s24le", source)
    for target in tmp_path / f"out{suffix}", tmp_path / "out.wav":
        np.testing.assert_array_equal(judged(convert(source, target), channels), read(plain)[0])


def test_film_order_is_sorted_by_speaker(tmp_path):
    film = ("FL", "FC", "FR", "SL", "SR", "LFE")
    ffmpeg("-i", write(tmp_path / "a.wav", tones(1, 0.1)), "-c:a", "pcm_s16le", pcm := tmp_path / "pcm.mov")
    source = write(tmp_path / "film.mov", tones(6, 0.8), layout=film, source=pcm)
    assert read(source)[1].format.layout == film
    assert channels_heard(judged(convert(source, tmp_path / "out.wav"), 6)) == [0, 2, 1, 5, 3, 4]


def test_plain_tracks_stay_plain_through_flac(tmp_path):
    flac = convert(write(tmp_path / "a.flac", tones(6, 0.8)), tmp_path / "b.flac")
    assert channels_heard(judged(convert(flac, tmp_path / "a.m4a"), 6)) == list(range(6))


@pytest.mark.parametrize("suffix", [".m4a", ".ogg"])
def test_treble_in_the_subwoofers_channel_is_named(tmp_path, suffix):
    source = write(tmp_path / "in.wav", tones(6, 0.5), layout=tuple(LAYOUTS["5.1"].split()))
    assert "only the bass" in run(source, tmp_path / f"out{suffix}")[0]


@pytest.mark.parametrize(
    ("suffix", "rate_hz"), [(".opus", 44100), (".webm", 44100), (".mp3", 96000), (".m4a", 192_000), (".ogg", 384_000)]
)
def test_a_rate_that_the_codec_lacks_is_converted(tmp_path, suffix, rate_hz):
    source = write(tmp_path / "in.wav", tones(2, 1.5, rate_hz), rate_hz=rate_hz)
    [note] = run(source, target := tmp_path / f"out{suffix}")
    assert f"cannot hold {rate_hz} Hz" in note
    audio, reader = read(target)
    assert len(audio) == 1.5 * reader.format.rate_hz
    assert channels_heard(judged(target, 2)) == [0, 1]
    assert marks_s(judged(target, 2)) == pytest.approx([0, 1], abs=0.001)
