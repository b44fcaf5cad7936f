"""Branches, mix and bypass, in Python and as text."""

import ctypes
import pickle

import numpy as np
import pytest
import soundfile
from helpers import RATE, floats, in_blocks, noise
from hypothesis import given
from hypothesis import strategies as st
from toy_plugins import Clicker, Splitter

from sordino import Chain, Gain, Graph, Highpass, Insert, Limiter, Parallel, UsageError
from sordino.rt.contract.parameters import number, python_only
from sordino.rt.graphs.graph import Port
from sordino.rt.graphs.wiring import Delay
from sordino.rt.live.tap import Tap
from sordino.rt.presets import chain_text
from sordino.rt.presets.chain_text import parse_chain

leaves = st.one_of(
    st.builds(Gain, db=floats(-12, 3)),
    st.builds(Delay, frames=st.integers(1, 1500)),
    st.builds(Clicker, hop=st.integers(0, 300)),
)
items = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3).map(lambda row: Chain(*row)),
        st.lists(inner, min_size=1, max_size=3).map(lambda branches: Parallel(*branches)),
        st.builds(Insert, inner, mix=floats(0, 1), bypass=st.booleans()),
    ),
    max_leaves=8,
)


class Mixer(Gain):
    mix: float = number(0, 0, 100)
    file: int = python_only("", lambda label, value: value, "a file")


def factor_of(item):
    if isinstance(item, Chain):
        return np.prod([factor_of(each) for each in item.items])
    if isinstance(item, Parallel):
        return sum(map(factor_of, item.branches))
    if isinstance(item, Insert):
        return 1 if item.bypass else item.mix * factor_of(item.item) + 1 - item.mix
    return 10 ** (item.db / 20) if isinstance(item, Gain) else 1


@given(items)
def test_every_path_of_any_chain_is_lined_up(item):
    audio, chain = noise(3000), pickle.loads(pickle.dumps(Chain(item)))
    assert repr(chain) == repr(Chain(item))
    np.testing.assert_allclose(chain.render(audio, RATE), factor_of(item) * audio, atol=1e-5)


@given(
    st.lists(st.integers(1, 3000), min_size=1, max_size=5), st.sampled_from([("bypass", True, 0), ("mix", 0.25, 0.25)])
)
def test_mix_and_bypass_glide_to_the_delayed_input(sizes, change):
    key, value, share = change
    audio, chain = noise(6000, 2), Chain(Limiter(ceiling_db=-30, lookahead_ms=5))
    wet, dry = chain.open(RATE, 2).process(audio), Chain(Delay(frames=240)).open(RATE, 2).process(audio)
    stream = chain.open(RATE, 2)
    before = stream.process(audio[:2000])
    stream.set(f"limiter.{key}", value)
    output = np.concatenate([before, in_blocks(stream, audio[2000:], sizes)])
    shares = np.interp(np.arange(6000), (1999, 2959), (1, share))[:, None]
    np.testing.assert_allclose(output, shares * wet + (1 - shares) * dry, atol=1e-6)
    assert stream.latency_frames == 240


def test_a_bypassed_plugin_with_several_outputs_sends_its_input_to_the_first():
    graph = Graph()
    parts = graph.add(Splitter(), graph.input, bypass=True)
    graph.output(parts, parts["negative"])
    assert graph.render([1.0, -2.0], RATE).tolist() == [[1, 0], [-2, 0]]


def test_a_path_is_one_word_of_memory():
    stream = parse_chain("[gain db=-120 | gain] name=both").open(RATE)
    state, parameter = stream.controller.resolve("both.bypass")
    ctypes.c_double.from_address(state.address + parameter.offset).value = 1
    assert stream.process(np.ones(1000))[-1] == 1


def test_one_plugin_can_be_replaced_wherever_it_lies():
    old, other = Gain(db=-120), Highpass()
    chain = Chain(Insert(Parallel(old, Chain()), name="both", mix=0.5), Insert(other, bypass=True))
    for graph in (chain, chain.copy()):
        swapped = graph.replaced(old, Gain())
        assert (type(swapped), swapped.steps["highpass"].plugin) == (type(graph), other)
        assert swapped.render([1.0], RATE) == 1.5


@pytest.mark.parametrize(
    ("text", "chain"),
    [
        ("gain MIX = 70 % bypass=on name=top", Chain(Insert(Gain(), name="top", mix=0.7, bypass=True))),
        ("[dry,highpass|gain db=-6 dB]|gain", Chain(Parallel(Chain(), Chain(Highpass(), Gain(db=-6))), Gain())),
        ("[ gain | [gain, gain] ] mix=.5", Chain(Insert(Chain(Gain(), Parallel(Gain(), Gain())), mix=0.5))),
    ],
)
def test_text_describes_branches_and_inserts(text, chain):
    assert repr(parse_chain(text)) == repr(chain)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("loudness target=-19 LUFS memory=0.5min max-gain=9", "loudness target_lufs=-19 memory_s=30 max_gain_db=9"),
        ("loudness memory=9000ms ceiling=-2dBTP", "loudness memory_s=9 ceiling_db=-2"),
        ("compressor ratio=4:1 release=0.25 s attack=500us", "compressor ratio=4 release_ms=250 attack_ms=0.5"),
        ("eq low=3 bell1_hz=1k bell1_q=2", "eq low_db=3 bell1_hz=1000 bell1_q=2"),
        ("gain bypass=Yes | gain bypass=1 | gain bypass=no", "gain bypass=on | gain bypass=on | gain bypass=off"),
        ("gain name=\u201ctop\u201d", "gain name=top"),
    ],
)
def test_settings_are_read_as_engineers_write_them(text, plain):
    assert repr(parse_chain(text)) == repr(parse_chain(plain))


def test_a_short_name_never_hides_a_whole_one_or_picks_one_of_two():
    class Several(Gain):
        time = number(0, 0, 9)
        time_ms = number(0, 0, 9, "ms")
        glide_ms = number(0, 0, 9, "ms")
        glide_hz = number(0, 0, 9, "Hz")
        detune_cents = number(0, 0, 9, "cents")

    assert [Several.parameter_name(key) for key in ("time", "detune")] == ["time", "detune_cents"]
    with pytest.raises(UsageError, match="glide_ms or glide_hz"):
        Several(glide=1)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    soundfile.write(tmp_path / "room.wav", noise(RATE), RATE)
    assert [path.resolve() for path in parse_chain("denoise noise=~/room.wav").files] == [tmp_path / "room.wav"]


def test_references_and_a_plugins_own_mix_are_reached(monkeypatch):
    references = []
    monkeypatch.setattr(chain_text, "find_plugin", lambda reference: references.append(reference) or Mixer)
    chain = parse_chain(r"""lv2:urn:a/b?c=1#d file=a[1],b.wav | ['my fx.py':Echo mix=50 host_mix=0.5, C:\fx.py]""")
    assert references == ["lv2:urn:a/b?c=1#d", "my fx.py:Echo", r"C:\fx.py"]
    assert chain.items[0].file == "a[1],b.wav"
    controller = chain.open(RATE).controller
    assert [controller.resolve(f"mixer2.{key}")[0].mix for key in ("mix", "host_mix")] == [50, 0.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[gain, gain", "without its ]"),
        ("[gain, ]", "empty place"),
        ("[gain] | gain ]", "expected name=value"),
        ("[gain db=3,5]", "not '3,5'"),
        ("gain mix=70", "gain.mix must be a number from 0 to 1"),
        ("gain db=50%", "not '50%'"),
        ("highpass cutoff=4:1", "not '4:1'"),
        ("limiter release=2Hz", "not '2Hz'"),
        ("gain mix=1 host_mix=0", "set twice"),
        ("gain name=a.b", "a name is"),
        ("gain name=a | gain name=A", "already has"),
        ("[gain] mixx=1", "did you mean mix"),
        ("[dry mix=1, gain]", "no settings"),
        pytest.param("[" * 5000, "nest at most", id="deep"),
        pytest.param("[" + "dry," * 99 + "dry]", "parallel branches", id="wide"),
        pytest.param("gain|" * 300 + "gain", "at most 256", id="many"),
        pytest.param(" " * 70_000, "characters", id="long"),
    ],
)
def test_wrong_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_chain(text)


@pytest.mark.parametrize("chain", [Chain(Tap()), Chain(Tap(), Gain()), Chain(Parallel(Tap()), Insert(Tap(), mix=0.5))])
def test_the_sound_passes_by_a_plugin_without_outputs(chain):
    audio = noise(300)
    np.testing.assert_array_equal(chain.open(RATE).process(audio), audio)


def test_a_port_that_does_not_exist_is_refused():
    graph = Graph()
    tap, gain = graph.add(Tap(), graph.input), graph.add(Gain(), graph.input)
    for port in (tap, Port(gain.step, 1), Port(gain.step, -1), Port(None, 2)):
        with pytest.raises(UsageError, match="has no"):
            graph.output(port)
        with pytest.raises(UsageError, match="has no"):
            graph.add(Gain(), [gain, port])


def test_a_number_too_large_for_a_float_is_out_of_range():
    with pytest.raises(UsageError, match="must be a number from"):
        Gain(db=10**400)
