import pickle

import numpy as np
import pytest
import soundfile
from helpers import ROOT, in_blocks, noise
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_music import RATE, opened, score_of, sdr, separated, tone, trio

from sordino import Chain, UsageError, separate
from sordino.kernels.harmonic.kalman import CONDITIONING, MISFIT_S, SINUSOIDS, STATES, SinusoidFilter
from sordino.kernels.harmonic.notes import POLYPHONY
from sordino.kernels.harmonic.timbre import piano_inharmonicity
from sordino.kernels.jit import Floats, f32
from sordino.rt.contract.plugin import Plugin
from sordino.rt.io.midi.reader import read_score
from sordino.rt.plugins.separate import Separate
from sordino.rt.tasks.music.passes import backwards

pytestmark = pytest.mark.slow

ENSEMBLES = ROOT.parent / "shared/data/music/ensemble"


class OneStep(Plugin):
    """Filters a step whose drift Python has filled in, and smooths back to the first of four."""

    kalman: SinusoidFilter
    smoothed: Floats

    def layout(self, arena):
        self.kalman.layout(arena, 1, 9, 4, 5)
        self.smoothed = arena.floats(STATES)

    def init(self):
        self.kalman.init(self.rate_hz)

    def process(self, block):
        self.kalman.filter(0, block.input(0), f32(100))
        self.kalman.start_smoothing(0, self.smoothed)
        for step in range(self.kalman.step, 0, -1):
            self.kalman.look_back(0, step, self.smoothed)
        self.kalman.advance()


def test_the_filter_and_smoother_equal_the_textbooks():
    random, stream = np.random.default_rng(0), Chain(OneStep()).open(8000)
    state = stream.state_of(OneStep)
    kalman = state.kalman
    kalman.bases[:], kalman.variances[:] = random.normal(size=(36, STATES)), random.uniform(0, 0.1, (4, STATES))
    kalman.swells[:], kalman.wobbles[:] = random.normal(0, 0.2, (2, 4, STATES))
    kalman.keeps[:], kalman.groups[:] = (
        random.uniform(0.8, 1, (4, STATES)),
        np.tile(random.integers(0, 5, (4, SINUSOIDS)), 2),
    )
    mean, covariance, misfit, history = np.zeros(STATES), np.zeros((STATES, STATES)), 0, []
    for step, samples in enumerate(random.normal(size=(4, 9))):
        stream.process(samples)
        keep, group = np.diag(kalman.keeps[step]), kalman.groups[step]
        shared = sum(np.outer(each[step], each[step]) for each in (kalman.swells, kalman.wobbles)) * (
            group == group[:, None]
        )
        mean, covariance = keep @ mean, keep @ covariance @ keep + np.diag(kalman.variances[step]) + shared
        predicted, floor = (mean, covariance), 0.1 + CONDITIONING * covariance.diagonal().max()
        for basis, sample in zip(kalman.bases[9 * step :], samples, strict=False):
            gain, error = covariance @ basis / (basis @ covariance @ basis + misfit + floor), sample - basis @ mean
            mean, covariance = mean + gain * error, covariance - np.outer(gain, basis @ covariance)
            misfit += (error**2 - misfit) / (8000 * MISFIT_S)
        history.append((keep, *predicted, mean, covariance))
    np.testing.assert_allclose(kalman.amplitudes[0], mean, atol=1e-5)
    np.testing.assert_allclose(kalman.covariances, covariance, atol=1e-5)
    for earlier, later in zip(history[-2::-1], history[::-1], strict=False):  # Rauch, Tung and Striebel's form.
        mean = earlier[3] + earlier[4] @ later[0] @ np.linalg.solve(later[2], mean - later[1])
    np.testing.assert_allclose(state.smoothed, mean, atol=1e-5)


@pytest.mark.parametrize(("rate", "latency_ms"), [(8000, 3), (11_025, 12), (44_100, 3), (48_000, 12), (192_000, 100)])
def test_colliding_parts_come_apart_within_the_latency_and_sum_to_the_input(rate, latency_ms):
    stems, score = trio(rate)
    assert opened(score, rate, latency_ms=latency_ms).latency_frames <= latency_ms * rate / 1000
    outputs = separated(stems.sum(0), score, rate, latency_ms=latency_ms)
    assert sdr(stems, outputs) > 9
    np.testing.assert_allclose(outputs.sum(0), stems.sum(0), atol=1e-6)


@settings(max_examples=5)
@given(st.lists(st.integers(1, 3000), min_size=1, max_size=8))
def test_block_size_changes_nothing(sizes):
    stems, score = trio()
    assert np.array_equal(in_blocks(opened(score), stems.sum(0), sizes), opened(score).process(stems.sum(0)))


@pytest.mark.parametrize("scale", [1e-4, 3e4])
def test_the_level_does_not_matter(scale):
    stems, score = trio()
    assert sdr(scale * stems, separated(scale * stems.sum(0), score)) == pytest.approx(
        sdr(stems, separated(stems.sum(0), score)), abs=0.5
    )


@pytest.mark.parametrize("filler", [0, np.nan, 100])
def test_it_recovers_from_a_gap_or_a_spike(filler):
    stems, score = trio(repeats=2)
    mixture = stems.sum(0)
    mixture[20_000 : 20_010 if filler > 1 else 40_000] = filler
    assert sdr(stems[:, -50_000:], separated(mixture, score)[:, -50_000:]) > 9


def test_a_dc_offset_stays_out_of_the_parts():
    stems, score = trio()
    assert sdr(stems, separated(stems.sum(0) + 5 * stems.std(), score)) == pytest.approx(
        sdr(stems, separated(stems.sum(0), score)), abs=0.5
    )


def test_silence_stays_zeros():
    assert not separated(np.zeros(RATE, np.float32), trio()[1]).any()


def test_a_tuning_note_leaves_no_trace_on_the_music_after_it():
    stems, score = trio()
    after_silence, after_tuning = (
        separated(np.concatenate([level * tone(69, 3), np.zeros(RATE), stems.sum(0)]), score.fitted(offset_s=4))
        for level in (0, 1)
    )
    assert sdr(after_silence[:3], after_tuning[:3]) > 25


def test_a_late_first_chord_does_not_spoil_the_music_after_it():
    stems, score = trio()
    score.notes["start_s"][:3] = 0.45
    assert sdr(stems[:, RATE:], separated(stems.sum(0), score)[:3, RATE:]) > 9.4


def test_what_has_no_note_is_the_residual():
    played, stranger = np.pad(tone(60, 1), (RATE, RATE)), tone(78, 3, slope=2)
    part, residual = separated(played + stranger, score_of([(1, 2, 0, 60)], parts=1))
    assert not part[: RATE - 300].any()
    assert sdr([played], [part]) > 9
    assert sdr([stranger], [residual]) > 9


@pytest.mark.parametrize(("cents", "bend"), [(30, 0), (-30, 0), (180, 200)])
def test_a_note_is_followed_to_within_two_cents(cents, bend):
    stream = opened(score_of([(0, 1, 0, 57)], parts=1, bends=[(0, 0, 57, bend)]))
    stream.process(tone(57, 1, cents=cents)[: RATE // 2])
    hz = stream.state_of(Separate).separator.notes.fundamentals_hz[0]
    assert 1200 * np.log2(hz / 220) == pytest.approx(cents, abs=2)


@pytest.mark.parametrize("stiffness", [0, 1.5])
def test_a_parts_inharmonicity_is_learned(stiffness):
    pitches = [55, 60, 64, 57, 62, 65, 59, 60]
    stream = opened(score_of([(n / 2, n / 2 + 0.5, 0, pitch) for n, pitch in enumerate(pitches)], parts=1))
    stream.process(np.concatenate([tone(p, 0.5, inharmonicity=stiffness * piano_inharmonicity(p)) for p in pitches]))
    assert stream.state_of(Separate).separator.notes.timbres.stiffnesses[0] == pytest.approx(stiffness, abs=0.3)


def test_a_tail_stays_with_its_part():
    ringing = tone(60, 1) * np.minimum(np.exp(-(np.arange(RATE) / RATE - 0.5) / 0.08), 1)
    part, _ = separated(ringing, score_of([(0, 0.5, 0, 60)], parts=1))
    assert sdr([ringing[RATE // 2 :]], [part[RATE // 2 :]]) > 15


def test_drums_are_a_part_with_no_harmonics():
    stroke = noise(RATE // 2, level=0.2) * np.exp(-np.arange(RATE // 2) / RATE / 0.06)
    stems = [tone(60, 2), np.tile(stroke, 4)]
    score = score_of([(0, 2, 0, 60), *((n / 2, n / 2, 1, 38, True) for n in range(4))], parts=2)
    outputs = separated(sum(stems), score)
    assert min(sdr([stem], [output]) for stem, output in zip(stems, outputs, strict=False)) > 6


@pytest.mark.parametrize("gains", [[[1, 0.2], [0.7, 0.7], [0.2, 1]], [[1, 0.1, 0.1], [0.1, 1, 0.1], [0.1, 0.1, 1]]])
def test_where_the_parts_sit_helps(gains):
    stems, score = trio(repeats=2)
    placed = stems[..., None] * np.float32(gains)[:, None]
    assert sdr(placed, separated(placed.sum(0), score)) > sdr(stems, separated(stems.sum(0), score)) + 2


def test_past_the_polyphony_notes_are_counted_and_nothing_is_lost():
    notes = [(0.001 * n, 1, n % 3, 20 + n // 3 * 2) for n in range(POLYPHONY + 20)]
    stream, mixture = opened(score_of(notes)), noise(RATE)
    np.testing.assert_allclose(stream.render(mixture).sum(1), mixture, atol=1e-5)
    assert stream.state_of(Separate).separator.notes.dropped == 20


@given(st.integers(0, 999), st.integers(8000, 50_000), st.integers(1, 3), st.floats(3, 40))
def test_any_notes_on_any_sound_give_bounded_output(seed, rate, channels, latency_ms):
    random = np.random.default_rng(seed)
    starts_s, pitches = np.sort(random.uniform(0, 1, 60)), random.integers(0, 128, 60)
    notes = [
        (start, start + random.exponential(0.2), pitch % 3, pitch)
        for start, pitch in zip(starts_s, pitches, strict=True)
    ]
    bends = [(start, part, pitch, random.integers(-9600, 9600)) for start, _, part, pitch in notes[::4]]
    bursts = np.repeat(10 ** random.uniform(-8, 0, 10) * (random.random(10) > 0.2), rate // 10)[:, None]
    mixture = bursts * (noise(len(bursts), channels, seed=seed) + random.normal())
    stream = opened(score_of(notes, bends=bends), rate, channels, latency_ms=latency_ms)
    assert np.abs(stream.render(mixture)).max() < 10 * np.abs(mixture).max()
    assert stream.statistics.bad_output_samples == 0


@pytest.mark.parametrize(
    ("fitting", "misfits"),
    [({}, False), ({"transpose": 1}, True), ({"offset_s": 0.9}, True)],
    ids=["true", "key", "late"],
)
def test_notes_that_are_not_being_played_are_noticed_after_ten_seconds(fitting, misfits):
    pitches = np.random.default_rng(0).choice([60, 62, 64, 65, 67, 69, 71], 30)
    score = score_of([(n / 2, n / 2 + 0.5, 0, pitch) for n, pitch in enumerate(pitches)], parts=1)
    stream, audio = opened(score.fitted(**fitting)), np.concatenate([tone(pitch, 0.5) for pitch in pitches])
    audio += noise(len(audio), level=0.003)
    stream.process(audio[: 9 * RATE])
    assert not stream.state_of(Separate).separator.judge.misfits()
    stream.process(audio[9 * RATE :])
    assert stream.state_of(Separate).separator.judge.misfits() == misfits


def test_players_who_stop_early_in_a_noisy_room_are_no_misfit():
    stems, score = trio(repeats=5)
    stream = opened(score)
    stream.process(noise(stems.shape[1], level=0.01) + np.where(np.arange(stems.shape[1]) < 3 * RATE, stems.sum(0), 0))
    assert not stream.state_of(Separate).separator.judge.misfits()


def test_dense_chords_are_never_called_a_misfit():
    chords = [np.random.default_rng(n).choice(np.arange(30, 90), 32, replace=False) for n in range(3)]
    stream = opened(score_of([(n / 2, n / 2 + 0.5, 0, pitch) for n in range(30) for pitch in chords[n % 3]], parts=1))
    stream.process(np.tile(np.concatenate([sum(tone(pitch, 0.5) for pitch in chord) for chord in chords]), 10))
    assert not stream.state_of(Separate).separator.judge.misfits()


def test_offline_beats_live_and_sums_to_the_input():
    stems, score = trio()
    outputs = np.array(list(separate(stems.sum(0), RATE, score, offline=True).values()))
    assert sdr(stems, outputs) > sdr(stems, separated(stems.sum(0), score)) + 0.5
    np.testing.assert_allclose(outputs.sum(0), stems.sum(0), atol=1e-6)


def test_a_score_backwards_undoes_its_bends():
    score = score_of([(1, 3, 0, 60), (9, 12, 0, 62), (20, 21, 0, 64)], bends=[(1, 0, 60, 10), (2, 0, 60, 50)])
    turned = backwards(score, 10, 0.02)
    np.testing.assert_allclose(turned.notes[["start_s", "end_s", "pitch"]].tolist(), [(0, 1, 62), (6.96, 9, 60)])
    np.testing.assert_allclose(turned.bends[["time_s", "cents"]].tolist(), [(6.96, 50), (8, 10)])


def test_the_plugin_pickles_and_refuses_what_it_cannot_do():
    plugin = pickle.loads(pickle.dumps(Separate(["a", "b"], latency_ms=5)))
    assert (plugin.audio_outputs, plugin.latency_ms) == (("a", "b", "residual"), 5)
    with pytest.raises(UsageError, match="distinct"):
        Separate(["Residual"])
    with pytest.raises(UsageError, match="8000 Hz"):
        Chain(plugin).open(4000)


if ENSEMBLES.is_dir():

    def test_a_real_quartet():
        piece = ENSEMBLES / "bach10-01-AchGottundHerr"
        score = read_score(piece / "aligned.mid")
        stems = np.array([soundfile.read(piece / f"{part}.flac", dtype="float32")[0] for part in score.parts])
        assert sdr(stems, separated(stems.sum(0), score, 44_100)) > 11
