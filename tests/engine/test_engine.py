import gc
import pickle
import sys
import weakref

import numpy as np
import pytest
from helpers import RATE, in_blocks, noise, noisy_speech
from hypothesis import given
from hypothesis import strategies as st
from toy_plugins import NOTE_ON, Clicker, JobCounter, Splitter

from sordino import Chain, Denoise, Gain, Graph, Highpass, Limiter, UsageError
from sordino.kernels.jit.struct import memory_of
from sordino.rt.contract.events import LOG_EVENTS
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.callback import COMMANDS

block_sizes = st.lists(st.integers(1, 3000), min_size=1, max_size=8)
EVERYTHING = Chain(Highpass(), Denoise(), Gain(db=20), Limiter())


@given(block_sizes)
def test_block_size_changes_nothing(sizes):
    audio = np.stack([noisy_speech(seconds=0.7), noise(33_600)], axis=1)
    expected = EVERYTHING.open(RATE, 2).process(audio)
    assert np.array_equal(in_blocks(EVERYTHING.open(RATE, 2), audio, sizes), expected)


@pytest.mark.parametrize("rate", [8000, 11_025, 16_000, 22_050, 44_100, 48_000, 96_000, 192_000])
@pytest.mark.parametrize("plugin", [Gain(), Highpass(), Limiter(), Denoise(), Denoise(latency_ms=4)], ids=repr)
def test_an_impulse_arrives_exactly_as_late_as_declared(plugin, rate):
    audio = noise(rate, level=1e-4)
    audio[rate // 2] = 0.5
    stream = Chain(plugin).open(rate)
    assert np.argmax(np.abs(stream.process(audio))) == rate // 2 + stream.latency_frames


@pytest.mark.parametrize("shape", [(0,), (1,), (1, 2), (5000,), (5000, 1), (700, 64)])
def test_render_keeps_the_shape_and_removes_the_delay(shape):
    audio = noise(*shape)
    assert np.array_equal(Chain(Limiter(), Limiter(lookahead_ms=10)).render(audio, RATE), audio)


def test_odd_arrays_are_taken_and_no_reference_is_lost_or_kept():
    stream, audio = Chain().open(RATE), noise(64)
    unaligned = np.frombuffer(b"x" + audio.tobytes(), np.float32, offset=1)
    for block in (unaligned, audio.astype(">f4"), pickle.loads(pickle.dumps(audio)), np.ma.array(audio), list(audio)):
        assert np.array_equal(stream.process(block), audio)
    gc.collect()
    counts = sys.getrefcount(audio), sys.getrefcount(audio.dtype)
    outputs = [weakref.ref(stream.process(audio)) for _ in range(100)]
    assert (sys.getrefcount(audio), sys.getrefcount(audio.dtype)) == counts
    assert not any(output() is not None for output in outputs)


def test_any_float_layout_is_taken_and_left_unchanged():
    audio = np.asfortranarray(noise(1000, 4), np.float64)[::2, 1:]
    audio.flags.writeable = False
    assert np.array_equal(Chain(Gain()).render(audio, RATE), audio)


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros((2, RATE)), RATE, r"\(frames, channels\)"),
        (np.zeros(100, np.int16), RATE, "int16"),
        (np.zeros((9, 2, 2)), RATE, "shaped"),
        (np.float32(0), RATE, "shaped"),
        (np.zeros(100), 48, "rate"),
        (np.zeros(100), float("nan"), "rate"),
    ],
)
def test_wrong_audio_is_refused_with_its_cause(audio, rate, cause):
    with pytest.raises(UsageError, match=cause):
        Chain().render(audio, rate)


def test_bad_samples_become_zeros_and_are_counted():
    stream = Chain().open(RATE)
    assert stream.process([0.5, np.nan, np.inf, -1e30, 40_000.0]).tolist() == [0.5, 0, 0, 0, 40_000]
    assert stream.statistics.bad_input_samples == 3


def test_a_plugins_nan_never_reaches_the_next():
    class Divider(Plugin):
        def process(self, block):
            for frame in range(block.frames):
                block.output(0)[frame] = 1 / block.input(0)[frame]

    stream = Chain(Divider(), Highpass()).open(RATE)
    assert np.array_equal(stream.process([2.0, 0.0, 4.0]), Chain(Highpass()).render([0.5, 0, 0.25], RATE))
    assert stream.statistics.bad_output_samples == 1


def test_subnormals_are_flushed_for_the_callback_only():
    assert Chain(Gain(db=-119)).render([1e-34], RATE) == 0
    assert np.float32(1e-34) * np.float32(1e-6) > 0


def test_every_callback_is_timed():
    stream = Chain(Denoise()).open(RATE)
    in_blocks(stream, noise(RATE), [480])
    statistics, times = stream.statistics, stream.callback_times_s
    assert (statistics.callbacks, len(times), statistics.seconds) == (100, 100, 1)
    assert times.min() > 0
    assert (times.sum(), times.max()) == pytest.approx((statistics.busy_s, statistics.longest_callback_s))


@given(block_sizes)
def test_a_parameter_glides_over_20_ms_at_any_block_size(sizes):
    stream = Chain(Gain(), Gain()).open(RATE)
    stream.set("gain2.db", 20)
    output = in_blocks(stream, np.ones(2000, np.float32), sizes)
    np.testing.assert_allclose(output, np.interp(np.arange(2000), (-1, 959), (1, 10)), rtol=1e-6)


def test_more_changes_than_the_ring_holds_all_arrive():
    stream = Chain(Gain(), Gain()).open(RATE)
    stream.set("gain.db", 20)
    for db in np.linspace(0, -40, 3 * COMMANDS):
        stream.set("gain2.db", db)
    assert stream.process(np.ones(RATE))[-1] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("gian.db", 0, "did you mean gain"),
        ("gain.dv", 0, "choose from: db"),
        ("gain.db", 100, "-120 to 60 dB"),
        ("gain.db", float("nan"), "not nan"),
        ("db", 0, "plugin.parameter"),
        ("denoise.latency_ms", 5, "cannot change"),
    ],
)
def test_a_wrong_change_is_refused_with_its_cause(path, value, cause):
    with pytest.raises(UsageError, match=cause):
        EVERYTHING.open(RATE).set(path, value)


def test_a_plugins_settings_are_fixed_and_pickle():
    chain = Chain(Denoise(reduce=9), Gain(db=3))
    copy = pickle.loads(pickle.dumps(chain))
    assert repr(copy) == repr(chain)
    assert repr(copy).startswith("Chain(Denoise(reduce_db=9.0, ")
    assert repr(copy).endswith("), Gain(db=3.0))")
    with pytest.raises(AttributeError, match="set"):
        Gain().db = 3


def test_branches_are_lined_up_before_they_are_summed():
    graph = Graph()
    slow = graph.add(Clicker(hop=2500), graph.add(Limiter(), graph.input))
    graph.output([slow, graph.add(Limiter(lookahead_ms=5), graph.input), graph.input], graph.input)
    audio = noise(9000)
    assert graph.open(RATE).latency_frames == 2572
    np.testing.assert_allclose(graph.render(audio, RATE), np.outer(audio, [3, 1]), rtol=1e-6)


def test_a_plugin_can_have_several_outputs():
    graph = Graph()
    parts = graph.add(Splitter(), graph.input)
    graph.output(graph.add(Gain(db=20), parts["negative"]), parts)
    assert graph.render([1.0, -2.0], RATE).tolist() == [[0, 1], [-20, 0]]


def test_a_port_of_another_graph_is_refused():
    with pytest.raises(UsageError, match="this graph"):
        Graph().add(Gain(), Graph().add(Gain(), Graph.input))


@given(block_sizes, st.sampled_from([0, 1, 100, 1500]))
def test_events_stay_with_their_audio_through_delays_and_hops(sizes, hop):
    stream = Chain(Limiter(), Clicker(hop=hop), Limiter(lookahead_ms=3, ceiling_db=0), Clicker()).open(RATE)
    stream.send(0, bytes([NOTE_ON, 60, 1]))
    stream.send(1234, bytes([NOTE_ON, 62, 1]))
    output = in_blocks(stream, np.zeros(4000, np.float32), sizes)
    frames = [stream.latency_frames, 1234 + stream.latency_frames]
    assert np.flatnonzero(output).tolist() == frames
    assert output[frames].tolist() == [2, 2]
    assert stream.receive() == [(frames[0], bytes([NOTE_ON, 84, 1])), (frames[1], bytes([NOTE_ON, 86, 1]))]
    assert stream.receive() == []


def test_events_are_never_dropped_in_silence():
    stream = Chain(Clicker()).open(RATE)
    for _ in range(LOG_EVENTS):
        stream.send(5, bytes([NOTE_ON, 60, 1]))
    with pytest.raises(UsageError, match="at most"):
        stream.send(5, bytes([NOTE_ON, 60, 1]))
    with pytest.raises(UsageError, match="time order"):
        stream.send(4, bytes([NOTE_ON, 60, 1]))
    assert stream.process(np.zeros(10))[5] == LOG_EVENTS


@given(block_sizes)
def test_a_job_takes_effect_at_its_due_frame(sizes):
    stream = Chain(JobCounter(delay=256)).open(RATE)
    output = in_blocks(stream, np.zeros(3000, np.float32), sizes)[stream.latency_frames :]
    assert np.array_equal(output, np.arange(len(output)) // (64 + 256))
    assert stream.statistics.late_jobs == 0


def test_a_new_graph_keeps_the_state_of_its_old_plugins_and_frees_the_rest():
    audio, denoise = noisy_speech(), Denoise()
    stream = Chain(denoise, Gain()).open(RATE)
    old_gain = weakref.ref(stream.controller.instance("gain"))
    first = stream.process(audio[:50_001])
    stream.replace(Chain(denoise))
    output = np.concatenate([first, stream.process(audio[50_001:])])
    assert old_gain() is None
    assert np.array_equal(output, Chain(denoise).open(RATE).process(audio))


def test_a_new_graph_keeps_its_delays_and_its_events():
    graph = Graph()
    clicker = graph.add(Clicker(hop=500), graph.input)
    graph.output([clicker, graph.input], events=clicker)
    stream = graph.open(RATE)
    stream.send(0, bytes([NOTE_ON, 60, 0]))
    stream.process(np.ones(2000))
    stream.replace(graph)
    assert np.all(stream.process(np.ones(2000)) == 2)
    assert stream.receive() == [(500, bytes([0x80, 72, 0]))]


def test_state_is_one_block_that_works_at_another_address():
    audio = noisy_speech()
    stream = Chain(Denoise()).open(RATE)
    first, instance = stream.process(audio[:50_000]), stream.controller.instance("denoise")
    memory = memory_of(instance.state)
    moved = instance.state.grown(len(memory))
    memory_of(moved)[:] = memory
    memory[:] = 0xFF
    instance.node.state = moved
    output = np.concatenate([first, stream.process(audio[50_000:])])
    assert np.array_equal(output, Chain(Denoise()).open(RATE).process(audio))


def test_a_stream_lists_and_reads_its_parameters():
    stream = Chain(Gain(db=-3), Denoise(latency_ms=6), Gain()).open(RATE)
    stream.set("gain2.db", 4)  # It has not reached the callback yet.
    values = {name: stream.get(name) for name in stream.parameters}
    assert [values[name] for name in ("gain.db", "gain2.db", "denoise.latency_ms", "gain.bypass")] == [-3, 4, 6, False]
    assert list(stream.states_of(Gain)) == ["gain", "gain2"]
    assert stream.settings_of("gain2") == {"db": 4}
    assert stream.controller.state_of(Gain) is stream.state_of(Gain)
