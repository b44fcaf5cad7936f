"""LADSPA and LV2 plugins: packaged ones, and the probes of foreign_probe.c."""

import ctypes
import gc
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from audio_files import ffmpeg
from helpers import RATE, SORDINO, build_library, in_blocks, messages, noise, sordino, wait_until

from sordino import Chain, Graph, Live, load_preset, render_file
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.cli.chains import process_files
from sordino.rt.demo.quartet import quartet
from sordino.rt.engine.hosted.open_plugins import look_at_all
from sordino.rt.foreign import scan
from sordino.rt.foreign.catalog import find_foreign, installed
from sordino.rt.foreign.controls import ControlPort
from sordino.rt.foreign.description import Control
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.presets.chain_text import parse_chain
from sordino.rt.ui.reports.listings import plugins_text
from sordino.rt.ui.runs.folders import Files

BUNDLES = [Path("/usr/lib/lv2", f"{name}.lv2") for name in ("mda", "dpl", "midifilter", "zeroconvo", "eg-midigate")]
needs_packages = pytest.mark.skipif(
    not (all(map(shutil.which, ("cc", "ffmpeg", "applyplugin", "lv2apply"))) and all(map(Path.exists, BUNDLES))),
    reason="the packages that .ci/run names are not installed",
)
pytestmark = [needs_packages, pytest.mark.slow]
PREFIXES = """
@prefix lv2: <http://lv2plug.in/ns/lv2core#> . @prefix state: <http://lv2plug.in/ns/ext/state#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . @prefix doap: <http://usefulinc.com/ns/doap#> .
"""
MANIFEST = """
<urn:probe> a lv2:Plugin; doap:name "Probe"; lv2:binary <../probe.so>; lv2:extensionData state:interface;
  lv2:requiredFeature state:loadDefaultState, <http://lv2plug.in/ns/ext/worker#schedule>;
  state:state [ <urn:probe:scale> "0.5"^^xsd:float ];
  lv2:port [ a lv2:InputPort, lv2:AudioPort; lv2:index 0; lv2:symbol "in"; lv2:name "In" ],
    [ a lv2:OutputPort, lv2:AudioPort; lv2:index 1; lv2:symbol "out"; lv2:name "Out" ],
    [ a lv2:InputPort, lv2:ControlPort; lv2:index 2; lv2:symbol "channels"; lv2:name "Offset" ] .
<urn:needy> a lv2:Plugin; doap:name "Needy"; lv2:binary <../probe.so>; lv2:requiredFeature <urn:telepathy> .
"""
VOLTAGE = """
<urn:voltage> a lv2:Plugin; doap:name "Voltage"; lv2:binary <{binary}>; lv2:minorVersion {version};
  lv2:requiredFeature state:mapPath, state:freePath, state:threadSafeRestore, lv2:hardRTCapable;
  lv2:port [ a lv2:InputPort, lv2:CVPort; lv2:index 0; lv2:symbol "in"; lv2:name "In"; lv2:default {version} ],
    [ a lv2:OutputPort, lv2:AudioPort; lv2:index 1; lv2:symbol "out"; lv2:name "Out" ],
    [ a lv2:InputPort, lv2:ControlPort; lv2:index 2; lv2:symbol "cutoff"; lv2:name "Cutoff";
      lv2:portProperty lv2:sampleRate; lv2:minimum 0.0001; lv2:maximum 0.45; lv2:default {cutoff} ] .
"""


def build(path, fault="", *options):
    build_library("foreign_probe.c", path, "-w", f"-DFAULT={fault}", *options)


def install_voltage(bundle, binary, version=2, cutoff=0.25):
    bundle.mkdir(parents=True)
    (bundle / "manifest.ttl").write_text(PREFIXES + VOLTAGE.format(binary=binary, version=version, cutoff=cutoff))


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    build(folder / "probe.so")
    (folder / "probe.lv2").mkdir()
    (folder / "probe.lv2/manifest.ttl").write_text(PREFIXES + MANIFEST)
    for bundle in BUNDLES:
        (folder / bundle.name).symlink_to(bundle)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LADSPA_PATH", f"{folder}:/usr/lib/ladspa")
        patch.setenv("LV2_PATH", str(folder))
        yield folder


def probe_counter(folder, name):
    return ctypes.c_int.in_dll(ctypes.CDLL(str(folder / "probe.so")), name)


def test_output_equals_lv2apply(tmp_path):
    audio, plugin = noise(2000, 2), find_foreign("lv2:Overdrive")
    soundfile.write(tmp_path / "in.wav", audio, RATE, "FLOAT")
    command = f"lv2apply -i in.wav -o out.wav -c drive 0.7 -c muffle 0.4 {plugin.description.key}"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    ours = in_blocks(Chain(plugin(DRIVE=0.7, Muffle=0.4)).open(RATE, 2), audio, [1, 37, 1500])
    assert np.abs(ours - audio).max() > 0.01
    np.testing.assert_allclose(ours, soundfile.read(tmp_path / "out.wav")[0], atol=1e-6, rtol=0)


LADSPA_CASES = [("amp", "amp_mono", [0.7]), ("delay", "delay_5s", [0.01, 0.3]), ("valve_1209", "valve", [0.5, 0.5])]


@pytest.mark.parametrize(("file", "label", "values"), LADSPA_CASES)
def test_output_equals_ffmpeg_in_floats(tmp_path, file, label, values):
    audio, plugin = noise(4000), find_foreign(f"ladspa:{file}:{label}")
    soundfile.write(tmp_path / "in.wav", audio, RATE, "FLOAT")
    effect = f"ladspa=file={file}:plugin={label}:controls={'|'.join(map(str, values))}"
    theirs = np.frombuffer(ffmpeg("-i", tmp_path / "in.wav", "-af", effect, "-f", "f32le", "-"), np.float32)
    ours = Chain(plugin(**dict(zip(plugin.parameters, values, strict=True)))).render(audio, RATE)
    assert np.abs(ours - audio).max() > 0.01
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(("file", "label", "values"), [*LADSPA_CASES, ("filter", "lpf", [800])])
def test_output_equals_applyplugin_in_all_its_16_bits(tmp_path, file, label, values):
    samples = (noise(4000) * 32768).astype(np.int16)
    soundfile.write(tmp_path / "in.wav", samples, RATE)
    subprocess.run(
        ["applyplugin", "in.wav", "out.wav", f"{file}.so", label, *map(str, values)], cwd=tmp_path, check=True
    )
    plugin = find_foreign(f"ladspa:{file}:{label}")
    ours = Chain(plugin(**dict(zip(plugin.parameters, values, strict=True)))).render(samples / 32768, RATE)
    theirs = soundfile.read(tmp_path / "out.wav", dtype="int16")[0]
    np.testing.assert_array_equal(np.floor(ours * 32768), theirs)


@pytest.mark.parametrize("label", ["amp_mono", "amp_stereo"])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_any_plugin_fits_any_channels_and_follows_set(label, channels):
    audio, stream = noise(100, channels), parse_chain(f"LADSPA:{label.upper()} Gain=0.5").open(RATE, channels)
    np.testing.assert_array_equal(stream.process(audio), audio / 2)
    stream.set(f"{label}.GAIN", 2)
    np.testing.assert_array_equal(stream.process(audio), audio * 2)


def test_a_side_chain_hears_the_input_or_a_second_one():
    loud = noise(9600, level=0.5)
    settings = {"threshold_level": -30, "ratio": 10, "attack_time": 2}
    assert np.std(Chain(find_foreign("ladspa:sc2")(**settings)).render(loud, RATE)) < 0.25
    graph = Graph()
    silence = graph.add(find_foreign("ladspa:amp_mono")(gain=0), graph.input)
    graph.output(graph.add(find_foreign("ladspa:sc2:sidechain")(**settings), graph.input, silence))
    assert np.std(graph.render(loud, RATE)[4800:]) > 0.45


def test_bounds_and_defaults_follow_the_rate():
    plugin, audio = find_foreign("ladspa:lowpass_iir"), noise(500)
    in_hz = plugin(cutoff_frequency=plugin.ports["cutoff_frequency"].control.default * 16_000)
    np.testing.assert_allclose(Chain(plugin()).render(audio, 16_000), Chain(in_hz).render(audio, 16_000), atol=1e-6)
    with pytest.raises(UsageError, match="to 7200 at this rate; not 9000"):
        Chain(plugin(cutoff_frequency=9000)).open(16_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ladspa:amp_moon", "did you mean ladspa:amp_mono"),
        ("ladspa:amp_mono gian=1", "did you mean gain"),
        ("ladspa:lowpass_iir stages=1.5", "whole; not 1.5"),
        ("ladspa:amp_mono:sidechain", "has no side chain"),
        ("lv2:mono", "could be"),
        ("lv2:needy", "needs urn:telepathy"),
        ("lv2:probe state=lv2.1.abcd", "is damaged"),
        ("lv2:probe state=gone.ttl", "no such file"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(SordinoError, match=message):
        parse_chain(text).open(RATE)


def test_latency_is_made_up_for():
    audio = noise(3000, 2, level=0.01)
    stream = parse_chain("ladspa:probe | lv2:dpl#stereo truepeak=off").open(RATE, 2)
    assert stream.latency_frames == 65
    np.testing.assert_allclose(stream.render(audio), audio, atol=1e-6)


def test_a_latency_that_falls_is_padded_and_one_that_grows_is_told_once(caplog):
    audio, stream = noise(4800, 2), parse_chain("ladspa:wayward delay=40 mix=0.5").open(RATE, 2)
    stream.process(audio)
    stream.set("wayward.delay", 7)
    np.testing.assert_array_equal(in_blocks(stream, audio, [1, 37, 1500])[40:], audio[:-40])
    stream.set("wayward.delay", 50)
    stream.process(audio)
    wait_until(lambda: "wayward" in caplog.text, 10)
    look_at_all()
    told = [line for line in caplog.messages if "wayward" in line]
    assert told == ["ladspa:wayward is out of step from 0.20 s on: its latency went from 40 to 50 frames"]
    assert stream.graph.open(RATE).latency_frames == 40


@pytest.mark.parametrize(("quiet_frames", "lines"), [(20_000, 0), (40_000, 1)])
def test_a_file_is_aligned_however_late_the_latency_is_reported(tmp_path, quiet_frames, lines):
    soundfile.write(tmp_path / "in.wav", audio := noise(RATE), RATE, "FLOAT")
    result = sordino("run", f"ladspa:wayward delay=40 quiet={quiet_frames}", "in.wav", "-o", "out.wav", cwd=tmp_path)
    assert (result.returncode, len(messages(result))) == (0, lines), result.stderr
    np.testing.assert_array_equal(soundfile.read(tmp_path / "out.wav")[0], audio)


@pytest.mark.parametrize("quiet_frames", [4096, 40_960])
def test_the_sound_before_a_latency_sets_in_is_aligned_too(tmp_path, caplog, quiet_frames):
    audio, chain = noise(RATE), f"ladspa:wayward delay=40 quiet={quiet_frames} honest=1 mix=0.5"
    soundfile.write(tmp_path / "in.wav", audio, RATE, "FLOAT")
    render_file(parse_chain(chain), tmp_path / "in.wav", tmp_path / "out.wav")
    np.testing.assert_array_equal(soundfile.read(tmp_path / "out.wav")[0], audio)
    np.testing.assert_array_equal(parse_chain(chain).render(audio, RATE), audio)
    assert "out of step" not in caplog.text


def test_each_file_of_a_folder_is_aligned_and_remarked_on_once(tmp_path):
    """Also where the results lie among the inputs, and a file fails."""
    (audio := noise(RATE))[0] = np.nan
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.wav", audio, RATE, "FLOAT")
    (tmp_path / "c.wav").write_text("no audio")
    result = sordino("run", "ladspa:wayward delay=40 quiet=40000", ".", "-o", "out", cwd=tmp_path)
    assert [result.stderr.count(words) for words in ("NaN", "c.wav", "out of step")] == [2, 1, 0], result.stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.wav", "b.wav"]
    for name in "ab":
        np.testing.assert_array_equal(soundfile.read(tmp_path / f"out/{name}.wav")[0], np.nan_to_num(audio))


def test_a_run_that_is_out_of_step_never_replaces_an_earlier_result(tmp_path):
    soundfile.write(tmp_path / "in.wav", noise(RATE), RATE)
    (target := tmp_path / "out.wav").write_text("earlier")
    readers = []

    def interrupt_the_second_run(reader, block):
        readers.append(reader)
        if reader is not readers[0]:
            raise InterruptedError

    chain = parse_chain("ladspa:wayward delay=40 quiet=40000")
    with pytest.raises(InterruptedError):
        render_file(chain, tmp_path / "in.wav", target, watch_input=interrupt_the_second_run)
    assert target.read_text() == "earlier"


def test_live_a_plugin_whose_latency_grows_is_restarted(jackd, caplog):
    chain = parse_chain("ladspa:wayward delay=5 | ladspa:wayward delay=9 quiet=26000")
    with Live(chain, connect=False) as live:
        live.set("wayward.delay", 50)
        wait_until(lambda: live.latency_frames == 59, 10)
        assert "out of step" not in caplog.text
        stream = parse_chain("ladspa:wayward delay=1").open(RATE)  # Nobody restarts this one.
        stream.set("wayward.delay", 2)
        stream.process(noise(100))
        wait_until(lambda: "went from 1 to 2" in caplog.text, 10)
    assert caplog.text.count("out of step") == 1


@pytest.mark.parametrize(
    ("source", "target", "settings"),
    [
        ("in/0.wav", "out/0.m4a", "life=30000 | ladspa:amp_mono"),
        ("in", "out", "life=30000 delay=1"),
        ("in/0.wav", "out/0.wav", "life=1 | ladspa:amp_mono"),
    ],
    ids=["a bad address", "aborts on all threads", "as it opens"],
)
def test_a_crash_is_one_line_and_costs_no_file(tmp_path, source, target, settings):
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    for count in range(3):
        soundfile.write(tmp_path / f"in/{count}.wav", noise(RATE), RATE)
    assert sordino("run", "gain", source, "-o", target, cwd=tmp_path).returncode == 0
    earlier = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    result = sordino("run", f"ladspa:wayward {settings}", source, "-o", target, cwd=tmp_path)
    assert messages(result) == ["sordino: the plugin ladspa:wayward has crashed; no unfinished file is kept"]
    assert result.returncode == 1
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == earlier


def test_a_live_recording_outlives_a_crash(jackd, tmp_path):
    (tmp_path / "take.flac").write_text("earlier")
    chain = "ladspa:noise_white amplitude=0.1 | ladspa:wayward life=30000"
    command = [*SORDINO, "run", chain, "--no-connect", "-o", "take.flac"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        line = next(line for line in run.stderr if "crashed" in line)
        jackd.kill()  # Being synchronous, it would wait for the crashed thread for seconds.
        run.communicate()
    assert run.returncode == 1
    assert line == "sordino: the plugin ladspa:wayward has crashed; the recording up to there is in take.flac\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["take.earlier.flac", "take.flac"]
    audio = soundfile.read(tmp_path / "take.flac")[0]
    assert len(audio) == 30_000 // 256 * 256
    assert audio[-256:].std() > 0.01


def test_a_crash_after_a_take_is_finished_leaves_it_in_place(tmp_path):
    script = """
import ctypes, os, pathlib, types
from sordino.rt.cli.crashes import guarding
from sordino.rt.presets.chain_text import parse_chain
with guarding(parse_chain("ladspa:wayward")) as has_begun:
    has_begun(types.SimpleNamespace(close=lambda: os._exit(1)), take := pathlib.Path("take.wav"))
    take.write_text("the take")
    ctypes.CDLL(None).abort()
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.stderr.endswith("the recording up to there is in take.wav\n")
    assert [path.name for path in tmp_path.iterdir()] == ["take.wav"]


def test_midi_goes_in_and_out_at_its_frame():
    stream = parse_chain("lv2:miditranspose transpose=7").open(RATE, 2)
    stream.send(1500, bytes([0x90, 60, 100]))
    stream.send(1600, bytes([0xC0, 5]))
    np.testing.assert_array_equal(stream.process(audio := noise(2000, 2)), audio)
    assert stream.receive() == [(1500, bytes([0x90, 67, 100])), (1600, bytes([0xC0, 5, 0]))]


def test_a_note_on_of_velocity_0_ends_the_note():
    stream = parse_chain("lv2:eg-midigate").open(RATE)
    for velocity, heard in [(100, 1), (0, 0)]:
        stream.send(0, bytes([0x90, 60, velocity]))
        np.testing.assert_array_equal(stream.process(np.ones(100)), heard)


@pytest.mark.parametrize("options", [[], ["-DAS_LIBRARY"]], ids=["lv2_descriptor", "lv2_lib_descriptor"])
def test_required_features_and_cv_defaults_arrive_by_either_entry_point(tmp_path, monkeypatch, options):
    build(tmp_path / "probe.so", "", *options)
    install_voltage(tmp_path / "voltage.lv2", "../probe.so")
    monkeypatch.setenv("LV2_PATH", str(tmp_path))
    np.testing.assert_array_equal(parse_chain("lv2:voltage").render(np.zeros(2000), RATE), 2)


def test_outputs_beside_the_main_group_are_not_mixed_in(folder, tmp_path, monkeypatch):
    install_voltage(tmp_path / "voltage.lv2", folder / "probe.so")
    manifest, groups = tmp_path / "voltage.lv2/manifest.ttl", "http://lv2plug.in/ns/ext/port-groups#"
    text = manifest.read_text().replace("InputPort, lv2:ControlPort", "OutputPort, lv2:AudioPort")
    text = text.replace('lv2:name "Out"', f'lv2:name "Out"; <{groups}group> <urn:main>')
    manifest.write_text(f"{text} <urn:voltage> <{groups}mainOutput> <urn:main> .")
    monkeypatch.setenv("LV2_PATH", str(tmp_path))
    np.testing.assert_array_equal(parse_chain("lv2:voltage").render(np.zeros((9, 2)), RATE), 2)


def test_of_one_uri_in_several_bundles_the_newest_counts(folder, tmp_path, monkeypatch):
    for bundle, version in {"a/one.lv2": 2, "a/two.lv2": 4, "b/one.lv2": 10, "b/three.lv2": 10}.items():
        install_voltage(tmp_path / bundle, folder / "probe.so", version)
    monkeypatch.setenv("LV2_PATH", f"{tmp_path}/a:{tmp_path}/b")
    for name in ("urn:voltage", "voltage"):
        assert find_foreign(f"lv2:{name}").description.source == str(tmp_path / "b/one.lv2")
    assert parse_chain("lv2:two:urn:voltage").render(np.zeros(1), RATE) == [4]


@pytest.mark.parametrize(("cutoff", "expected_hz"), [(0.25, 4000), (440, 440)])
def test_a_default_within_the_unscaled_bounds_follows_the_rate(folder, tmp_path, monkeypatch, cutoff, expected_hz):
    install_voltage(tmp_path / "voltage.lv2", folder / "probe.so", cutoff=cutoff)
    monkeypatch.setenv("LV2_PATH", str(tmp_path))
    assert find_foreign("lv2:voltage").ports["cutoff"].default_at(16_000) == expected_hz
    (path := tmp_path / "old.toml").write_text(f"version=1\n[[chain]]\nplugin='lv2:voltage'\nsettings.cutoff={cutoff}")
    assert load_preset(path).steps["voltage"].plugin.settings == find_foreign("lv2:voltage")().settings


def test_a_state_file_brings_its_control_values(tmp_path):
    port = 'lv2:port [ lv2:symbol "channels"; <http://lv2plug.in/ns/ext/presets#value> 0.25 ]'
    (file := tmp_path / "state.ttl").write_text(f"{PREFIXES}<> lv2:appliesTo <urn:probe>; {port} .")
    probe = find_foreign("lv2:probe")
    assert (probe(state=str(file)).channels_, probe(state=str(file), offset=1).channels_) == (0.25, 1)


def test_an_instrument_plays_from_its_note_on():
    stream = parse_chain("lv2:DX10").open(RATE)
    stream.send(2000, bytes([0x90, 69, 100]))
    output = stream.process(np.zeros(6000))
    assert np.abs(output[:2000]).max() == 0 < np.abs(output[2000:2100]).max()


def test_an_instrument_plays_the_notes_of_a_score():
    assert Chain(ScorePlayer(quartet()), find_foreign("lv2:DX10")()).render(np.zeros(2 * RATE), RATE).any()


def test_default_state_and_saved_state(tmp_path):
    probe, audio = find_foreign("lv2:urn:probe"), noise(100, 2)
    np.testing.assert_array_equal(Chain(probe()).render(audio, RATE), audio / 2)
    file = tmp_path / "state.ttl"
    file.write_text(PREFIXES + '<> lv2:appliesTo <urn:probe>; state:state [ <urn:probe:scale> "4"^^xsd:float ] .')
    plugin = probe(state=str(file))
    stream = Chain(plugin).open(RATE)
    settings = plugin.settings_in(stream.state_of(probe))
    file.unlink()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(Chain(probe(**settings)))).render(audio, RATE), audio * 4)
    with pytest.raises(UsageError, match="not saved from"):
        Chain(find_foreign("lv2:dpl#mono")(state=settings["state"])).open(RATE)


def test_a_convolver_loads_its_file_before_the_first_frame(tmp_path):
    response, audio = noise(40, seed=1), noise(3000)
    soundfile.write(tmp_path / "response.wav", response, RATE, "FLOAT")
    uri, file = "http://gareus.org/oss/lv2/zeroconvolv", tmp_path / "state.ttl"
    file.write_text(PREFIXES + f"<> lv2:appliesTo <{uri}#Mono>; state:state [ <{uri}#ir> <response.wav> ] .")
    output = Chain(find_foreign(f"lv2:{uri}#Mono")(state=str(file))).render(audio, RATE)
    np.testing.assert_allclose(output, np.convolve(audio, response)[: len(audio)], atol=1e-5)


def test_the_worker_runs_inline_on_files_however_often_it_is_asked(folder):
    stream = parse_chain("lv2:probe").open(RATE, 2)
    for count in range(1, 5000):  # Past the end of its queues.
        stream.set("probe.offset", count)
        assert stream.process(np.zeros((1, 2))).tolist() == [[count - 1] * 2]
    assert not probe_counter(folder, "worked_aside").value


def test_the_worker_has_a_thread_live(folder, jackd, tmp_path):
    with Live(parse_chain("lv2:probe"), record=tmp_path / "take.wav") as live:
        live.set("probe.offset", 0.25)
        wait_until(lambda: probe_counter(folder, "worked_aside").value, 10)
        seconds = live.statistics.seconds
        wait_until(lambda: live.statistics.seconds > seconds + 0.1, 10)
        assert live.statistics.late_jobs == 0
    assert soundfile.read(tmp_path / "take.wav")[0][-1] == pytest.approx(0.25, abs=1e-4)


def test_a_folder_runs_on_threads_and_frees_its_instances(folder, tmp_path):
    pairs = {tmp_path / f"{seed}.wav": tmp_path / f"out/{seed}.wav" for seed in range(6)}
    for seed, source in enumerate(pairs):
        soundfile.write(source, noise(3000, 3, seed=seed), RATE, "FLOAT")
    chain, instances = parse_chain("ladspa:probe | lv2:probe"), probe_counter(folder, "instances")
    process_files(chain, Files(list(pairs), tmp_path / "out"))
    for source, target in pairs.items():
        np.testing.assert_array_equal(soundfile.read(target)[0], soundfile.read(source)[0] / 2)
    gc.collect()
    before, stream = instances.value, chain.open(RATE, 3)
    assert instances.value == before + 6
    del stream
    gc.collect()
    assert instances.value == before < 6


def test_printing_stays_out_of_piped_audio():
    audio = noise(5000).tobytes()
    result = sordino("run", "ladspa:probe", "-", "-o", "-", "--raw", "f32le", "--rate", RATE, input=audio)
    assert result.stdout == audio
    assert b"made" in result.stderr
    assert b"running" in result.stderr


def test_a_scan_survives_bad_files_and_repeats_only_what_changed_or_failed(tmp_path, monkeypatch):
    build(tmp_path / "crashes.so", "abort()")
    build(tmp_path / "hangs.so", "pause()")
    (tmp_path / "junk.so").write_text("junk")
    for name in ("one.so", "two.so"):
        shutil.copy("/usr/lib/ladspa/noise.so", tmp_path / name)
    monkeypatch.setenv("LADSPA_PATH", str(tmp_path))
    monkeypatch.setattr(scan, "LIMIT_S", 1)
    plugins, failures = installed("ladspa")
    assert list(plugins) == ["ladspa:one:noise_white", "ladspa:two:noise_white"]
    assert [cause[:12] for cause in failures.values()] == ["crashed the ", "took over 1 ", "cannot be lo"]
    with pytest.raises(SordinoError, match=r"crashes\.so crashed"):
        find_foreign("ladspa:crashes:probe")
    (tmp_path / "crashes.so").unlink()
    shutil.copy("/usr/lib/ladspa/delay.so", tmp_path / "crashes.so")
    asked, run_child = [], scan._run_child
    monkeypatch.setattr(scan, "_run_child", lambda *call: asked.extend(call[1]) or run_child(*call))
    assert "ladspa:delay_5s" in installed("ladspa")[0]
    assert asked == [["list_source", str(tmp_path / name)] for name in ("crashes.so", "junk.so")]


def test_a_plugin_loads_once_the_library_that_it_lacked_is_installed(tmp_path, monkeypatch):
    build(needed := tmp_path / "libneeded.so.1")
    build(tmp_path / "needy.so", "", "-Wl,--no-as-needed", needed)
    monkeypatch.setenv("LADSPA_PATH", str(tmp_path))
    needed.rename(tmp_path / "absent")
    with pytest.raises(SordinoError, match="libneeded"):
        find_foreign("ladspa:needy:wayward")
    (tmp_path / "absent").rename(needed)
    assert "ladspa:wayward" in installed("ladspa")[0]


def test_a_list_of_two_also_takes_on_and_off():
    port = ControlPort(Control(0, "mode", "Mode", 0, 1, 0, is_enumeration=True, labels={"Active": 0, "Bypassed": 1}))
    assert [port.encode("mode", word) for word in ("on", "off", "bypassed")] == [1, 0, 1]


def test_listings():
    assert "  amp_mono" in plugins_text()
    assert "truepeak=0" in plugins_text("lv2:dpl#mono")
    assert [line.split()[0] for line in plugins_text("mono AMPLIFIER").splitlines()] == ["ladspa:amp_mono"]
