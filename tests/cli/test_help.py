"""What the command line teaches: the examples in `--help`, and completion."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from helpers import noisy_speech
from made_up_words import WORDS, say, spaced

from sordino import UsageError
from sordino.rt.cli.parser import VERBS, parse
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.io.midi.writer import write_score
from sordino.rt.ui.reports.listings import plugins_text

pytestmark = pytest.mark.slow

# These take seconds or need a device, and have tests of their own.
ONLY_PARSED = {"demo", "evaluate", "validate", "export", "latency", "devices", "mic", "status", "set", "mute", "unmute"}
ONLY_PARSED.add("compile")
TAB_IN_BASH = """source sordino.bash
COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=9
[[ $(complete -p sordino) =~ -F\\ ([^ ]+) ]] && ${BASH_REMATCH[1]} sordino && printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def test_the_examples_work():
    soundfile.write("noisy.wav", noisy_speech(16_000, 7), 16_000)
    soundfile.write("me.wav", spaced([say(vowels, 7) for vowels in WORDS.values()], 0.5), 16_000)
    for name in ("band.wav", "piano.wav"):
        soundfile.write(name, sum(perform(quartet(), 16_000).values())[:16_000], 16_000)
    write_score(quartet(), "band.mid")
    for word, vowels in WORDS.items():
        Path("words", word).mkdir(parents=True)
        for seed in range(5):
            soundfile.write(f"words/{word}/{seed}.wav", say(vowels, seed), 16_000)
    soundfile.write("take.wav", spaced([say("aie", 9)], 0.5), 16_000)
    for verb, (_, example) in VERBS.items():
        if verb != "completion":
            options = parse([verb, *shlex.split(example)])
            if verb not in ONLY_PARSED:
                options.run(options)
                assert "-o" not in example.split() or options.target.exists()


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("denois in.wav", "did you mean denoise?"),
        ("denoise in.wav out.wav", "say -o out.wav"),
        ("run highpass denoise in.wav -o out.wav", "in quotes"),
        ("run in.WAV podcast -o out.wav", "give the plugins or a preset first"),
        ("denoise --loud", "see `sordino denoise --help`"),
    ],
)
def test_a_newcomers_slip_gets_its_remedy(line, remedy):
    with pytest.raises(UsageError, match=re.escape(remedy)):
        (options := parse(line.split())).run(options)


def test_help_is_a_verb_too_and_the_presets_can_be_found(capsys):
    with pytest.raises(SystemExit):
        parse(["help", "run"])
    assert "podcast" in capsys.readouterr().out
    assert "-16 LUFS" in plugins_text("podcast")


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_tab_completes_in_bash():
    def completions(line):
        return set(subprocess.check_output(["bash", "-c", TAB_IN_BASH, "bash", line], text=True).split())

    subprocess.run(["bash", "-c", f"sordino completion {VERBS['completion'][1]}"], check=True)
    for name in ("plan.toml", "piano.wav"):
        Path(name).touch()
    assert completions("sordino de") == {"demo", "denoise", "devices"}
    assert completions("sordino denoise --vir") == {"--virtual-mic"}
    assert completions("sordino denoise --backend ") == {"jack", "portaudio"}
    assert completions("sordino run p") == {"pitch", "podcast", "practice", "plan.toml"}
    assert completions("sordino run call pi") == {"piano.wav"}
