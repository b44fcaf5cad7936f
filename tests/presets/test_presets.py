"""Presets keep every setting, say what is wrong with them, and run no code unasked."""

import pickle
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import DATA, RATE, noise, sordino

from sordino import Chain, Denoise, Gain, Graph, Mapping, UsageError, load_preset, save_preset
from sordino.host import main
from sordino.rt.base.limits import MAX_PRESET_BYTES
from sordino.rt.presets.naming import open_chain
from sordino.rt.presets.paths import built_in_presets
from sordino.rt.presets.trust import check_reference, check_state, remember_state

FROZEN = DATA / "frozen_version_1.toml"
FROZEN_VOICE = FROZEN.with_stem("frozen_version_1_voice")
GAIN = 'version = 1\n[[chain]]\nplugin = "gain"\n'


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(text, **options):
    Path("mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_preset("mine.toml", **options)


def described(chain):
    return [(name, repr(step.plugin), step.mix, step.bypass) for name, step in chain.steps.items()], chain.mappings


def test_version_1_opens_and_sounds_as_it_did():
    chain, audio = load_preset(FROZEN), noise(2000)
    assert list(chain.steps) == ["rumble", "wet", "split", "denoise", "voice"]
    assert chain.mappings == (Mapping(7, "wet.db", 2, (-20, 0)), Mapping(64, "bypass"))
    assert chain.steps["denoise"].plugin.latency_ms == 8
    np.testing.assert_allclose(chain.render(audio, RATE), audio * (1 + 10**0.3 / 2), atol=1e-6)


@pytest.mark.parametrize("change", ["", "denoise.latency=10"])
def test_version_1_with_a_voice_profile_keeps_its_method_and_says_so_once(caplog, change):
    chain = open_chain(f"'{FROZEN_VOICE}' {change}")
    expected = Denoise(), Denoise(method="statistical", reduce_db=12), Denoise(tracker="mcra")
    assert [step.plugin.settings for step in chain.steps.values()] == [each.settings for each in expected]
    [remark] = caplog.messages
    assert remark.startswith(f"{FROZEN_VOICE}: the denoiser no longer uses a voice profile")


def test_version_1_without_a_voice_profile_opens_without_a_remark(caplog):
    Path("mine.py").write_text("import sordino\nclass Mine(sordino.Denoise): ...")
    for plugin in ("denoise", "mine.py"):
        [denoise] = loaded(GAIN.replace("gain", plugin) + "settings.voice = ''", trust=True)
        assert denoise.settings == Denoise().settings
    assert not caplog.messages


@pytest.mark.parametrize("call", ["denoise --voice me", "denoise a.wav --voice=me", "run 'denoise voice=me'"])
def test_a_voice_profile_for_the_denoiser_is_refused_with_the_reason(capsys, call):
    assert main(shlex.split(call)) == 2
    assert "no longer uses a voice profile" in capsys.readouterr().err


@pytest.mark.parametrize("text", [str(FROZEN), *built_in_presets(), "[gain db=1 | [dry, gain], dry] mix=0.3 | gain"])
def test_a_saved_preset_is_the_same_chain(text):
    chain = open_chain(text)
    save_preset(chain, "one.toml")
    save_preset(load_preset("one.toml"), "two.toml")
    assert described(load_preset("one.toml")) == described(chain) == described(pickle.loads(pickle.dumps(chain)))
    assert Path("one.toml").read_text() == Path("two.toml").read_text()


def test_defaults_are_written_too():
    save_preset(Chain(Denoise()), "plain.toml")
    assert tomllib.loads(Path("plain.toml").read_text())["chain"][0]["settings"] == Denoise().settings


def test_a_stream_is_saved_as_it_is_now():
    stream = Chain(Gain()).mapped("cc1=gain.db:-12..0").open(RATE)
    stream.send(0, b"\xb0\x01\x00")
    stream.process(noise(64))
    stream.set("gain.mix", 0.25)  # No block has taken this up yet.
    save_preset(stream, "now.toml")
    assert described(load_preset("now.toml")) == ([("gain", "Gain(db=-12.0)", 0.25, False)], stream.graph.mappings)


def test_files_move_with_the_preset():
    Path("old/clips").mkdir(parents=True)
    soundfile.write("old/clips/fan.wav", noise(RATE // 2), RATE)
    save_preset(Chain(Denoise(noise="old/clips/fan.wav")), "old/room.toml")
    preset = Path(shutil.move("old", "new"), "room.toml")
    for spelling in ('"clips/fan.wav"', r"'clips\fan.wav'", r'"clips\\fan.wav"'):
        preset.with_stem("copy").write_text(preset.read_text().replace('"clips/fan.wav"', spelling))
        (denoise,) = load_preset(preset.with_stem("copy"))
        assert denoise.files == [Path("new/clips/fan.wav").resolve()]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_as_other_editors_save_it(encoding, newline):
    text = "\ufeff" * (encoding == "utf-16-be") + FROZEN.read_text().replace("\n", newline)
    assert described(loaded(text.encode(encoding))) == described(load_preset(FROZEN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 3\nnovelty = 1", "version 3 preset.*upgrade"),
        ("", "version = 2"),
        ("version = 2\n[[chain]]\nplugin = 'denoise'\nsettings.voice = 'me'", "no longer uses a voice profile"),
        (GAIN + "settings.voice = ''", "unknown gain parameter"),
        ("verison = 1", "did you mean version"),
        ("version = 1\n[chain]\nplugin = 'gain'", "double brackets"),
        (GAIN + "bypas = true", r"chain\[1\]: unknown key 'bypas'; did you mean bypass"),
        (GAIN + "db = 3", r"under \[chain.settings\]"),
        (GAIN + "[[chain]]\nplugin = 'denoise'\nsettings.reduse_db = 3", r"chain\[2\]: .*did you mean reduce_db"),
        (GAIN.replace("gain", "gian"), "did you mean gain"),
        (GAIN + "settings.db = 99", "gain.db must be a number from"),
        (GAIN + "settings.db = nan", "gain.db must be a number from"),
        (GAIN + "settings.db = [1]", "db must be a number"),
        (GAIN + "settings.db = " + "9" * 400, "db must be a number"),
        (GAIN + "settings.db = 1,5", "line 4.*point, not a comma"),
        (GAIN + "settings.db = 3 dB\n", "leave out the unit"),
        (GAIN + "name = “loud”", "straight quotes"),
        (GAIN + "bypass = True", "lower case"),
        (GAIN + r'settings.noise = "takes\noise.wav"', "line 4: a backslash"),
        (GAIN + "[[midi]]\ncc = 7\nparameter = 'gain.bd'", r"midi\[1\]: unknown gain parameter"),
        (GAIN + "[[midi]]\ncc = 7\nparameter = 'gain.db'\nrange = 3", "two numbers"),
        (GAIN.encode() + b"# caf\xe9", "UTF-8"),
        pytest.param("#" * (MAX_PRESET_BYTES + 1), "larger than", id="large"),
        pytest.param("a = " + "[" * 5000, "too deeply", id="brackets"),
        pytest.param("a." * 50_000 + "b = 1", "too deeply", id="dots"),
        pytest.param("version = 1\nchain = " + "[{chain = " * 40 + "[]" + "}]" * 40, "nests at most", id="deep"),
        pytest.param(GAIN + "[[chain]]\nplugin = 'gain'\n" * 300, "may have 256", id="long"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(text, cause):
    with pytest.raises(UsageError, match=f"^mine.toml: .*{cause}"):
        loaded(text)


def test_a_python_file_runs_only_with_trust():
    Path("mine.py").write_text(
        "import pathlib, sordino\npathlib.Path('ran').touch()\n"
        "class Mine(sordino.Gain):\n    def process(self, block): ..."
    )
    preset = GAIN.replace("gain", "mine.py")
    with pytest.raises(UsageError, match="--trust-preset"):
        loaded(preset)
    assert not Path("ran").exists()
    save_preset(loaded(preset, trust=True), "below/again.toml")
    assert Path("ran").exists()
    assert '"../mine.py"' in Path("below/again.toml").read_text()


@pytest.mark.parametrize("reference", ["X.PY", "ladspa:/a/b.so:amp", r"clap:..\b.clap", "lv2:file:///a.lv2", "lv2:./a"])
def test_paths_to_code_are_refused(reference):
    check_reference("lv2:http://drobilla.net/plugins/mda/Delay")
    with pytest.raises(UsageError, match="would run code"):
        check_reference(reference)


def test_only_state_that_was_saved_here_needs_no_trust(tmp_path, monkeypatch):
    monkeypatch.setenv("SORDINO_CACHE", str(tmp_path))
    remember_state("lv2:urn:sampler", "ours")
    check_state("lv2:urn:sampler", "ours")
    with pytest.raises(UsageError, match="not saved here"):
        check_state("lv2:urn:sampler", "theirs")


def test_what_a_preset_cannot_hold_is_refused():
    class Unnamed(Gain):
        pass

    for source, cause in [
        (Graph(), "not a Graph"),
        (Chain(Unnamed()), "cannot name Unnamed"),
        (Chain(Denoise(noise=(noise(RATE), RATE))), "Python object"),
    ]:
        with pytest.raises(UsageError, match=cause):
            save_preset(source, "no.toml")
    assert not list(Path().iterdir())


def test_the_command_line_saves_and_runs_a_preset(capsys):
    audio = noise(1000)
    soundfile.write("in.wav", audio, RATE, "FLOAT")
    assert not main(["run", "gain db=-20", "--map", "cc7=gain.db", "--save-preset", "soft.toml"])
    assert load_preset("soft.toml").mappings == (Mapping(7, "gain.db"),)
    assert not main(["run", "soft.toml", "in.wav", "-o", "out.wav"])
    np.testing.assert_allclose(soundfile.read("out.wav")[0], audio / 10, atol=1e-6)
    for arguments, cause in [
        (["soft.toml", "--save-preset", "./soft.toml"], "would replace the input"),
        (["gain", "--save-preset", str(built_in_presets()["call"])], "built-in"),
        (["gain", "--save-preset", "in.wav"], "ends in .toml"),
        (["podcats", "in.wav", "-o", "out.wav"], "did you mean podcast"),
    ]:
        assert main(["run", *arguments]) == 2
        assert cause in capsys.readouterr().err


def test_a_preset_stands_in_a_chain_with_changed_settings(tmp_path):
    chain = open_chain("podcast target=-19 deesser.reduce=2dB compressor.bypass=on mix=50% | practice | gain db=1")
    steps, plain = chain.steps, load_preset("podcast").steps
    assert (steps["loudness"].plugin.target_lufs, steps["deesser"].plugin.reduce_db) == (-19, 2)
    assert (steps["compressor"].bypass, steps["group"].mix, steps["gain"].plugin.db) == (True, 0.5, 1)
    assert steps["denoise"].plugin.settings == plain["denoise"].plugin.settings
    assert [mapping.parameter for mapping in chain.mappings] == ["volume.db"]
    save_preset(open_chain("[gain db=1, gain db=2] name=both | gain db=3"), path := tmp_path / "my mix.toml")
    steps = open_chain(f"[dry, '{path}' gain2.db=-2 both.mix=0.1 gain3.db=-3]").steps
    assert [steps[name].plugin.db for name in ("gain", "gain2", "gain3")] == [1, -2, -3]
    assert steps["both"].mix == 0.1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("podcast reduce=3", "denoise.reduce or deesser.reduce"),
        ("podcast target_luf=-19", "did you mean target_lufs"),
        ("podcast target=-19 loudness.target_lufs=-20", "set twice"),
        ("podcast lodness.target=-19", "did you mean loudness"),
        ("podcast voice=me", "no longer uses a voice profile"),
        ("podcast target=3", "-40 to -5 LUFS"),
        ("gain | absent.toml", "absent.toml: cannot be read"),
    ],
)
def test_a_wrong_change_of_a_preset_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        open_chain(text)


def test_a_preset_within_a_chain_is_not_replaced(tmp_path):
    save_preset(open_chain("gain"), path := tmp_path / "mine.toml")
    before = path.read_bytes()
    result = sordino("run", "mine.toml db=3 | limiter", "--save-preset", "mine.toml", cwd=tmp_path)
    assert (result.returncode, "replace the input" in result.stderr, path.read_bytes()) == (2, True, before)
