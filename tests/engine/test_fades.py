"""Graphs replaced while audio runs."""

import weakref

import numpy as np
import pytest
import soundfile
from helpers import RATE, in_blocks, noise, wait_until

from sordino import Chain, Gain, Highpass, Insert, Live, Parallel
from sordino.rt.contract.plugin import Plugin
from sordino.rt.graphs.wiring import Delay

FADE = 960
TONE = np.cos(2 * np.pi * 47 * np.arange(3 * RATE) / RATE).astype(np.float32)


class Clock(Plugin):
    """Puts out the number of each frame."""

    def process(self, block):
        for frame in range(block.frames):
            block.output(0)[frame] = block.start_frame + frame


def test_a_swap_waits_for_the_new_delay_and_fades_in_a_straight_line():
    audio, first, last = noise(9000), Highpass(), Highpass(cutoff_hz=300)
    stream = Chain(first, Delay(frames=100), last).open(RATE)
    before = stream.process(audio[:3000])
    stream.replace(Chain(first, Delay(frames=700), last))
    old, new = (Chain(first, Delay(frames=frames)).open(RATE).process(audio) for frames in (100, 700))
    shares = np.interp(np.arange(9000), (3699, 3699 + FADE), (0, 1))
    expected = Chain(last).render((1 - shares) * old + shares * new, RATE)
    np.testing.assert_allclose(np.concatenate([before, stream.process(audio[3000:])]), expected, atol=1e-6)


def random_chain(random, pool):
    """Whatever its shape, it only delays the sound."""
    row = [pool[index] for index in random.permutation(len(pool))[: random.integers(4)]]
    row.insert(random.integers(len(row) + 1), Delay(frames=random.integers(1, 900)))
    if random.random() < 0.5:
        row[:1] = [Chain(Parallel(row[0], Chain()), Gain(db=-6.0206))]
    if random.random() < 0.5:
        row[-2:] = [Insert(Chain(*row[-2:]), mix=random.random())]
    return Chain(*row)


@pytest.mark.parametrize("seed", range(20))
def test_any_replaces_leave_no_step_or_hole_at_any_block_size(seed):
    def run(audio, sizes):
        random, pool = np.random.default_rng(seed), [Delay(frames=30), Delay(frames=400), Gain(), Gain()]
        stream, outputs = random_chain(random, pool).open(RATE), []
        *pieces, last = np.split(audio, 5000 + np.cumsum(random.choice([0, 1, 200, 1000, 4000], 8)))
        for piece in pieces:
            outputs.append(in_blocks(stream, piece, sizes) if len(piece) else piece)
            stream.replace(random_chain(random, pool))
        output = np.concatenate([*outputs, in_blocks(stream, last, sizes)])
        assert stream.controller.plans == [stream.controller.plan]
        return output[4000:], stream.latency_frames

    np.testing.assert_allclose(run(np.ones(RATE, np.float32), [RATE])[0], 1, atol=1e-5)
    output, latency_frames = run(TONE[:RATE], [RATE])
    assert np.abs(np.diff(output)).max() <= np.abs(np.diff(TONE)).max() + 2 * 2 / FADE  # Two fades may overlap.
    np.testing.assert_allclose(output[-1000:], TONE[: RATE - latency_frames][-1000:], atol=1e-5)
    assert np.array_equal(run(TONE[:RATE], [37, 1500])[0], output)


def test_only_the_last_of_many_waiting_graphs_is_heard_and_the_others_are_freed():
    stream, states = Chain(Gain()).open(RATE), []
    stream.process(np.ones(10))
    for db in range(20, -21, -1):
        states.append(weakref.ref(stream.controller.instance("gain").state))
        stream.replace(Chain(Gain(db=db)))
    output = stream.process(np.ones(FADE + 1))
    assert (output.max(), output[-1]) == pytest.approx((1, 0.1), abs=1e-3)
    assert not any(state() is not None for state in states)


def test_a_mix_that_was_set_stays_with_its_place_until_a_graph_states_another():
    def level_with(*items):
        stream.replace(Chain(*items))
        return stream.process(np.ones(2 * FADE))[-1]

    stream, silence = Chain(Gain(db=-120)).open(RATE), Gain(db=-120)
    stream.set("gain.mix", 0.25)
    assert level_with(silence) == 0.75
    assert level_with(Gain(db=20), silence) == 7.5
    assert level_with(Insert(silence, mix=0.5)) == 0.5


def test_a_recording_stays_in_step_when_the_delay_changes(jackd, tmp_path):
    clock, marks = Clock(), []
    with Live(Chain(clock, Delay(frames=500)), record=tmp_path / "take.wav") as live:
        for frames in (3000, 100, 1200):
            marks.append(live.output_tap.end_frame() + 8000)
            wait_until(lambda: live.output_tap.end_frame() > marks[-1])
            live.replace(Chain(clock, Delay(frames=frames)))
            assert live.controller.plans == [live.controller.plan]
        marks.append(live.output_tap.end_frame() + 8000)
        wait_until(lambda: live.output_tap.end_frame() > marks[-1])
    take = soundfile.read(tmp_path / "take.wav")[0]
    for mark in marks:
        assert np.array_equal(take[mark - 6000 : mark - 4000], np.arange(mark - 6000, mark - 4000))
    assert np.abs(np.diff(take)).max() < 1 + 2 * 2900 / FADE
