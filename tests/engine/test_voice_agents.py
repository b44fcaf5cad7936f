"""16-bit PCM, `reset` and the speech probability. test_docs.py runs the server of docs/voice-agents.md."""

import numpy as np
import pytest
import soundfile
import soxr
from helpers import RATE, ROOT, noise, noisy_speech

from sordino import Chain, Denoise, Gain, Highpass, Insert, Parallel, UsageError

EVERY_STEP = np.arange(-32768, 32768).astype(np.int16)


@pytest.mark.parametrize("channels", [1, 2])
def test_pcm_comes_back_in_its_own_form_rounded_and_clipped(channels):
    samples = EVERY_STEP.reshape(-1, channels)
    assert Chain().open(RATE, channels).process(samples.tobytes()) == samples.tobytes()
    stream = Chain(Gain(db=4)).open(RATE, channels)
    expected = np.rint(32768.0 * stream.process(samples / 32768)).clip(-32768, 32767).astype("<i2")
    for array in (samples, samples.astype(">i2"), np.asfortranarray(samples)):
        output = stream.process(array)
        assert (output.dtype, output.tolist()) == (np.int16, expected.tolist())
    for kind in (bytes, bytearray, memoryview):
        assert stream.process(kind(samples.tobytes())) == expected.tobytes()
    assert stream.process(b"") == b""


@pytest.mark.parametrize(
    ("block", "cause"),
    [(bytes(6), "4 bytes each"), (np.zeros((4, 2), np.int32), "int32"), (np.zeros(4, np.int16), "shaped")],
)
def test_other_pcm_is_refused(block, cause):
    with pytest.raises(UsageError, match=cause):
        Chain().open(RATE, 2).process(block)


def test_a_reset_stream_is_a_new_one_with_the_settings_of_the_old():
    def chain(db, mix):
        return Chain(Parallel(Chain(), Denoise()), Insert(Highpass(), mix=mix), Gain(db=db))

    audio, stream = noisy_speech(seconds=1), chain(0, 1).open(RATE)
    stream.map("cc7=gain.db")
    stream.process(audio[:12_345])
    stream.change({"gain.db": -6, "highpass.mix": 0.5})
    stream.send(10, bytes([0xB0, 7, 0]))
    stream.reset()
    assert (stream.statistics.seconds, len(stream.mappings)) == (0, 1)
    assert np.array_equal(stream.process(audio), chain(-6, 0.5).open(RATE).process(audio))


def test_a_reset_during_a_fade_leaves_only_the_new_chain():
    stream, audio = Chain(Highpass()).open(RATE), noise(RATE // 10)
    stream.process(audio)
    stream.replace(quieter := Chain(Gain(db=-6)))
    stream.process(audio[:100])
    stream.reset()
    assert np.array_equal(stream.process(audio), quieter.render(audio, RATE))


def probabilities(audio, rate_hz):
    stream = Chain(Denoise(music="remove")).open(rate_hz, audio[0].size)
    blocks = np.array_split(audio, 50 * len(audio) // rate_hz)
    return np.array([(stream.process(block), stream.state_of(Denoise).speech_probability)[1] for block in blocks])


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 48_000])
def test_the_speech_probability_tells_speech_from_noise_and_silence_in_any_channel(rate_hz):
    speech, own_rate_hz = soundfile.read(ROOT / "rt/demo/clips/noisy_speech.flac")
    speech, hiss = soxr.resample(speech, own_rate_hz, rate_hz)[: 3 * rate_hz], noise(3 * rate_hz)
    spoken, unspoken = probabilities(np.pad(speech, (0, rate_hz)), rate_hz), probabilities(hiss, rate_hz)
    assert np.mean(spoken[:150] > 0.5) > 0.4
    assert max(spoken[-25:].max(), unspoken[25:].max()) < 0.1
    for pair in ((speech, hiss), (hiss, speech)):
        both = probabilities(np.stack(pair, axis=1), rate_hz)
        assert both == pytest.approx(np.maximum(spoken[:150], unspoken), abs=1e-3)


def test_without_a_running_network_there_is_no_probability():
    for state in (Chain(Denoise(tracker="spp")).open(RATE).state_of(Denoise), Denoise()):
        with pytest.raises(UsageError, match=r"network|running"):
            _ = state.speech_probability
