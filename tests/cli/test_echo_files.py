"""The reference as a file: where it begins, which one goes with which recording, and what is refused."""

import numpy as np
import pytest
import soundfile
from echoes import echo_of, room, talk
from helpers import level_db, messages, sordino

from sordino import Chain, Echo, UsageError
from sordino.rt.tasks.files import render_file

RATE = 16_000
FAR = talk(RATE, 8, seed=1)
MIC = echo_of(FAR, room(0, RATE, 0.05))


def written(path, audio):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio, RATE, "FLOAT")
    return path


def has_no_echo(path):
    return level_db(soundfile.read(path)[0][-3 * RATE :]) < level_db(MIC) - 25


@pytest.mark.parametrize(("mic", "far", "told"), [(MIC, FAR[2 * RATE :], "after"), (MIC[2 * RATE :], FAR, "before")])
def test_a_reference_that_begins_at_another_time_is_lined_up(tmp_path, mic, far, told):
    source, side = written(tmp_path / "mic.wav", mic), written(tmp_path / "far.wav", far)
    (remark,) = render_file(Chain(Echo()), source, tmp_path / "out.wav", side=side)
    assert f"s {told} its place" in remark
    assert has_no_echo(tmp_path / "out.wav")


@pytest.mark.parametrize("far", [FAR, talk(RATE, 8, seed=2, pitch_hz=210), 0 * FAR, FAR[:0]])
def test_any_other_reference_is_heard_as_a_stream_would(tmp_path, far):
    source, side = written(tmp_path / "mic.wav", MIC), written(tmp_path / "far.wav", far)
    assert render_file(Chain(Echo()), source, tmp_path / "out.wav", side=side) == []
    expected = Chain(Echo()).render(MIC, RATE, side=np.pad(far, (0, len(MIC) - len(far))))
    assert np.array_equal(soundfile.read(tmp_path / "out.wav", dtype="float32")[0], expected)


def test_damage_is_laid_to_the_reference_and_a_file_is_not_its_own(tmp_path):
    source, side = written(tmp_path / "mic.wav", MIC), written(tmp_path / "far.wav", np.array([0, np.nan]))
    (remark,) = render_file(Chain(Echo()), source, tmp_path / "out.wav", side=side)
    assert remark.startswith(f"{side}: 1 NaN")
    with pytest.raises(UsageError, match="microphone's file itself"):
        render_file(Chain(Echo()), source, tmp_path / "out.wav", side=source)


def test_a_folder_takes_one_reference_or_a_folder_of_namesakes(tmp_path):
    for name in ("day/a.wav", "b.wav"):
        written(tmp_path / "mics" / name, MIC)
    far = written(tmp_path / "played/day/a.wav", FAR)
    result = sordino("run", "echo", tmp_path / "mics", "--side", tmp_path / "played", "-o", tmp_path / "paired")
    assert (result.returncode, "b.wav: cannot be read" in messages(result)[0]) == (1, True)
    assert sordino("run", "echo", tmp_path / "mics", "--side", far, "-o", tmp_path / "all").returncode == 0
    assert all(has_no_echo(tmp_path / name) for name in ("paired/day/a.wav", "all/day/a.wav", "all/b.wav"))


def test_a_whole_recording_needs_its_side_and_mono_may_have_either_shape():
    stream = Chain(Echo()).open(RATE)
    assert stream.process(bytes(18), side=FAR[:9, None]) == bytes(18)
    for call in (lambda: stream.render(MIC), lambda: list(stream.aligned([MIC]))):
        with pytest.raises(UsageError, match="needs a second input"):
            call()
