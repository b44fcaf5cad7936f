"""Output appears whole or not at all, and pipes flow."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from audio_files import ffmpeg, needs_ffmpeg, read, sweep, write
from helpers import needs_posix

from sordino.rt.base.atomic import PIPE, refuse_overwriting, whole_or_nothing
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.io.audiofile.formats import RAW_FORMATS, AudioFormat
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.io.audiofile.writer import open_writer


@pytest.fixture
def pipe():
    outlet, inlet = os.pipe()
    with os.fdopen(outlet) as reading, os.fdopen(inlet, "w") as writing:
        yield reading, writing


def test_interrupted_output_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "a.png").write_text("earlier")

    def interrupted():
        with whole_or_nothing(path) as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


@pytest.mark.parametrize("share", [0.5, 1.0])
@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".m4a", ".mka"])
def test_running_out_of_room_leaves_the_earlier_file(tmp_path, suffix, share):
    resource = pytest.importorskip("resource")
    path = write(tmp_path / f"a{suffix}", sweep())
    earlier, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(earlier)) - 10, limits[1]))
    try:
        with pytest.raises(SordinoError, match=rf"a\{suffix}: .*File too large"):
            write(path, sweep())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], earlier)


def test_folders_are_made_and_permissions_follow_the_umask(tmp_path):
    (tmp_path / "plain").touch()
    assert write(tmp_path / "new/folder/a.wav", sweep()).stat().st_mode == (tmp_path / "plain").stat().st_mode
    with pytest.raises(SordinoError, match=r"a\.wav: cannot be written"):
        write(tmp_path / "plain/a.wav", sweep())
    with pytest.raises(UsageError, match="is a folder"):
        write(tmp_path / "new", sweep())


def test_an_input_is_never_the_output(tmp_path):
    source = write(tmp_path / "in.wav", sweep())
    (tmp_path / "soft.wav").symlink_to(source)
    (tmp_path / "hard.wav").hardlink_to(source)
    for name in ("in.wav", "soft.wav", "hard.wav", "new/../in.wav"):
        with pytest.raises(UsageError, match="would replace the input"):
            refuse_overwriting(tmp_path / name, [tmp_path / "gone.wav", source])
    refuse_overwriting(tmp_path / "out.wav", [source, PIPE])


@pytest.mark.parametrize("name", ["fifo", "fifo.flac"])
@needs_posix
def test_named_pipe_is_written_to_and_not_replaced(tmp_path, name):
    os.mkfifo(path := tmp_path / name)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(path.read_bytes)
        write(path, sweep())
    (tmp_path / "received").write_bytes(received.result())
    np.testing.assert_allclose(read(tmp_path / "received")[0], sweep(), atol=2**-16)
    assert path.is_fifo()


@pytest.mark.parametrize("subtype", RAW_FORMATS.values())
@pytest.mark.parametrize("raw", [False, True])
def test_each_block_crosses_a_pipe_at_once(pipe, monkeypatch, subtype, raw):
    monkeypatch.setattr(sys, "stdin", pipe[0])
    monkeypatch.setattr(sys, "stdout", pipe[1])
    format, ten_ms = AudioFormat(48000, 2, subtype), sweep(480)
    with open_writer(PIPE, format, raw=raw) as writer, open_reader(PIPE, raw=format if raw else None) as reader:
        assert (reader.format, reader.frames) == (format, None)
        writer.write(ten_ms)
        np.testing.assert_allclose(next(reader.blocks()), ten_ms, atol=2**-16)


@pytest.mark.parametrize(
    "command",
    [
        "ffmpeg -v error -f s16le -ar 48000 -ac 1 -i - -c:a pcm_s24le -f wav -",
        "sox -V0 -t s16 -r 48000 -c 1 - -b 24 -t wav -",
    ],
)
def test_wav_of_unknown_length_from_other_programs(tmp_path, monkeypatch, command):
    if not shutil.which(program := command.split()[0]):
        pytest.skip(f"{program} is not installed")
    raw = write(tmp_path / "a.raw", sweep(5001, 1), raw=True).read_bytes()
    with subprocess.Popen(command.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.buffer.write(raw)
        process.stdin.close()
        monkeypatch.setattr(sys, "stdin", process.stdout)
        audio, reader = read(PIPE)
    np.testing.assert_allclose(audio, sweep(5001, 1), atol=2**-16)
    assert (reader.frames, reader.remarks) == (None, [])


@needs_ffmpeg
def test_ffmpeg_reads_our_stream(tmp_path, capsysbinary):
    write(PIPE, sweep(), "FLOAT")
    (tmp_path / "piped").write_bytes(capsysbinary.readouterr().out)
    assert ffmpeg("-i", tmp_path / "piped", "-f", "f32le", "-") == sweep().tobytes()


def test_broken_pipe_passes(pipe, monkeypatch):
    pipe[0].close()
    with open(pipe[1].fileno(), "wb", buffering=0, closefd=False) as unbuffered:
        monkeypatch.setattr(sys, "stdout", type("Stdout", (), {"buffer": unbuffered}))
        with pytest.raises(BrokenPipeError):
            write(PIPE, sweep())


@needs_posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    write(path := tmp_path / "a.flac", sweep()).chmod(mode)
    assert write(path, sweep()).stat().st_mode & 0o777 == mode
