import numpy as np
import pytest
from helpers import DATA, harmonic_tone

from sordino.kernels.pitch.decoders import KeyTracker
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.rt.base.errors import SordinoError
from sordino.rt.music.note_network import ENSEMBLE, PIANO, NetworkRunner, late_outputs, pick_notes
from sordino.rt.tasks.music.pitches import hear_late

RATE = 16_000


def late_pitches(blocks, rate=RATE):
    return np.concatenate(list(hear_late((block[:, None] for block in blocks), rate)))


def late_notes(blocks):
    return pick_notes(late_outputs(PIANO, blocks, RATE), 0.01)


def live_events(audio, rate=RATE, *, is_wary=False):
    """Return the strikes, as (key, time, time of the decision), and the released keys."""
    integers = ("released", "velocities", "held_hops", "faint_hops", "is_spent", "trial_hops")
    floats = ("ages_hops", "touches", "heard_ages_hops", "best_chances")
    tracker = KeyTracker(**{name: np.zeros(KEYS) for name in (*integers, *floats)})
    strikes, releases = [], []
    for hop, live in enumerate(NetworkRunner(PIANO, rate).hear(audio)[0], 1):
        tracker.step(live, is_wary)
        releases += list(LOWEST_KEY + np.flatnonzero(tracker.released))
        for key in np.flatnonzero(tracker.velocities):
            strikes.append((LOWEST_KEY + key, (hop - tracker.ages_hops[key]) / 100, hop / 100))
    return strikes, releases


@pytest.mark.parametrize("weights", [PIANO, ENSEMBLE], ids=lambda path: path.stem)
def test_the_kernel_answers_as_pytorch_did(weights):
    with np.load(DATA / "note_references" / weights.name) as stored:
        listener = NetworkRunner(weights, stored["rate_hz"], is_bare=True)
        outputs = np.concatenate(listener.hear(stored["audio"].astype(np.float32)), axis=1)
        np.testing.assert_allclose(outputs[stored["hops"]], stored["outputs"], atol=2e-3)


def test_block_size_changes_nothing():
    audio, listener = harmonic_tone(60, 0.1, seconds=0.4), NetworkRunner(PIANO, RATE)
    pieces = [listener.hear(block)[1] for block in np.split(audio, [1, 100, 777, 778, 3000])]
    np.testing.assert_array_equal(np.concatenate(pieces), NetworkRunner(PIANO, RATE).hear(audio)[1])


@pytest.mark.parametrize(("rate", "gain"), [(8_000, 1), (22_050, 1e-3), (44_100, 3e4), (192_000, 1)])
def test_a_detuned_chord_is_heard_at_any_rate_and_level(rate, gain):
    chord = [50.25, 59.0, 66.75]
    pitches = late_pitches([gain * sum(harmonic_tone(pitch, 0.2, rate) for pitch in chord)], rate)
    assert not pitches[:15].any()
    assert not pitches[40:140, 3:].any()
    np.testing.assert_allclose(pitches[40:140, :3], np.tile(chord, (100, 1)), atol=0.15)


def test_struck_notes_are_found_live_and_offline():
    played = [(55, 0.2), (64, 0.6), (72, 1.0)]
    audio = np.r_[
        sum(harmonic_tone(key, start, decay_per_s=3) for key, start in played), np.zeros(RATE // 2, np.float32)
    ]
    strikes, releases = live_events(audio)
    notes = late_notes([audio])
    np.testing.assert_allclose([strike[:2] for strike in strikes], played, atol=0.02)
    np.testing.assert_allclose([(note.key, note.start_s) for note in notes], played, atol=0.02)
    assert all(decided - start < 0.06 for (_, _, decided), (_, start) in zip(strikes, played, strict=True))
    assert sorted(releases) == [55, 64, 72]
    np.testing.assert_allclose(live_events(audio, is_wary=True)[0], np.add(strikes, (0, 0, 0.06)), atol=1e-6)


def test_late_notes_and_pitches_do_not_depend_on_the_blocks():
    audio = sum(harmonic_tone(key, start, decay_per_s=3) for key, start in [(55, 0), (64, 0.6), (72, 1.4)])
    blocks = np.split(audio, np.cumsum(np.random.default_rng(0).integers(0, 700, 60)))
    assert [note.key for note in late_notes(blocks)] == [55, 64, 72]
    assert late_notes(blocks) == late_notes([audio])
    np.testing.assert_array_equal(late_pitches(blocks), late_pitches([audio]))


@pytest.mark.parametrize(("hiss", "mains_hz"), [(0, 0), (0.01, 0), (1e-4, 50), (1e-4, 60)])
def test_silence_hiss_and_hum_give_no_notes(hiss, mains_hz):
    times = np.arange(2 * RATE) / RATE
    hum = sum(0.01 * np.sin(2 * np.pi * h * mains_hz * times) / h for h in (1, 2, 3, 5))
    audio = (hum + np.random.default_rng(0).normal(0, hiss, len(times))).astype(np.float32)
    assert not late_pitches([audio]).any()
    assert not late_notes([audio])
    assert not live_events(audio)[0]


def test_weights_of_another_version_are_refused(tmp_path):
    np.savez(tmp_path / "old.npz", version=0)
    with pytest.raises(SordinoError, match="version 0"):
        NetworkRunner(tmp_path / "old.npz", RATE)
