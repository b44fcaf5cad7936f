"""MIDI controllers move parameters inside the callback, and the live view's keys edit them."""

import numpy as np
import pytest
from helpers import RATE, noise

from sordino import (
    Chain,
    Gain,
    Graph,
    Highpass,
    Insert,
    Limiter,
    Mapping,
    Parallel,
    UsageError,
    load_preset,
    save_preset,
)
from sordino.rt.engine.callback import GRID_FRAMES
from sordino.rt.ui.terminal.editor import Editor, ParameterList
from sordino.rt.ui.terminal.keys import decode_keys


def turned(stream, path, position, cc=7, channel=1):
    stream.send(0, bytes([0xAF + channel, cc, position]))
    stream.process(np.zeros(2 * GRID_FRAMES))
    return stream.get(path)


@pytest.mark.parametrize("block_frames", [1, 37, 3000])
def test_a_controller_sounds_like_set_at_its_frame_with_any_block_size(block_frames):
    audio, chain = noise(3000), Chain(Gain())
    stream, reference = chain.mapped("cc7=gain.db:-20..6").open(RATE), chain.open(RATE)
    stream.send(101, b"\xb0\x07\x00")
    stream.send(105, b"\x90\x07\x7f")  # A note of the same number.
    stream.send(1600, b"\xb5\x07\x7f")
    output = [stream.process(audio[first : first + block_frames]) for first in range(0, 3000, block_frames)]
    expected = []
    for piece, level_db in zip(np.split(audio, [112, 1600]), (0, -20, 6), strict=True):
        reference.set("gain.db", level_db)
        expected.append(reference.process(piece))
    np.testing.assert_array_equal(np.concatenate(output), np.concatenate(expected))


@pytest.mark.parametrize("nest", [lambda chain: chain, Insert, Parallel, lambda chain: Parallel(Chain(Insert(chain)))])
def test_a_nested_chain_keeps_its_mappings_under_the_new_names(nest, tmp_path):
    chain = Chain(Gain(db=1), nest(Chain(Gain()).mapped("cc7=gain.db:-9..0", "cc64=bypass")))
    assert chain.mappings == (Mapping(7, "gain2.db", range=(-9, 0)), Mapping(64, "bypass"))
    assert [turned(chain.open(RATE), path, 0) for path in ("gain.db", "gain2.db")] == [1, -9]
    assert chain.mapped("cc8=gain2.db").mappings[0].cc == 8
    save_preset(chain, tmp_path / "nested.toml")
    assert load_preset(tmp_path / "nested.toml").mappings == chain.mappings


def test_add_chain_keeps_mappings_and_a_summed_output():
    inner, outer = Graph(), Graph()
    inner.output([inner.add(Gain(), inner.input), inner.input])
    outer.output(outer.add_chain(inner.mapped("cc7=gain.db:-9..0"), outer.input, prefix="horn."))
    assert outer.render([0.25], RATE) == [0.5]
    assert turned(outer.open(RATE), "horn.gain.db", 0) == -9


def test_curves():
    stream = (
        Chain(Highpass(), Gain()).mapped("cc7=highpass.cutoff:400..40", "cc7=gain.db", "cc7=gain.bypass").open(RATE)
    )
    paths = "highpass.cutoff", "gain.db", "gain.bypass"
    cutoffs, levels, bypasses = ([turned(stream, path, position) for position in range(128)] for path in paths)
    np.testing.assert_allclose(cutoffs, np.geomspace(400, 40, 128))
    assert (levels[0], levels[-1], 0 in levels, levels == sorted(levels)) == (-120, 12, True, True)
    assert bypasses == [False] * 64 + [True] * 64


def test_a_mapping_hears_its_own_channel_and_outlives_its_plugin():
    stream = Chain(Gain()).open(RATE)
    stream.map("ch2:cc7=gain.db:-9..0")
    assert [turned(stream, "gain.db", 0, channel=channel) for channel in (1, 2)] == [0, -9]
    stream.replace(Chain(Highpass()))
    assert (turned(stream, "highpass.cutoff", 5, channel=2), stream.mappings) == (80, ())
    stream.replace(Chain(Highpass(), Gain(db=3)))
    assert turned(stream, "gain.db", 127, channel=2) == 0
    stream.unmap("gain.db")
    assert turned(stream, "gain.db", 0, channel=2) == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("7=limiter.ceiling", "write a mapping like"),
        ("cc123=limiter.ceiling", "0 to 119"),
        ("ch0:cc1=limiter.ceiling", "1 to 16"),
        ("cc1=limitter.ceiling", "did you mean limiter"),
        ("cc1=limiter.lookahead", "cannot change while audio runs"),
        ("cc1=limiter.ceiling:-6..6", "range of limiter.ceiling_db must be"),
    ],
)
def test_a_wrong_mapping_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        Chain(Limiter()).mapped(text)


def test_the_editor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stream = Chain(Gain(), Limiter()).mapped("cc1=gain.mix").open(RATE)
    editor = Editor(ParameterList(stream), lambda path: save_preset(stream, path), None)

    def press(keys):
        for key in keys:
            editor.obey(key)
        editor.check()
        return "\n".join(line.plain for line in editor.rows(60, 4))

    assert not editor.obey("↑")  # It is the denoiser's while the editor is closed.
    assert "> gain.db" in press("e→→→←")
    assert "must be a number from" in press("\n99\n")
    press("↓u\t\n-6 dX\x7fB\n↓→d↑l")
    assert turned(stream, "limiter.ceiling", 0, cc=21, channel=3) == -6
    assert "ch3:cc21" in press("")
    turned(stream, "limiter.ceiling", 0, cc=21, channel=3)
    assert "-60 dB" in press("↓")
    press("↓\n3\n↓↓→")
    assert stream.latency_frames == 3 * RATE // 1000
    assert "saved Quiet b.toml" in press("sQuiet b\n")
    chain = load_preset("Quiet b.toml")
    assert list(map(repr, chain)) == [repr(Gain(db=2)), repr(Limiter(ceiling=-60, lookahead=3))]
    assert (chain.steps["limiter"].bypass, chain.mappings) == (True, (Mapping(21, "limiter.ceiling_db", 3),))
    editor = Editor(ParameterList(stream), pytest.fail, None)
    assert "exists already" in press("sQuiet b\n")


def test_keys_that_mean_nothing_here_are_not_read_as_letters():
    assert decode_keys(b"\x1b[A\x1bOB\x1b[H\x1bOQ\x1b[1;5D\x1b[6~q\x1b") == "↑↓⇟q\x1b"
