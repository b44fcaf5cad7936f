"""Learning, enrolling and recognising as a user does them."""

import subprocess
import sys
import tracemalloc
import unicodedata

import numpy as np
import pytest
import soundfile
from helpers import DATA, RATE, SORDINO, SUPPORT, messages, noise, sordino, wait_until
from made_up_words import WORDS, say, spaced

from sordino import (
    Chain,
    Gain,
    Listener,
    Live,
    Profile,
    SordinoError,
    UsageError,
    enroll,
    learn_words,
    load_words,
    recognize,
)
from sordino.rt.base.archives import ArchiveFormat
from sordino.rt.cli.parser import parse
from sordino.rt.tasks.speech.endpoints import LONGEST_S, Endpointer, Utterance, passages_in
from sordino.rt.tasks.speech.listener import Commands
from sordino.rt.tasks.speech.recognition import CONFIDENCE, Decoder
from sordino.rt.tasks.speech.sources import mono_blocks

pytestmark = pytest.mark.slow

FROZEN_MODEL, FROZEN_VOICE = DATA / "frozen_words_1.npz", DATA / "frozen_words_voice_1.npz"
SAID = ["次", "café", "next song", "café", "次", "next song"]


def sounds(words, rate=16_000, **options):
    return [say(WORDS[word], 100 + seed, rate, **options) for seed, word in enumerate(words)]


def verb(*arguments):
    options = parse([*map(str, arguments)])
    options.run(options)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A folder as a Mac would leave it, and how `learn-words` took it."""
    folder = tmp_path_factory.mktemp("words")
    for word, vowels in WORDS.items():
        (clips := folder / unicodedata.normalize("NFD", word)).mkdir()
        (clips / "._0.wav").write_bytes(b"resource fork")
        for seed, (suffix, rate, channels) in enumerate(
            [("wav", 44_100, 2), ("flac", 8000, 1), ("aiff", 16_000, 1)] * 2
        ):
            soundfile.write(clips / f"{seed}.{suffix}", np.tile(say(vowels, seed, rate)[:, None], channels), rate)
    (folder / ".git").mkdir()
    (clips / "broken.wav").touch()
    soundfile.write(clips / "silent.wav", np.zeros(8000), 8000)
    return folder / "mine", sordino("learn-words", folder, "-o", folder / "mine")


@pytest.fixture(scope="module")
def model(taught):
    return load_words(taught[0])


def test_learning_names_what_it_leaves_out(taught, model):
    assert taught[1].returncode == 0
    broken, silent, _ = messages(taught[1])
    assert "broken.wav: is empty" in broken
    assert "silent.wav: is silent" in silent
    assert sorted(model.words) == sorted(WORDS)


def test_learning_refuses_with_the_cause(taught, tmp_path):
    with pytest.raises(SordinoError, match="'stop' has 1 usable clip"):
        learn_words({"stop": [say("aie", 0), np.zeros(8000)]}, 16_000)
    with pytest.raises(SordinoError, match="has no sub-folders"):
        learn_words(tmp_path)
    with pytest.raises(UsageError, match="would replace the input"):
        verb("learn-words", taught[0].parent, "-o", taught[0].parent / "次/0.wav")
    with pytest.raises(UsageError, match="would replace the input"):
        verb("enroll", taught[0].parent, "--words", taught[0], "-o", taught[0])


@pytest.mark.parametrize("scheme", ["vts", "joint"])
def test_one_line_for_each_file(taught, tmp_path, capsys, scheme):
    soundfile.write(tmp_path / "a\tb\n.wav", say(WORDS["次"], 50, RATE), RATE)  # Trimmed tightly.
    soundfile.write(tmp_path / "hiss.wav", noise(16_000), 16_000)
    soundfile.write(tmp_path / "string.flac", spaced(sounds(SAID), 0.2), 16_000)
    (tmp_path / "broken.wav").touch()
    with pytest.raises(SordinoError, match="1 of 4 files failed"):
        verb("recognize", tmp_path, "--words", taught[0], "--adapt", scheme)
    assert capsys.readouterr().out == f"a\\tb\\n.wav\t次\nhiss.wav\t\nstring.flac\t{' '.join(SAID)}\n"


def test_untaught_words_are_left_out_and_counted(taught, tmp_path, capsys, caplog):
    strangers = [say(vowels, 9) for vowels in ("aio", "eue", "aea", "oio", "eai", "aaa", "eee", "oeu")]
    soundfile.write(tmp_path / "in.wav", spaced([*strangers, *sounds(["café"])], 0.5), 16_000)

    def written(*options):
        verb("recognize", tmp_path / "in.wav", "--words", taught[0], *options)
        output, remarks = capsys.readouterr().out, caplog.text
        return output.replace("next song", "next").split()[1:], remarks

    words, remarks = written()
    assert (len(words) <= 3, words[-1], "--confidence 0" in remarks) == (True, "café", True)
    assert len(written("--confidence", 0)[0]) >= 7


def test_a_model_that_ignores_noise_doubts_no_word_by_default(model):
    strangers = spaced([say(vowels, 9) for vowels in ("aio", "eue", "aea", "oio")], 0.5)
    heard = recognize(strangers, 16_000, words=model, adapt="none")
    assert len(heard) > len(recognize(strangers, 16_000, words=model, adapt="none", confidence=CONFIDENCE))


def test_words_are_placed_in_a_long_noisy_recording(model):
    clips = sounds(SAID * 2)
    heard = recognize(spaced(clips, 1.5, noise_level=0.04), 16_000, words=model)
    assert [each.word for each in heard] == SAID * 2
    ends_s = np.cumsum([1.5 + len(clip) / 16_000 for clip in clips])
    np.testing.assert_allclose([each.end_s for each in heard], ends_s, atol=0.1)


@pytest.mark.parametrize(("rate", "frames"), [(8000, 0), (8000, 1), (11_025, 441), (16_000, 7), (48_000, 150_000)])
def test_an_offset_is_resampled_without_clicks(rate, frames):
    samples = np.concatenate([*mono_blocks(np.full(frames, 0.5), rate, 16_000)])
    np.testing.assert_allclose(samples, np.full(frames * 16_000 // rate, 0.5), atol=1e-4)


def test_an_offset_changes_neither_a_model_nor_a_profile(model):
    def learned(offset):
        clips = [spaced([say("aie", seed, RATE)], 0.3, RATE, 0.001) / 20 + offset for seed in range(4)]
        return learn_words({"café": clips}, RATE).longest_word_s, enroll(clips, RATE, words=model).arrays["words.joint"]

    (word_s, transform), (offset_word_s, offset_transform) = learned(0), learned(0.3)
    assert offset_word_s == pytest.approx(word_s, abs=0.011)
    np.testing.assert_allclose(offset_transform, transform, atol=0.1)


def test_words_are_heard_with_an_offset_and_clipped(model):
    audio = spaced(sounds(SAID, RATE), 0.3, RATE)
    for spoilt in (audio / 20 + 0.5, (3 * audio / abs(audio).max()).clip(-1, 1)):
        assert [each.word for each in recognize(spoilt, RATE, words=model)] == SAID


def test_a_blip_is_heard_live_but_kept_out_of_a_transcript():
    model, (other, word) = load_words(FROZEN_MODEL), sounds(["次", "café"])
    audio = spaced([other[:1500], word], 0.3, noise_level=0.04)
    assert len(Decoder(model, None, None, 0).decode(Utterance(0.0, audio))) == 2
    assert [each.word for each in recognize(audio, 16_000, words=model)] == ["café"]


def test_block_sizes_do_not_move_the_cuts():
    audio = spaced(sounds(SAID), 0.8)

    def cuts(blocks):
        endpointer = Endpointer(16_000)
        return [(u.start_s, len(u.samples)) for block in np.array_split(audio, blocks) for u in endpointer.feed(block)]

    assert len(cuts(1)) == len(SAID)
    assert cuts(1) == cuts(777)


@pytest.mark.parametrize("pause_s", [0, 0.6])
def test_talk_is_cut_in_flat_memory_and_none_is_lost(pause_s):
    talk = spaced(sounds(SAID), pause_s)
    tracemalloc.start()
    spans = [(round(16_000 * each.start_s), len(each.samples)) for each in passages_in(iter([talk] * 30), 16_000)]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    starts, lengths = np.transpose(spans)
    assert lengths.max() <= (4 if pause_s else LONGEST_S) * 16_000
    assert [*starts, 30 * len(talk)] == [0, *np.cumsum(lengths)]
    assert peak_bytes < 30 * talk.nbytes


def test_a_distant_voice_is_left_out_of_a_recording(model):
    near, far = spaced(sounds(SAID[:2]), 1, noise_level=0), 0.02 * spaced(sounds(SAID * 2), 1, noise_level=0)
    assert [each.word for each in recognize(far, 16_000, words=model)] == SAID * 2
    assert [each.word for each in recognize(np.concatenate([far[:64_000], near, far]), 16_000, words=model)] == SAID[:2]


def test_restless_noise_does_not_join_a_command(model):
    audio = spaced(sounds(["café"] * 3), 2, noise_level=0)
    audio += noise(len(audio)) / noise(len(audio)).std() * np.where(np.arange(len(audio)) % 4800 < 1600, 0.035, 0.012)
    decoder = Decoder(model, None, None, 0)
    commands = [decoder.command_in(each, decoder.decode(each)) for each in Endpointer(16_000).feed(audio)]
    assert [each.word for each in commands if each] == ["café"] * 3


def test_a_profile_fits_only_its_own_model(taught, model, tmp_path):
    soundfile.write(tmp_path / "me.wav", spaced(sounds(SAID * 2, tract=1.1), 0.7), 16_000)
    verb("enroll", tmp_path / "me.wav", "--words", taught[0], "-o", tmp_path / "me")
    voice, audio = Profile.load(tmp_path / "me"), spaced(sounds(SAID[::-1], tract=1.1), 0.2)
    for scheme in ("joint", "vts-mllr", "mllr"):
        assert [each.word for each in recognize(audio, 16_000, words=model, voice=voice, adapt=scheme)] == SAID[::-1]
    with pytest.raises(SordinoError, match="me: was made for another word model"):
        recognize(audio, 16_000, words=load_words(FROZEN_MODEL), voice=voice)
    with pytest.raises(SordinoError, match="with no word model"):
        recognize(audio, 16_000, words=model, voice=Profile.load(DATA / "frozen_voice_1.npz"))
    with pytest.raises(UsageError, match="required: --words"):
        verb("enroll", tmp_path / "me.wav", "-o", tmp_path / "no")
    with pytest.raises(SordinoError, match="is a 'voice profile', not a word model"):
        load_words(tmp_path / "me")


def test_a_stored_model_is_widened_as_the_commands_thresholds_expect():
    model = load_words(FROZEN_MODEL)
    ratios = model.gaussians.variances.reshape(model.variances.shape) / model.variances
    assert (ratios[0] == 1).all()
    np.testing.assert_allclose(ratios[1:], np.broadcast_to(3 * ([1] * 8 + [2.5] * 5), ratios[1:].shape))


def test_files_of_version_1_still_work():
    heard = recognize(
        spaced(sounds(SAID), 0.2), 16_000, words=load_words(FROZEN_MODEL), voice=Profile.load(FROZEN_VOICE)
    )
    assert [each.word for each in heard] == SAID


@pytest.mark.parametrize("path", [FROZEN_VOICE, DATA / "frozen_voice_1.npz"])
def test_a_profile_of_version_1_opens_whole(tmp_path, path):
    Profile.load(path).save(tmp_path / "again.npz")
    with np.load(path) as stored, np.load(tmp_path / "again.npz") as again:
        np.testing.assert_equal(dict(again), dict(stored))


@pytest.mark.parametrize(("name", "factor"), [("variances", -1), ("state_counts", 2), ("stay", 9), ("means", np.nan)])
def test_a_damaged_model_is_refused(tmp_path, name, factor):
    format = ArchiveFormat("word model", 1)
    arrays = format.read(FROZEN_MODEL).arrays
    format.write(tmp_path / "bad", arrays | {name: factor * arrays[name]})
    with pytest.raises(SordinoError, match="is damaged"):
        load_words(tmp_path / "bad")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("cafe=bypass", "did you mean café"),
        ("café", "write a rule like"),
        ("café=pc 128", "numbers to 127"),
        ("café=cc 7 1", "--midi-out"),
        ("café=gain.db", "give gain.db a value"),
        ("café=gain.db 999", "must be a number from"),
    ],
)
def test_a_wrong_rule_is_refused_before_any_audio(rule, cause):
    with pytest.raises(UsageError, match=cause):
        Commands([rule], list(WORDS), Live(Chain(Gain())))


def test_a_word_that_was_never_taught_is_no_command(model):
    decoder, strangers = Decoder(model, None, None, CONFIDENCE), [say(v, 9) for v in ("aio", "ooa", "iue", "eue")]
    utterances = list(Endpointer(16_000).feed(spaced([*strangers, *sounds(["café"])], 0.6)))
    nearest = [decoder.decode(each) for each in utterances]
    assert any(nearest[:-1])
    commands = map(decoder.command_in, utterances, nearest)
    assert [each and each.word for each in commands] == [None, None, None, None, "café"]


def play(audio, tmp_path):
    np.save(tmp_path / "in.npy", audio[:, None])
    peer = [
        sys.executable,
        SUPPORT / "jack_peer.py",
        tmp_path / "in.npy",
        tmp_path / "out.npy",
        "--patch",
        "sordino",
    ]
    subprocess.run(peer, check=True, capture_output=True, timeout=60)


def test_a_word_said_alone_is_obeyed_live(jackd, model, tmp_path):
    talk = np.concatenate(sounds(["café", "次"], RATE))
    audio = spaced([*sounds(["café"], RATE), talk, noise(RATE // 3), *sounds(["次"], RATE)], 0.5, RATE, 0)
    rules, heard = ["café=gain.db by -3", "次=ch2:pc 5", "次=mute on", "次=bypass"], []
    live = Live(Chain(Gain(db=1)), connect=False, midi_out="synth:keys")
    listener = Listener(live, words=model, on=rules, heard=heard.append)
    command = [sys.executable, SUPPORT / "synth_peer.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as synth:
        assert synth.stdout.readline() == "ready\n"
        with live, listener:
            play(audio, tmp_path)
            wait_until(lambda: live.bypass, 10)
            assert (live.get("gain.db"), live.mute) == (-2, True)
        assert synth.communicate()[0].split()[1::2] == ["c105"]
    assert [[each.word for each in words] for words in heard] == [["café"], ["café", "次"], ["次"]]


def test_the_verb_prints_what_it_hears_live(jackd, taught, tmp_path):
    command = [*SORDINO, "recognize", "--words", taught[0], "--no-connect", "--seconds", "30"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "JACK" in line)
        play(spaced(sounds(["次"], RATE), 0.4, RATE, 0), tmp_path)
        assert process.stdout.readline() == "次\n"
        process.terminate()
        process.communicate()
    assert process.returncode == 0
