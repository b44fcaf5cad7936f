"""The echo canceller, on arrays and files."""

import numpy as np
import pytest
import soundfile
import soxr
from echoes import echo_of, ratio_db, room, scenes, talk
from helpers import in_blocks, level_db, messages, noise, noisy_speech, sordino

from sordino import Chain, Denoise, Echo, Gain, UsageError
from sordino.rt.demo.quartet import perform, quartet

RATE = 16_000
FAR, NEAR = talk(RATE, 10, seed=1), talk(RATE, 10, seed=2, pitch_hz=210)
ECHOES = scenes(FAR, RATE)


@pytest.mark.parametrize("scene", ECHOES)
def test_echo_is_gone_within_two_seconds_of_a_start_or_a_change(scene):
    mic, late = ECHOES[scene], slice(7 * RATE, None)
    assert ratio_db(mic[late], Chain(Echo()).render(mic, RATE, side=FAR)[late]) > 20


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100, 48_000])
def test_the_filter_alone_subtracts_the_echo_under_a_talker(rate):
    far, near = talk(rate, 8, seed=1), talk(rate, 8, seed=2, pitch_hz=210)
    echo, late = echo_of(far, room(0, rate, 0.1)), slice(5 * rate, None)
    left = Chain(Echo(reduce=0)).render(echo + near, rate, side=far) - near
    assert ratio_db(echo[late], left[late]) > 10


def test_each_microphone_loses_the_echo_of_each_loudspeaker():
    played = np.stack([FAR, talk(RATE, 10, seed=3)], axis=1)
    mic = np.stack([sum(echo_of(played[:, n], room(2 * m + n, RATE, 0.05)) for n in range(2)) for m in range(2)], 1)
    left = Chain(Echo(reduce=0)).render(mic, RATE, side=played)
    assert min(ratio_db(mic[-3 * RATE :, m], left[-3 * RATE :, m]) for m in range(2)) > 15


def test_a_silent_reference_changes_nothing():
    mic = NEAR + noise(len(NEAR), level=0.003)
    np.testing.assert_allclose(Chain(Echo()).render(mic, RATE, side=0 * FAR), mic, atol=1e-5)
    plain = Chain(Denoise()).render(mic, RATE)
    np.testing.assert_allclose(Chain(Denoise(echo=True)).render(mic, RATE, side=0 * FAR), plain, atol=1e-5)


def test_with_headphones_the_talker_is_untouched_after_the_first_moment():
    output = Chain(Echo()).render(NEAR, RATE, side=FAR)
    np.testing.assert_allclose(output[2 * RATE :], NEAR[2 * RATE :], atol=1e-5)


@pytest.mark.parametrize("first", [1500, 2500, 7000])
def test_a_held_note_is_not_taken_for_echo(first):
    note = 0.1 * np.cos(2 * np.pi * 500 * np.arange(4 * RATE) / RATE)
    output = Chain(Echo()).render(note, RATE, side=FAR[first : first + len(note)])
    np.testing.assert_allclose(output[2 * RATE :], note[2 * RATE :], atol=1e-5)


def test_with_headphones_a_talker_who_began_first_is_never_turned_down():
    mic, far = np.pad(NEAR, (RATE, 0))[: len(NEAR)], np.pad(FAR, (2 * RATE, 0))[: len(FAR)]
    np.testing.assert_allclose(Chain(Echo()).render(mic, RATE, side=far), mic, atol=1e-5)


def test_a_backing_track_is_taken_out_from_under_a_singer():
    track = sum(perform(quartet(), RATE).values())[: len(NEAR)]
    track = 0.05 * track / track.std()
    turns = np.cumsum(330 * 2 ** (np.arange(len(track)) // 9000 % 5 / 6)) / RATE
    turns += 0.3 * np.sin(2 * np.pi * 5.5 * np.arange(len(track)) / RATE)
    voice = sum(0.05 / n * np.sin(2 * np.pi * n * turns) for n in range(1, 8)) * (np.arange(len(track)) > 2 * RATE)
    echo, late = echo_of(track, room(0, RATE, 0.05)), slice(4 * RATE, None)
    left = Chain(Echo()).render(echo + voice, RATE, side=track) - voice
    assert ratio_db(echo[late], left[late]) > 10


def test_an_echo_that_has_gone_is_given_up():
    far, near = talk(RATE, 16, seed=1), talk(RATE, 16, seed=2, pitch_hz=210)
    mic = np.where(np.arange(len(far)) < 4 * RATE, echo_of(far, room(0, RATE, 0.05)), near)
    output = Chain(Echo()).render(mic, RATE, side=far)
    assert ratio_db(near[7 * RATE :], (output - near)[7 * RATE :]) > 15
    np.testing.assert_allclose(output[14 * RATE :], near[14 * RATE :], atol=1e-5)


def test_the_reference_does_not_reach_a_microphone_that_falls_silent():
    mic = ECHOES["a plain room"] * (np.arange(len(FAR)) < 5 * RATE)
    assert level_db(Chain(Echo()).render(mic, RATE, side=FAR)[5 * RATE + 800 :]) < level_db(FAR) - 50


def test_block_sizes_do_not_matter_and_no_delay_is_added_to_the_denoiser():
    mic, far = ECHOES["a plain room"][: 2 * RATE], FAR[: 2 * RATE]
    stream, chain = Chain(Denoise(echo=True)).open(RATE), Chain(Denoise(echo=True))
    pieces = [stream.process(mic[at : at + 173], side=far[at : at + 173]) for at in range(0, len(mic), 173)]
    np.testing.assert_array_equal(np.concatenate(pieces), chain.open(RATE).process(mic, side=far))
    assert stream.latency_frames == Chain(Denoise()).open(RATE).latency_frames
    assert np.isfinite(in_blocks(stream, mic, [160])).all()


def test_the_side_may_be_pcm_too():
    mic, far = ((32768 * each[: 2 * RATE]).astype(np.int16) for each in (ECHOES["a plain room"], FAR))
    output = np.frombuffer(Chain(Echo()).open(RATE).process(mic.tobytes(), side=far.tobytes()), np.int16)
    np.testing.assert_allclose(output, 32768 * Chain(Echo()).open(RATE).process(mic / 32768, side=far / 32768), atol=1)


def test_echo_is_not_taken_for_speech():
    def mean_probability(plugin, mic, side):
        stream, values = Chain(plugin).open(RATE), []
        for at in range(0, len(mic), 320):
            stream.process(mic[at : at + 320], side=side[at : at + 320] if plugin.echo else None)
            values.append(stream.state_of(Denoise).speech_probability)
        return np.mean(values)

    far = noisy_speech(RATE, 4)
    mic = echo_of(far, room(0, RATE, 0.05))
    assert mean_probability(Denoise(echo=True), mic, far) < 0.3 * mean_probability(Denoise(), mic, far)


def test_a_side_that_does_not_fit_is_refused():
    with pytest.raises(UsageError, match="shaped like the block"):
        Chain(Echo()).open(RATE).process(NEAR[:10], side=FAR[:9])
    with pytest.raises(UsageError, match="nothing in the chain hears"):
        Chain(Gain()).open(RATE).process(NEAR[:10], side=FAR[:10])
    with pytest.raises(UsageError, match="needs a second input"):
        Chain(Echo()).render(NEAR, RATE)


def test_on_files_the_reference_may_have_another_format(tmp_path):
    mic, far, out = (tmp_path / f"{name}.wav" for name in ("mic", "far", "out"))
    soundfile.write(mic, np.pad(ECHOES["a plain room"], (0, RATE)), RATE)
    soundfile.write(far, soxr.resample(FAR, RATE, 44_100)[:, None].repeat(2, axis=1), 44_100)
    for verb in (["denoise", mic, "--echo", far], ["run", "echo", mic, "--side", far]):
        assert sordino(*verb, "-o", out).returncode == 0
        output = soundfile.read(out)[0]
        assert len(output) == 11 * RATE
        assert level_db(output[3 * RATE :]) < level_db(FAR) - 25
    for wrong, cause in (([mic, "--echo", "-o", out], "name that file"), ([mic, "--echo", far, "-o", far], "far.wav")):
        result = sordino("denoise", *wrong)
        assert result.returncode
        assert cause in messages(result)[0]
