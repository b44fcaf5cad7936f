"""A live take plays from its first second, however it ends, and replaces nothing."""

import contextlib
import itertools
import shutil
import time

import numpy as np
import pytest
import soundfile
from audio_files import channels_heard, judged, marks_s, needs_ffmpeg, read, tones
from helpers import needs_posix, wait_until
from live_runs import running
from live_trouble import Tone

from sordino import Chain, Live, SordinoError
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES, AudioFormat
from sordino.rt.io.audiofile.writer import open_recording
from sordino.rt.io.midi.outbox import Message
from sordino.rt.io.midi.reader import read_score
from sordino.rt.io.take_file import open_take
from sordino.rt.live.midi_routes import Journal
from sordino.rt.tasks.music.pitches import open_pitch_table

pytestmark = pytest.mark.slow

AUDIO = tones(2, 4) + np.random.default_rng(0).normal(0, 0.003, (192_000, 2)).astype(np.float32)
SUFFIXES = sorted(AUDIO_SUFFIXES)


def recording(path):
    return open_recording(path, AudioFormat(48000, 2, "FLOAT"), raw=False)


def play(writer, start_s, end_s):
    for start in range(start_s * 48000, end_s * 48000, 480):
        writer.write(AUDIO[start : start + 480])


def assert_plays(path, least_s):
    for audio in read(path)[0], judged(path, 2):
        assert len(audio) >= least_s * 48000
        assert channels_heard(audio) == [0, 1]
        assert marks_s(audio)[:2] == pytest.approx([0, 1], abs=0.025)
    if path.suffix in (".wav", ".rf64", ".flac", ".aiff", ".caf", ".w64"):  # libsndfile trusts the header.
        assert len(soundfile.read(path)[0]) == len(audio)


@contextlib.contextmanager
def room_for(size_bytes):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_is_on_the_disk_plays_at_any_moment(tmp_path, suffix):
    with recording(path := tmp_path / f"take{suffix}") as writer:
        play(writer, 0, 2)
        assert list(tmp_path.iterdir()) == [path]
        assert_plays(shutil.copy(path, tmp_path / f"killed{suffix}"), 1.3)
    assert_plays(path, 2)
    audio, reader = read(path)
    assert reader.remarks == []
    assert len(audio) == 96000 or suffix in (".aac", ".mts")


@needs_ffmpeg
@pytest.mark.parametrize("is_at_the_end", [False, True])
@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff", ".mp3", ".ogg", ".opus", ".m4a", ".mka", ".avi", ".mts"])
def test_what_fitted_on_a_full_disk_plays(tmp_path, suffix, is_at_the_end):
    path, failure = tmp_path / f"take{suffix}", ""
    try:
        with contextlib.ExitStack() as full, recording(path) as writer:
            play(writer, 0, 2)
            full.enter_context(room_for(path.stat().st_size + 101))
            play(writer, 2, 2 if is_at_the_end else 4)
    except SordinoError as error:
        failure = str(error)
    assert is_at_the_end or failure.endswith("up to there is kept")
    assert_plays(path, 1.3)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".m4a", ".mka"])
def test_a_disk_with_no_room_leaves_the_earlier_take_in_its_place(tmp_path, suffix):
    (path := tmp_path / f"take{suffix}").write_text("earlier")
    with pytest.raises(SordinoError, match=r"somewhere else$"), room_for(0), recording(path) as writer:
        play(writer, 0, 2)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


@pytest.mark.parametrize("suffix", [".wav", ".m4a"])
def test_an_error_of_another_kind_keeps_the_take(tmp_path, suffix):
    with contextlib.suppress(MemoryError), recording(path := tmp_path / f"take{suffix}") as writer:
        play(writer, 0, 1)
        raise MemoryError
    assert channels_heard(read(path)[0]) == [0, 1]


@needs_posix
def test_a_repeated_run_keeps_every_take(jackd, tmp_path, caplog):
    for seconds in 0.1, 0.2, 0.3:
        with Live(Chain(Tone()), record=tmp_path / "take.wav", seconds=seconds) as live:
            live.wait()
        if seconds == 0.1:
            (tmp_path / "take.wav").chmod(0o600)
    found = {path.name: (soundfile.info(path).duration, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()}
    assert found == {"take.earlier.wav": (0.1, 0o600), "take.earlier2.wav": (0.2, 0o600), "take.wav": (0.3, 0o600)}
    assert "is now take.earlier2.wav" in caplog.text


@pytest.mark.parametrize(
    ("verb", "name", "length"),
    [
        (["run", "gain"], "take.flac", lambda path: len(read(path)[0]) / 48000),
        (["pitch"], "take.csv", lambda path: float(path.read_text().splitlines()[-1].split(",")[0])),
    ],
)
def test_a_killed_run_leaves_its_take_beside_the_earlier(jackd, tmp_path, verb, name, length):
    (path := tmp_path / name).write_text("earlier")
    with running(*verb, "-o", path) as process:
        time.sleep(1)
        wait_until(lambda: path.stat().st_size > 700)
        process.kill()
    assert length(path) > 0.5
    assert [each.read_text() for each in tmp_path.iterdir() if each != path] == ["earlier"]


def test_a_table_and_a_midi_file_stay_whole_on_a_full_disk(tmp_path):
    def fill_table():
        with open_pitch_table(tmp_path / "take.csv", is_live=True) as table:
            for _ in range(100):
                table.write(np.zeros((1, 88), np.float32))

    def fill_journal():
        with open_take(tmp_path / "take.mid") as take:
            journal = Journal(take)
            for second in itertools.takewhile(lambda _: not take.failure, range(100)):
                journal.add([Message(second, 0x90, 60, 90), Message(second + 0.5, 0x80, 60, 0)], [])

    for fill in fill_table, fill_journal:
        with room_for(203), pytest.raises(SordinoError, match="up to there is kept"):
            fill()
    assert (tmp_path / "take.csv").read_text() == "".join(f"{row / 100:.2f}\n" for row in range(40))
    assert list(read_score(tmp_path / "take.mid").notes["start_s"]) == pytest.approx(range(17))
