"""A word model from the user's clips, and a voice profile from their speech."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from sordino.kernels.jit import Floats
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import log
from sordino.rt.tasks.files import audio_files_in
from sordino.rt.tasks.speech.endpoints import passages_in
from sordino.rt.tasks.speech.model import WordModel, train_words
from sordino.rt.tasks.speech.recogniser import SPEAKER_SCHEMES, enrol
from sordino.rt.tasks.speech.sources import RATE_HZ, Recording, files_of, mono_blocks, path_of, start_of
from sordino.rt.tasks.speech.stored import MOST_WORDS, WORDS, Profile, digest_of

FEWEST_CLIPS, MOST_CLIPS = 2, 20_000  # Of a word, and in all.
SHORTEST_CLIP_S, LONGEST_CLIP_S = 0.05, 15
SILENT_SPAN = 1e-4  # From the lowest sample to the highest: dither of 16 bits stays within it.
ARCHIVE_LITTER = "__MACOSX"  # What a zip file from a Mac unpacks beside the folders.
LONGEST_ENROLMENT_S = 300


def learn_words(
    clips: str | os.PathLike[str] | Mapping[str, Sequence[Recording]], rate_hz: float | None = None
) -> WordModel:
    """Train a recogniser from a folder with a sub-folder of clips for each word, or from `{word: [clip, ...]}`.

    A clip holds its word once, spoken in quiet. It is a file, or samples at `rate_hz`. One that is silent, too long or
    unreadable is left out, with a warning in the log.
    """
    by_word: dict[str, list[Recording]] = {}
    for name, recordings in (clips if isinstance(clips, Mapping) else clips_in(Path(clips))).items():
        by_word.setdefault(" ".join(unicodedata.normalize("NFC", name).split()), []).extend(recordings)
    if "" in by_word:
        raise UsageError("a word's name is blank; spell the word in it")
    if len(by_word) > MOST_WORDS or sum(map(len, by_word.values())) > MOST_CLIPS:
        raise UsageError(f"at most {MOST_WORDS} words can be learned, from {MOST_CLIPS} clips in all")
    return train_words({word: _usable(word, each, rate_hz) for word, each in by_word.items()}, RATE_HZ)


def clips_in(folder: Path) -> dict[str, list[Path]]:
    """Return the audio files in each visible sub-folder."""
    layout = "with a sub-folder of clips for each word, such as words/stop/1.wav"
    if not folder.is_dir():
        raise SordinoError(f"{folder}: {'is not a folder' if folder.exists() else 'does not exist'}; name one {layout}")
    visible = (path for path in folder.iterdir() if not path.name.startswith(".") and path.name != ARCHIVE_LITTER)
    if words := sorted(path for path in visible if path.is_dir()):
        return {path.name: audio_files_in(path) for path in words}
    raise SordinoError(f"{folder}: has no sub-folders; name a folder {layout}")


def _usable(word: str, recordings: Sequence[Recording], rate_hz: float | None) -> list[Floats]:
    clips = []
    for number, recording in enumerate(recordings, 1):
        try:
            clips.append(_clip(recording, rate_hz, path_of(recording) or f"clip {number} of {word!r}"))
        except UsageError:
            raise
        except SordinoError as error:
            log.warning(f"left out {error}")
    if len(clips) < FEWEST_CLIPS:
        raise SordinoError(f"{word!r} has {len(clips)} usable clip(s), and needs {FEWEST_CLIPS}; ten or more do better")
    return clips


def _clip(recording: Recording, rate_hz: float | None, name: object) -> Floats:
    samples = start_of(mono_blocks(recording, rate_hz, RATE_HZ), LONGEST_CLIP_S * RATE_HZ)
    if not SHORTEST_CLIP_S <= len(samples) / RATE_HZ <= LONGEST_CLIP_S:
        raise SordinoError(f"{name}: a clip holds its word once, and lasts {SHORTEST_CLIP_S} to {LONGEST_CLIP_S} s")
    if np.ptp(samples) < SILENT_SPAN:
        raise SordinoError(f"{name}: is silent; record it again")
    return samples


def enroll(speech: Recording | list[Recording], rate_hz: float | None = None, *, words: WordModel) -> Profile:
    """Learn a voice for the model `words` from unlabelled speech: a file, a folder, samples, or a list of those.

    The speech must consist of the model's words. It may be noisy.
    """
    utterances = utterances_of(first_minutes(speech if isinstance(speech, list) else [speech], rate_hz), words)
    transforms = {f"{WORDS}.{scheme}": enrol(words, utterances, scheme).transform for scheme in SPEAKER_SCHEMES}
    return Profile({WORDS: digest_of(words)}, {key: each.astype(np.float32) for key, each in transforms.items()})


def first_minutes(recordings: Iterable[Recording], rate_hz: float | None = None) -> list[Floats]:
    """Return the recordings at `RATE_HZ`, as far as `LONGEST_ENROLMENT_S` in all."""
    takes, room_frames = [], LONGEST_ENROLMENT_S * RATE_HZ
    for recording in recordings:
        for each in files_of(path) if (path := path_of(recording)) else [recording]:
            samples = start_of(mono_blocks(each, rate_hz, RATE_HZ), room_frames)
            takes.append(samples[:room_frames])
            room_frames -= len(samples)
            if room_frames < 0:
                log.warning(f"the voice is learned from the first {LONGEST_ENROLMENT_S // 60} minutes, which is plenty")
                return takes
    return takes


def utterances_of(takes: Sequence[Floats], words: WordModel) -> list[Floats]:
    streams = (mono_blocks(take, RATE_HZ, words.rate_hz) for take in takes)
    return [each.samples for blocks in streams for each in passages_in(blocks, words.rate_hz)]
