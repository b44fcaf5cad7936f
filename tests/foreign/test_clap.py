"""The CLAP host, with a plugin that aborts if it is called on the wrong thread or out of turn."""

import ctypes
import gc
import shutil

import numpy as np
import pytest
import soundfile
from helpers import RATE, build_library, in_blocks, needs_posix, noise, sordino, wait_until

from sordino import Chain, Gain, Graph, Live, SordinoError, UsageError, load_preset, save_preset
from sordino.rt.foreign.catalog import find_foreign, installed
from sordino.rt.presets.chain_text import parse_chain

pytestmark = [needs_posix, pytest.mark.slow]  # The probe is built with cc and pthreads.


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clap")
    (folder / "maker").mkdir()
    (folder / "broken.clap").write_text("no library")
    path = build_library("clap_probe.c", folder / "maker" / "probe.clap", "-lm")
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


def test_a_latency_that_is_found_only_by_processing_is_removed(binary):
    audio, chain = noise(3000, 2), parse_chain("clap:slow delay=17 mix=0.5")
    assert chain.open(RATE, 2).latency_frames == 17
    np.testing.assert_array_equal(chain.render(audio, RATE), audio)


@pytest.mark.parametrize("name", ["probe", "slow"])
def test_live_a_wish_for_a_restart_brings_the_new_latency(binary, jackd, caplog, name):
    with Live(parse_chain(f"clap:{name}"), connect=False) as live:
        live.set(f"{name}.delay", 20)
        wait_until(lambda: live.latency_frames == 20, 10)
    assert "asks for a restart" not in caplog.text


def test_a_stream_restarts_the_same_instance_between_two_blocks(binary, probe, caplog):
    audio, stream, activations = noise(300), Chain(probe(delay=30)).open(RATE), counter(binary, "activations")
    activations.value = 0
    stream.set("probe.delay", 5)
    output = in_blocks(stream, audio, [100])
    assert activations.value == 1
    np.testing.assert_array_equal(output[125:], audio[95:-30])  # Padded to the 30 frames that the stream declared.
    stream = Chain(probe(delay=30)).open(RATE)
    stream.set("probe.delay", 40)
    np.testing.assert_array_equal(in_blocks(stream, audio, [100])[100:], audio[60:-40])
    wait_until(lambda: "its latency went from 30 to 40 frames" in caplog.text, 10)


def test_a_parameter_from_0_to_1_takes_the_values_that_the_plugin_shows(binary, probe):
    ranges = {name: (port.default, port.range_text) for name, port in probe.ports.items()}
    assert ranges["time"] == (10, "1 to 10000 ms")
    assert ranges["mode"] == (1, "0 (Soft), 1 (Hard), 2 (2), 3 (Very hard)")
    assert ranges["count"] == (0, "0 to 10000, whole")
    time_us, mode, count = (counter(binary, name) for name in ("time_us", "mode", "count_set"))
    stream = parse_chain("clap:probe time=1.5s mode='very hard' count=7").open(RATE)
    assert (time_us.value, mode.value, count.value) == (1_500_000, 3, 7)
    for number in range(1, 10_001, 37):
        for name, value in {"time": number, "mode": number % 4, "count": number}.items():
            stream.set(f"probe.{name}", value)
        stream.process(np.zeros(1))
        assert (time_us.value, mode.value, count.value) == (1000 * number, number % 4, number)


def test_presets_keep_their_meaning(probe, tmp_path):
    plugin, path = probe(time=1, mode=1, count=1), tmp_path / "preset.toml"
    save_preset(Chain(plugin), path)
    assert load_preset(path).steps["probe"].plugin.settings == plugin.settings
    raw = "{output_gain = 0.5, delay = 1.0, time = 0.5, mode = 1.0, count = 0.0, state = ''}"  # As 0.3.0 saved it.
    path.write_text(f"version = 1\n[[chain]]\nplugin = 'clap:probe'\nsettings = {raw}")
    expected = probe(output_gain=0.5, delay=1, time=100, mode="very hard")
    assert load_preset(path).steps["probe"].plugin.settings == expected.settings


@pytest.mark.parametrize(("version", "time", "ends"), [(1, 0.5, [0.5, 0]), (2, 100, [100, 1])])
def test_a_mappings_range_and_a_lone_setting_keep_their_meaning(probe, tmp_path, version, time, ends):
    (path := tmp_path / "preset.toml").write_text(
        f"version = {version}\n[[chain]]\nplugin = 'clap:probe'\nsettings = {{Time = {time}}}\n"
        f"[[midi]]\ncc = 7\nparameter = 'probe.time'\nrange = {ends}\n"
        "[[midi]]\ncc = 8\nparameter = 'probe.mix'\nrange = [0, 0.5]"
    )
    chain = load_preset(path)
    assert chain.steps["probe"].plugin.settings["time"] == 100
    assert [mapping.range for mapping in chain.mappings] == [(100, 1), (0, 0.5)]


def test_the_main_ports_are_those_that_say_so(binary):
    graph, audio = Graph(), noise(100)
    louder = graph.add(Gain(db=20), graph.input)
    graph.output(graph.add(find_foreign("clap:slow:sidechain")(), graph.input, louder))
    np.testing.assert_allclose(graph.render(audio, RATE), 10 * audio, rtol=1e-6)


def test_each_init_of_a_library_gets_its_deinit(binary, tmp_path, monkeypatch):
    shutil.copy(binary, tmp_path)  # So that it is scanned anew.
    monkeypatch.setenv("CLAP_PATH", str(tmp_path))
    monkeypatch.setenv("PROBE_LOG", str(tmp_path / "log"))
    soundfile.write(tmp_path / "in.wav", noise(100), RATE)
    assert sordino("run", "clap:probe | clap:probe", "in.wav", "-o", "out.wav", cwd=tmp_path).returncode == 0
    assert (tmp_path / "log").read_text() == "init deinit " * 3  # To list it, to describe it, and to run it.


def test_a_plugin_that_is_installed_twice_is_the_first_on_the_path(binary, tmp_path, monkeypatch):
    first = shutil.copy(binary, tmp_path / "copy.clap")
    monkeypatch.setenv("CLAP_PATH", f"{tmp_path}:{binary.parent}")
    assert find_foreign("clap:probe").description.source == str(first)
    assert find_foreign("clap:probe:org.sordino.probe").description.source == str(binary)
    build_library("clap_probe.c", tmp_path / "other.clap", "-lm", '-DTITLE="Another plugin with the same id"')
    with pytest.raises(UsageError, match="could be"):
        find_foreign("clap:probe")


def test_a_parameter_changes_by_an_event_and_an_error_is_told(probe, caplog):
    audio, stream = noise(100, 2), Chain(probe()).open(RATE, 2)
    for gain, heard in [(1, 1), (0.5, 0.5), (4, 0), (2, 2)]:
        stream.set("probe.output_gain", gain)
        np.testing.assert_array_equal(stream.process(audio), heard * audio)
    wait_until(lambda: "probe has failed to process some audio" in caplog.text, 10)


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


def test_a_note_off_with_a_wildcard_ends_each_note_that_matches(probe):
    stream = Chain(probe()).open(RATE)
    for message in (b"\x92\x30\x7f", b"\x92\x34\x7f", b"\x93\x30\x7f", b"\xb2\x7b\x00", b"\xb2\x7b\x00"):
        stream.send(0, message)
    stream.process(np.zeros(8))
    assert [message for _, message in stream.receive()][3:] == [b"\x82\x3c\x00", b"\x82\x40\x00"]


def test_a_state_holds_where_no_parameter_overrules_it(probe):
    plugin = probe(output_gain=3, delay=9, time=123, mode="soft")
    saved = plugin.settings_in(Chain(plugin).open(RATE).controller.instance("probe").state)
    assert probe(state=saved["state"]).settings == saved
    np.testing.assert_array_equal(Chain(probe(state=saved["state"])).render(np.ones(20), RATE), 3)
    stream = Chain(probe(state=saved["state"], output_gain=1)).open(RATE)
    assert stream.latency_frames == 9
    np.testing.assert_array_equal(stream.render(np.ones(20)), 1)


@pytest.mark.parametrize("controller", [7, 8], ids=["rescan", "event"])
def test_a_value_that_the_plugin_sets_itself_is_saved_and_can_be_set_back(probe, tmp_path, controller):
    stream = Chain(probe()).open(RATE)
    stream.send(0, bytes([0xB0, controller, 3]))
    stream.process(np.zeros(8))
    save_preset(stream, tmp_path / "preset.toml")
    np.testing.assert_array_equal(load_preset(tmp_path / "preset.toml").render(np.ones(8), RATE), 3)
    stream.set("probe.output_gain", 1)
    np.testing.assert_array_equal(stream.process(np.ones(8)), 1)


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
