"""Every verb that reads files gives its result or one clear line, and loses nothing."""

import io
import logging
import os
import shlex
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import DATA, noise
from made_up_words import WORDS, say, spaced

from sordino import host
from sordino.rt.cli.signals import STOP_SIGNALS
from sordino.rt.io.audiofile.reader import open_reader

pytestmark = pytest.mark.slow

RATE = 16_000
SPEECH = spaced([say(vowels, 0) for vowels in WORDS.values()], 0.45)
TAKE = "words/yes/-É 1%s$x$.WAV"
VERBS = {  # IN is the take under test, and OUT the output, with this name.
    "denoise": ("denoise IN -o OUT", "é o.WAV"),
    "run": ("run gain IN -o OUT", "é o.FLAC"),
    "noise": ("noise IN -o OUT", "é o.NPZ"),
    "evaluate": ("evaluate --speech speech.wav --noise IN --tracker mcra --snr 5 --no-quality", ""),
    "separate": ("separate IN --midi score.mid -o OUT", "é stems"),
    "pitch": ("pitch IN -o OUT", "é o.CSV"),
    "transcribe": ("transcribe IN -o OUT", "é o.MID"),
    "learn-words": ("learn-words words -o OUT", "é o.WORDS"),
    "enroll": ("enroll IN --words mine.words -o OUT", "é o.VOICE"),
    "recognize": ("recognize IN --words mine.words", ""),
}
WRITERS = [verb for verb, (_, output) in VERBS.items() if output]
TRACK = b"\0\xff\3\4../x" + b"\0\x90\x30\x40" + b"\x83\x60\x80\x30\0" + b"\0\xff\x2f\0"
SCORE = b"MThd\0\0\0\6\0\0\0\1\1\xe0MTrk" + len(TRACK).to_bytes(4, "big") + TRACK


def encoded(samples, format="WAV", subtype="FLOAT"):
    soundfile.write(file := io.BytesIO(), samples, RATE, format=format, subtype=subtype)
    return file.getvalue()


UNREADABLE = {"empty": b"", "half a header": encoded(SPEECH)[:30], "text": b"no audio\n" * 99, "MIDI": SCORE}
USABLE = {
    "sound": encoded(SPEECH),
    "cut short": encoded(SPEECH)[:-5001],
    "FLAC named WAV": encoded(SPEECH, "FLAC", "PCM_16"),
    "some NaN": encoded(np.where(np.arange(len(SPEECH)) % 999, SPEECH, np.resize([np.nan, np.inf], len(SPEECH)))),
    "offset": encoded(SPEECH + 0.5),
    "clipped": encoded(np.clip(20 * SPEECH, -1, 1)),
}
DEGENERATE = {
    "no frame": encoded(SPEECH[:0]),
    "one frame": encoded(SPEECH[:1]),
    "all NaN": encoded(SPEECH * np.nan),
    "only DC": encoded(np.ones_like(SPEECH)),
    "the largest floats": encoded(np.sign(np.stack([SPEECH, SPEECH], 1)) * 3e38),
}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def call(tmp_path, monkeypatch, capfd):
    """Yield a function that runs a command among good files, and returns its status, its last line and new files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("sordino"), "handlers", [])
    for word, vowels, count in ("yes", "aie", 1), ("no", "uoa", 2):
        Path("words", word).mkdir(parents=True)
        for seed in range(count):
            Path("words", word, f"{seed}.wav").write_bytes(encoded(say(vowels, seed)))
    Path(TAKE).write_bytes(USABLE["sound"])
    Path("speech.wav").write_bytes(encoded(np.tile(SPEECH, 2)))
    Path("score.mid").write_bytes(SCORE)
    shutil.copy(DATA / "frozen_words_1.npz", "mine.words")

    def call(command, output=""):
        before = contents()
        status = host.main([{"IN": TAKE, "OUT": output}.get(word, word) for word in shlex.split(command)])
        logging.getLogger("sordino").handlers.clear()
        printed, told = capfd.readouterr()
        lines, after = told.splitlines(), contents()
        assert all(line.startswith("sordino: ") and ".partial" not in line for line in lines), told
        assert "nan" not in printed.lower().split()
        assert before.items() <= after.items(), "a file was lost"
        assert not status or (lines and before == after), "a failure says why, and leaves nothing"
        return status, lines[-1] if lines else "", sorted(after.keys() - before.keys())

    handlers = {stop: signal.getsignal(stop) for stop in STOP_SIGNALS}
    yield call
    for stop, handler in handlers.items():
        signal.signal(stop, handler)


def numbers_in(path):
    if path.suffix.lower() in (".wav", ".flac"):
        with open_reader(path) as reader:
            return [block.copy() for block in reader.blocks()]
    if path.suffix in (".NPZ", ".WORDS", ".VOICE"):
        with np.load(path) as archive:
            return [array for array in archive.values() if array.dtype.kind == "f"]
    return []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("take", [*UNREADABLE, *USABLE, *DEGENERATE])
@pytest.mark.parametrize("verb", VERBS)
def test_bad_audio_gives_a_finite_result_or_a_line_that_names_it(call, verb, take):
    Path(TAKE).write_bytes((UNREADABLE | USABLE | DEGENERATE)[take])
    status, line, written = call(*VERBS[verb])
    if (verb, take) == ("evaluate", "some NaN"):  # A score of repaired audio would mislead.
        assert "NaN" in line
    elif (verb, take) == ("enroll", "clipped"):  # The model's words cannot be made out in it.
        assert "none of the model's words" in line
    elif take not in DEGENERATE:
        assert bool(status) == (take in UNREADABLE), line
    if status:
        assert ("'yes'" if verb == "learn-words" else Path(TAKE).stem) in line
    else:
        assert bool(written) == (verb in WRITERS)
        assert all(path.parts[0] == VERBS[verb][1] for path in written)
        assert all(np.isfinite(array).all() for path in written for array in numbers_in(path))


@pytest.mark.parametrize("content", [b"", SCORE[:9], b"\xff\xfe\0text", encoded(noise(99))], ids=len)
@pytest.mark.parametrize(
    "command",
    [
        "separate IN --midi bad.mid -o stems",
        "transcribe IN --piano bad.npz -o o.mid",
        "enroll IN --words bad.words -o o.voice",
        "recognize IN --words bad.words",
        "recognize IN --words mine.words --voice bad.voice",
        "evaluate --speech speech.wav --tracker bad.py",
        "run bad.toml IN -o o.wav",
        "export bad.toml -o o.so",
        "export bad.py -o o.so",
        "validate bad.py",
        "plugins bad.py",
    ],
)
def test_other_bad_files_are_refused_by_name(call, command, content):
    [name] = [word for word in command.split() if word.startswith("bad.")]
    Path(name).write_bytes(content)
    status, line, _ = call(command)
    assert status
    assert name in line


@pytest.mark.parametrize("verb", WRITERS)
def test_an_output_that_is_an_input_is_refused(call, verb):
    command, output = VERBS[verb]
    link = Path(output, "residual.wav") if verb == "separate" else Path(output)
    link.parent.mkdir(exist_ok=True)
    os.link(TAKE, link)
    status, line, _ = call(command, output)
    assert status
    assert "input" in line


@pytest.mark.parametrize(
    "command",
    [
        "denoise IN -o a.wav --plot link.png",
        "pitch IN -o a.csv --plot link.png",
        "transcribe IN -o a.mid --plot link.png",
        "transcribe IN -o a.wav --resynthesize a.wav",
        "transcribe IN -o a.npz --save-piano ./a.npz",
    ],
)
def test_two_outputs_of_one_name_are_refused(call, command):
    Path("link.png").symlink_to(command.split()[3])
    assert call(command)[0] == 2


@pytest.mark.parametrize("command", ["separate IN --midi score.mid -o stems", "run 'gain | gain | gain' IN -o o.wav"])
def test_what_would_not_fit_in_memory_is_refused(call, command, monkeypatch):
    soundfile.write(TAKE, noise(10, 1024), 768_000)
    monkeypatch.setattr("sordino.rt.engine.node.MAX_GRAPH_BYTES", 10 << 20)  # Room for two gains.
    status, line, _ = call(command)
    assert status == 2
    assert "1024 channel(s) at 768000 Hz need more than" in line


@pytest.mark.parametrize("verb", WRITERS)
def test_a_full_disk_keeps_the_earlier_result(call, verb, monkeypatch):
    resource = pytest.importorskip("resource")
    assert call(*VERBS[verb])[0] == 0
    limits, main = resource.getrlimit(resource.RLIMIT_FSIZE), host.main

    def with_no_room(argv):
        with monkeypatch.context() as patch:  # What is captured goes to a file too.
            patch.setattr("sys.stderr", told := io.StringIO())
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
            try:
                status = main(argv)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        os.write(2, told.getvalue().encode())
        return status

    monkeypatch.setattr(host, "main", with_no_room)
    status, line, _ = call(*VERBS[verb])
    assert status == 1
    assert VERBS[verb][1] in line
    assert "cannot be written" in line


@pytest.mark.parametrize("verb", WRITERS)
def test_a_kill_before_the_output_is_in_place_leaves_nothing(call, verb, monkeypatch):
    before, replace = contents(), Path.replace

    def killed(partial, target):
        if target.is_relative_to(Path.cwd()):  # Compiled code may go to its cache.
            signal.raise_signal(signal.SIGTERM)
        return replace(partial, target)

    monkeypatch.setattr(Path, "replace", killed)
    with pytest.raises(SystemExit, match="143"):
        call(*VERBS[verb])
    assert contents() == before
