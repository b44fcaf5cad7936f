"""The CLAP host, with a plugin that aborts if it is called on the wrong thread or out of turn."""

import ctypes
import gc

import numpy as np
import pytest
from helpers import RATE, build_library, in_blocks, needs_posix, noise, wait_until

from sordino import Chain, Live, SordinoError, UsageError
from sordino.rt.foreign.catalog import find_foreign, installed

pytestmark = needs_posix  # The probe is built with cc and pthreads.


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clap")
    (folder / "maker").mkdir()
    (folder / "broken.clap").write_text("no library")
    path = build_library("clap_probe.c", folder / "maker" / "probe.clap")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAP_PATH", str(folder))
        yield path


@pytest.fixture
def probe(binary):
    return find_foreign("clap:org.sordino.probe")


def counter(binary, name):
    return ctypes.c_int.in_dll(ctypes.CDLL(binary), name)


def test_folders_are_searched_in_depth_and_a_broken_file_costs_only_itself(binary, probe):
    plugins, failures = installed("clap")
    assert "clap:org.sordino.probe" in plugins
    assert "cannot be loaded" in failures[str(binary.parents[1] / "broken.clap")]
    assert find_foreign("CLAP:test probe") is probe


def test_a_mono_plugin_runs_on_stereo_with_its_latency_removed(probe):
    audio, chain = noise(3000, 2), Chain(probe(**{"OUTPUT GAIN": 2, "Delay": 17}))
    assert chain.open(RATE, 2).latency_frames == 17
    np.testing.assert_array_equal(chain.render(audio, RATE), 2 * audio)
    np.testing.assert_array_equal(in_blocks(chain.open(RATE, 2), audio, [1, 1500, 7])[17:], 2 * audio[:-17])


def test_a_wish_for_a_restart_is_granted_live_and_told_otherwise(probe, jackd, caplog):
    with Live(Chain(probe()), connect=False) as live:
        live.set("probe.delay", 20)
        wait_until(lambda: live.latency_frames == 20, 10)
    assert "asks for a restart" not in caplog.text
    stream = Chain(probe()).open(RATE)
    stream.set("probe.delay", 20)
    np.testing.assert_array_equal(stream.process(audio := noise(100)), audio)
    wait_until(lambda: "clap:org.sordino.probe asks for a restart" in caplog.text, 10)


def test_a_parameter_changes_by_an_event_and_an_error_is_silence(probe):
    audio, stream = noise(100, 2), Chain(probe()).open(RATE, 2)
    for gain, heard in [(1, 1), (0.5, 0.5), (4, 0), (2, 2)]:
        stream.set("probe.output_gain", gain)
        np.testing.assert_array_equal(stream.process(audio), heard * audio)


def test_notes_and_midi_arrive_at_their_frames_and_are_sent_once(binary, probe):
    stream, called_back = Chain(probe()).open(RATE, 2), counter(binary, "called_back")
    called_back.value = 0
    for frame, message in [(3, b"\x92\x3c\x7f"), (1100, b"\xb0\x01\x05"), (1200, b"\x92\x3c\x00")]:
        stream.send(frame, message)
    expected = np.where(np.arange(1300) >= 3, 0.001, 0)
    expected[[3, 1100, 1200]] += 1, 5, -1
    np.testing.assert_allclose(stream.process(np.zeros((1300, 2))).T, [expected, expected], atol=1e-6)
    assert stream.receive() == [(3, b"\x92\x48\x7f"), (1200, b"\x82\x48\x00")]
    wait_until(lambda: called_back.value >= 2, 10)


def test_state_comes_back_as_a_text_setting(probe):
    plugin = probe()
    stream = Chain(plugin).open(RATE)
    stream.send(0, b"\x90\x3c\x40")
    stream.set("probe.output_gain", 3)
    stream.process(np.zeros(8))
    again = probe(**plugin.settings_in(stream.controller.instance("probe").state))
    np.testing.assert_allclose(Chain(again).render(np.ones(8), RATE), 3.001)


def test_refusals_name_the_cause_and_leave_no_instance(binary, probe):
    with pytest.raises(UsageError, match="text that was saved"):
        Chain(probe(state="not saved!")).open(RATE)
    with pytest.raises(SordinoError, match="probe does not accept this state"):
        Chain(probe(state="AA==")).open(RATE)
    with pytest.raises(SordinoError, match="would not start at 8000 Hz"):
        Chain(probe()).open(8000)
    Chain(probe()).render(noise(10, 2), RATE)
    wait_until(lambda: gc.collect() is not None and counter(binary, "living").value == 0, 10)
