"""Tags follow the audio."""

import struct

import mutagen
import pytest
import soundfile
from audio_files import convert, read, sweep, write
from mutagen import id3

from sordino.rt.io.audiofile import tags, wav

TEXT = {"title": "Fjäril 蝶", "artist": "Åsa", "album": "Field notes", "date": "2021", "comment": "take 2"}
COVER = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c636000000002000148afa4710000000049454e44ae426082"
)


@pytest.fixture
def mp3(tmp_path):
    path = write(tmp_path / "in.mp3", sweep())
    frames = id3.ID3()
    for key, text in TEXT.items():
        frames.add(id3.Frames[tags.COMMON[key][0]](encoding=3, text=text))
    frames.add(id3.TXXX(encoding=3, desc="MICROPHONE", text="ribbon"))
    frames.add(id3.APIC(3, "image/png", 3, "", COVER))
    frames.save(path)
    return path


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".opus", ".aiff", ".mp3", ".m4a"])
def test_text_and_cover_cross_containers(tmp_path, mp3, suffix):
    there = convert(mp3, tmp_path / f"there{suffix}")
    again = convert(there, tmp_path / f"again{suffix}")
    frames = id3.ID3(convert(again, tmp_path / "back.mp3"))
    assert {key: str(frames.getall(tags.COMMON[key][0])[0]) for key in TEXT} == TEXT
    assert [picture.data for picture in frames.getall("APIC")] == [COVER]
    audio, reader = read(again)
    assert (len(audio), reader.remarks) == (50_001, [])


@pytest.mark.parametrize("suffix", [".wav", ".rf64", ".flac", ".caf"])
def test_libsndfile_sees_the_text(tmp_path, mp3, suffix):
    with soundfile.SoundFile(convert(mp3, tmp_path / f"out{suffix}")) as file:
        assert file.copy_metadata().items() >= TEXT.items()


def test_uncommon_tags_stay_within_their_family(tmp_path, mp3):
    assert mutagen.File(convert(mp3, tmp_path / "out.aiff"))["TXXX:MICROPHONE"] == "ribbon"
    flac = mutagen.File(write(tmp_path / "in.flac", sweep()))
    flac["performer"] = ["one", "two"]
    flac.save()
    assert mutagen.File(convert(tmp_path / "in.flac", tmp_path / "out.ogg"))["performer"] == ["one", "two"]


def test_wav_keeps_time_code_and_drops_stale_peaks(tmp_path):
    time_code = wav.chunk(b"bext", bytes(338) + struct.pack("<Q", 172_800_000) + bytes(257))
    plain = write(tmp_path / "in.wav", sweep()).read_bytes()
    (tmp_path / "in.wav").write_bytes(wav.chunk(b"RIFF", b"WAVE" + time_code + plain[12:] + wav.chunk(b"PEAK", b"")))
    assert convert(tmp_path / "in.wav", tmp_path / "out.wav").read_bytes()[8:] == plain[8:] + time_code


@pytest.mark.parametrize("suffix", [".flac", ".opus", ".mp3", ".wav", ".m4a"])
def test_the_old_level_is_dropped(tmp_path, suffix):
    tagged = mutagen.File(source := write(tmp_path / f"in{suffix}", sweep()))
    if tagged.tags is None:
        tagged.add_tags()
    for key, text in ("REPLAYGAIN_TRACK_GAIN", "+24.00 dB"), ("R128_TRACK_GAIN", "+24.00"), ("MICROPHONE", "ribbon"):
        if isinstance(tagged.tags, id3.ID3):
            tagged.tags.add(id3.TXXX(encoding=3, desc=key, text=text))
        elif suffix == ".m4a":
            tagged[f"----:com.apple.iTunes:{key}"] = text.encode()
        else:
            tagged[key] = text
    tagged.save()
    content = convert(source, tmp_path / f"out{suffix}").read_bytes()
    assert (b"ribbon" in content, b"+24.00" in content) == (True, False)


def test_broadcast_wav_loses_its_old_loudness(tmp_path):
    bext = bytes(346) + b"\2\0" + bytes(64) + struct.pack("<5h", -2300, 500, -100, -1800, -2000) + bytes(180)
    ixml = b"<BWFXML><TAKE>3</TAKE><LOUDNESS><LOUDNESS_VALUE>-23</LOUDNESS_VALUE></LOUDNESS></BWFXML>"
    body = write(tmp_path / "in.wav", sweep()).read_bytes()[8:] + wav.chunk(b"bext", bext) + wav.chunk(b"iXML", ixml)
    (tmp_path / "in.wav").write_bytes(wav.chunk(b"RIFF", body))
    chunks = dict(wav.read_metadata(convert(tmp_path / "in.wav", tmp_path / "out.wav")))
    assert chunks[b"bext"] == bext[:412] + struct.pack("<5h", *[0x7FFF] * 5) + bytes(180)
    assert chunks[b"iXML"] == b"<BWFXML><TAKE>3</TAKE></BWFXML>"
