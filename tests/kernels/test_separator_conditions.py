"""The separator in a room, beside players and talkers who have no notes, and with drums."""

import numpy as np
import pytest
from helpers import level_db, noise, noisy_speech
from made_up_music import RATE, opened, score_of, sdr, separated, tone, trio

from sordino import Chain, Denoise, Score, separate
from sordino.kernels.harmonic.corrector import LEAST_CLAIM, MOST_NEPERS, TONES, TRUSTED
from sordino.kernels.harmonic.evidence import BINS
from sordino.kernels.harmonic.room import LATE_SHARE
from sordino.rt.plugins.separate import CORRECTOR, Separate

pytestmark = pytest.mark.slow


def in_hall(stems, rt60_s):
    """The tail has as much energy as the direct sound."""
    times_s = np.arange(int(rt60_s * RATE)) / RATE
    tails = np.random.default_rng(0).standard_normal((len(stems), len(times_s))) * 1000 ** (-times_s / rt60_s)
    responses = tails / np.linalg.norm(tails, axis=1, keepdims=True) + (times_s == 0)
    size = stems.shape[1] + len(times_s)
    return np.fft.irfft(np.fft.rfft(stems, size) * np.fft.rfft(responses, size))[:, : stems.shape[1]].astype(np.float32)


def separator_after(audio, score):
    stream = opened(score)
    stream.process(audio)
    return stream, stream.state_of(Separate).separator


def test_the_rooms_decay_is_learned():
    stems, score = trio(repeats=4)
    dry_s, room_s, hall_s = (
        separator_after(heard.sum(0), score)[1].masks.room.decay_s()
        for heard in (stems, in_hall(stems, 0.7), in_hall(stems, 2))
    )
    assert dry_s < 0.03 < room_s < 0.7 * hall_s
    assert hall_s == pytest.approx(2 / np.log(1e6), rel=0.5)


def test_reverberation_builds_up_by_one_pole():
    stream, separator = separator_after(tone(60, 1)[: RATE // 2], score_of([(0, 1, 0, 60)], parts=1))
    room, before = separator.masks.room, separator.masks.room.late[0].copy()
    stream.process(tone(60, 1)[RATE // 2 :][: separator.hops_per_frame * separator.hop_frames])
    bands = np.digitize(np.arange(len(before)) * room.bin_hz, [400, 1000, 2500])
    poles = np.exp(-separator.atoms.frame_s / room.decays_s[bands])
    expected = poles * before + (1 - poles) * LATE_SHARE * separator.masks.direct[0] ** 2
    assert np.linalg.norm(room.late[0] - expected) < 1e-3 * np.linalg.norm(expected)


def test_in_a_hall_each_part_keeps_its_reverberation():
    stems, score = trio(repeats=3)
    stems = in_hall(np.pad(stems, ((0, 0), (0, RATE))), 1.5)
    outputs, last_chord = separated(stems.sum(0), score), slice(-RATE + RATE // 5, None)
    assert sdr(stems, outputs) > 6
    assert level_db(outputs[-1, last_chord]) < level_db(stems.sum(0)[last_chord]) - 10


@pytest.mark.parametrize("part", range(3))
def test_a_part_with_notes_leaves_the_others_their_partials(part):
    stems, score = trio(repeats=2)
    notes = score.notes[score.notes["part"] == part]
    notes["part"] = 0
    own, others, _ = separated(stems.sum(0), Score(("own",), notes), others="others")
    assert sdr([stems[part], stems.sum(0) - stems[part]], [own, others]) > 5


def test_a_talker_over_the_music_gets_a_stem_and_steady_noise_stays_in_the_residual():
    stems, score = trio()
    talk = np.resize(Chain(Denoise()).render(noisy_speech(RATE), RATE), stems.shape[1])
    talk *= stems.sum(0).std() / talk.std()
    assert sdr([talk], [separate(stems.sum(0) + talk, RATE, score, others="voice")["voice"]]) > 6
    hiss = noise(stems.shape[1], level=0.02)
    outputs = separate(stems.sum(0) + hiss, RATE, score, others="voice")
    assert level_db(outputs["voice"]) < level_db(outputs["residual"]) - 6


def beat():
    """A kick and a hi-hat take turns."""
    times_s = np.arange(RATE // 2) / RATE
    kick = 0.4 * np.sin(2 * np.pi * 70 * times_s) * np.exp(-times_s / 0.06)
    hi_hat = np.diff(noise(len(times_s) + 2, level=0.1), 2) * np.exp(-times_s / 0.04)
    strokes = [(n / 2, n / 2, 0, (36, 42)[n % 2], True) for n in range(12)]
    return np.tile(np.concatenate([kick, hi_hat]), 6), score_of(strokes, parts=1)


def test_each_drum_learns_a_spectrum_of_its_own():
    _, separator = separator_after(*beat())
    kick_hz, hi_hat_hz = separator.masks.drums.spectra[[36, 42]].argmax(axis=1) * separator.atoms.bin_hz
    assert kick_hz == pytest.approx(70, abs=20)
    assert hi_hat_hz > 4000


def test_drums_take_their_strokes_and_not_a_singer_without_notes():
    drums, score = beat()
    singer = tone(64, 6, vibrato_cents=30)
    outputs = separated(drums + singer, score)
    assert min(sdr([drums], outputs[:1]), sdr([singer], outputs[1:])) > 8


@pytest.mark.parametrize("offline", [False, True])
def test_a_cymbal_keeps_its_long_ring(offline):
    times_s = np.arange(3 * RATE) / RATE
    crashes = np.tile(np.diff(noise(len(times_s) + 1, level=0.1)) * np.exp(-times_s / 0.7), 3)
    score = score_of([(0, 9, 0, 60), *((3 * n, 3 * n, 1, 49, True) for n in range(3))], parts=2)
    stems = separate(crashes + tone(60, 9), RATE, score, offline=offline)
    assert sdr([crashes], [stems["part1"]]) > 7
    np.testing.assert_allclose(sum(stems.values()), crashes + tone(60, 9), atol=1e-5)


def test_the_corrector_equals_its_equations():
    stems, score = trio()
    separator = separator_after(np.zeros(0), score)[1]
    frame_hops = separator.hops_per_frame  # It runs a third of a frame after the fit.
    _, separator = separator_after(stems.sum(0)[: (80 * frame_hops + frame_hops // 3) * separator.hop_frames], score)
    corrector, masks, rows = separator.corrector, separator.masks, len(separator.masks.shares)
    with np.load(CORRECTOR) as weights:
        hidden = weights["common.weights"] @ corrector.common.inputs.reshape(-1, BINS)
        hidden = hidden + weights["layers.first.weights"] @ corrector.own_inputs.reshape(rows, -1, BINS)
        hidden += weights["common.biases"].reshape(-1, BINS)
        for layer in ("layers.second", "layers.last"):
            hidden = weights[f"{layer}.weights"] @ hidden.clip(0) + weights[f"{layer}.biases"].reshape(-1, BINS)
    loose = 0.5 * (masks.unexplained + separator.atoms.floor) * np.stack([masks.voiced, 1 - masks.voiced])
    powers = ((masks.held + masks.tails + np.pad(loose, ((rows - 2, 0), (0, 0)))) ** 2 + masks.room.late)[:, :BINS]
    claims = (powers / powers.sum(0) + LEAST_CLAIM) * np.exp(hidden[:, TONES].clip(-MOST_NEPERS, MOST_NEPERS))
    np.testing.assert_allclose(corrector.trusts, 1 / (1 + np.exp(-hidden[:, TRUSTED])), atol=1e-4)
    np.testing.assert_allclose(corrector.tone_shares, claims / claims.sum(0), atol=1e-3)
    np.testing.assert_allclose(masks.shares.sum(0), 1, atol=1e-5)
