"""A voice profile from the user's speech."""

from collections.abc import Iterable, Sequence

from sordino.kernels.jit import Floats
from sordino.rt.base.remarks import log
from sordino.rt.tasks.speech.model import WordModel
from sordino.rt.tasks.speech.passages import passages_in
from sordino.rt.tasks.speech.profile import WORDS, Profile
from sordino.rt.tasks.speech.recogniser import SPEAKER_SCHEMES, enrol
from sordino.rt.tasks.speech.sources import RATE_HZ, Recording, files_of, mono_blocks, path_of, start_of
from sordino.rt.tasks.speech.stored import words_part

LONGEST_S = 300


def enroll(speech: Recording | list[Recording], rate_hz: float | None = None, *, words: WordModel) -> Profile:
    """Learn a voice for the model `words` from unlabelled speech: a file, a folder, samples, or a list of those.

    The speech must consist of the model's words. It may be noisy.
    """
    utterances = utterances_of(first_minutes(speech if isinstance(speech, list) else [speech], rate_hz), words)
    return Profile({WORDS: words_part(words, (enrol(words, utterances, scheme) for scheme in SPEAKER_SCHEMES))})


def first_minutes(recordings: Iterable[Recording], rate_hz: float | None = None) -> list[Floats]:
    """Return the recordings at `RATE_HZ`, as far as `LONGEST_S` in all."""
    takes, room_frames = [], LONGEST_S * RATE_HZ
    for recording in recordings:
        for each in files_of(path) if (path := path_of(recording)) else [recording]:
            samples = start_of(mono_blocks(each, rate_hz, RATE_HZ), room_frames)
            takes.append(samples[:room_frames])
            room_frames -= len(samples)
            if room_frames < 0:
                log.warning(f"the voice is learned from the first {LONGEST_S // 60} minutes, which is plenty")
                return takes
    return takes


def utterances_of(takes: Sequence[Floats], words: WordModel) -> list[Floats]:
    streams = (mono_blocks(take, RATE_HZ, words.rate_hz) for take in takes)
    return [each.samples for blocks in streams for each in passages_in(blocks, words.rate_hz)]
